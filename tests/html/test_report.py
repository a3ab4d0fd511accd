"""The report command and --html, without a browser."""

from __future__ import annotations

import csv
import html
import io
import json
import re
import resource
import tempfile
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

from samples import (
    HOSTILE,
    Record,
    chain,
    context,
    everything,
    explained,
    hostile,
    mangled,
    output,
    result,
    run,
    save,
)

KINDS = ["chain", "waterfall", "ops", "roofline", "tokens", "variants", "what-if"]
TINY = "--model tiny --tokens 8 --threads 1 --format bf16 --task mlp --time 0.001"


def figures(page: str) -> dict[str, ET.Element]:
    found = re.findall(r'<figure data-name="(.*?)".*?(<svg .*?</svg>)', page, re.DOTALL)
    return {name: ET.fromstring(svg) for name, svg in found}


def labels(svg: ET.Element) -> list[str]:
    return [each.text for each in svg.findall("{*}text")]


def section(page: str, name: str) -> str:
    markup = re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]
    return html.unescape(re.sub("<.*?>", "", markup))


class Report(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.path = self.folder / "page.html"

    def saved(self, records: list[Record], name: str = "in.jsonl") -> Path:
        return save(self.folder / name, records)

    def page(self, *files: list[Record]) -> str:
        paths = [self.saved(records, f"{at}.jsonl") for at, records in enumerate(files)]
        self.assertEqual(output("report", *paths, "--html", self.path), "")
        return self.path.read_text(encoding="utf-8")

    def refused(self, cause: str, *words: object) -> None:
        done = run(*words)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assertIn(cause, done.stderr)

    def test_saved_runs_give_the_same_tables_and_page(self) -> None:
        for at, command in enumerate(
            (
                f"chain {TINY} --format a8w8",
                f"explain {TINY} --provider native,native",
                f"predict {TINY}",
                f"predict {TINY} --what-if exp2,more-tiles",
                "check --isa model --m 5 --n 19 --k 33 --format bf16 --kernel default",
            )
        ):
            with self.subTest(command):
                file = self.folder / f"{at}.jsonl"
                live = output(*command.split(), "--out", file, "--html", self.path)
                page = self.path.read_bytes()
                self.assertEqual(output("report", file, "--html", self.path, "-o", "table"), live)
                self.assertEqual(self.path.read_bytes(), page)
                self.assertEqual(output("report", file, "-o", "jsonl"), file.read_text())

    def test_findings(self) -> None:
        slower = [result(0.1, task="sdpa"), result(0.2, task="sdpa", provider="onednn")]
        wrong = result(0.9, task="mlp", status="wrong", note="off by one")
        findings = section(self.page([context(), *everything(), *slower, wrong]), "findings")
        for words in (
            "Measured on Test CPU",
            "80.0% → 60.0% → 40.0% (kernel → op → task) for native",
            "60.0% → 30.0% → 10.0% for onednn",
            "1.33× at the kernel layer, 2.00× at the op layer, 1.41× at the task layer",
            "slower in 1, at worst 0.50× (task layer, bf16 sdpa",
            "memory (35.0 points) and kernel (20.0 points); fusing would win back 6.0",
            "take 25.0% of the model's time",
            "clever, with an MFU of 75.0% against 25.0% for plain",
            "Wrong or failed: 1 of",
            "off by one",
        ):
            self.assertIn(words, findings)

    def test_findings_give_each_provider_its_losses(self) -> None:
        findings = section(self.page(explained() + explained(provider="onednn")), "findings")
        self.assertEqual(re.findall(r"(\w+) loses the most", findings), ["native", "onednn"])

    def test_providers_that_were_timed_apart_are_not_compared(self) -> None:
        both = explained() + explained(provider="onednn")
        for command in ("chain", "explain"):
            findings = section(self.page([context(command=command), *both]), "findings")
            self.assertEqual("The speed of" in findings, command == "chain")

    def test_marks_are_to_scale(self) -> None:
        drawn = figures(self.page([context(), *explained()]))
        bars = drawn["chain"].findall("{*}rect[@class='bar'][{*}title]")
        heights = [float(bar.get("height")) for bar in bars]
        self.assertEqual([round(0.8 * each / heights[0], 2) for each in heights], [0.8, 0.6, 0.4])
        self.assertLessEqual({"60", "30", "10", "the study"}, set(labels(drawn["chain"])))

        bars = drawn["waterfall"].findall("{*}rect[@class='bar']")
        zero, whole = float(bars[0].get("x")), float(bars[0].get("width"))
        starts = [round((float(bar.get("x")) - zero) / whole, 2) for bar in bars]
        widths = [round(float(bar.get("width")) / whole, 2) for bar in bars]
        self.assertEqual(starts, [0, 0.8, 0.45, 0.45, 0.4, 0.4, 0])
        self.assertEqual(widths, [1, 0.2, 0.35, 0.05, 0.1, 0, 0.4])
        self.assertLessEqual({"1000 GFLOP/s", "memory, 50 GB/s"}, set(labels(drawn["roofline"])))
        self.assertIn("a new op 24%", labels(drawn["ops"]))

    def test_sources_never_share_a_figure(self) -> None:
        # The predicted rows have lost their context, and follow a measured one.
        records = [context(), *everything(), *everything(source="predicted", machine="xeon-test")]
        drawn = figures(self.page(records, [context("emulated"), *everything(source="emulated")]))
        for kind in KINDS:
            badges = []
            for name, svg in drawn.items():
                if re.fullmatch(rf"{kind}(-\d+)?", name):
                    (badge,) = {"PREDICTED", "MEASURED"} & set(labels(svg))
                    whole = ET.tostring(svg, encoding="unicode")
                    self.assertEqual("xeon-test" in whole, badge == "PREDICTED")
                    self.assertEqual("Test CPU" in whole, badge == "MEASURED")
                    self.assertEqual("url(#" in whole or "7 4" in whole, badge == "PREDICTED")
                    badges.append(badge)
            self.assertEqual(2 * badges.count("PREDICTED"), len(badges), kind)
            self.assertTrue(badges, kind)

    def test_a_case_shows_its_last_run_and_a_file_its_own_machine(self) -> None:
        runs = [context(), *chain((0.11, 0.11, 0.11)), context(), *chain((0.22, 0.22, 0.22))]
        page = self.page(runs, chain((0.33, 0.33, 0.33)))
        drawn = figures(page)
        self.assertIn("22.0", labels(drawn["chain"]))
        self.assertNotIn("11.0", labels(drawn["chain"]))
        self.assertIn("33.0", labels(drawn["chain-2"]))
        self.assertIn("an unnamed CPU", drawn["chain-2"].get("aria-label"))
        self.assertIn("11.0%", section(page, "cases"))

    def test_empty_sections_name_their_command(self) -> None:
        page = self.page([{"type": "new", "field": [1]}])
        for name, command in (("chain", "chain"), ("ops", "explain"), ("variants", "gemm")):
            self.assertIn(f"amx-mfu {command}", section(page, name))
        self.assertIn("not shown here: 1 new", section(page, "method"))

    def test_one_figure(self) -> None:
        records = [context(), *everything()]
        drawn, file = figures(self.page(records)), self.saved(records)
        listed = [line.split()[0] for line in output("report", file, "--figure=list").splitlines()]
        self.assertEqual(listed, list(drawn))
        svg = ET.fromstring(output("report", file, "--figure", "chain-2"))
        self.assertEqual(ET.tostring(svg), ET.tostring(drawn["chain-2"]))
        self.refused("chain to chain-4", "report", file, "--figure", "pie")

    def test_csv_has_every_field_in_its_column(self) -> None:
        file = self.saved([result(0.5), {"type": "result", "new": "=1+1", "mfu": 0.25}, context()])
        rows = list(csv.DictReader(io.StringIO(output("report", file, "-o", "csv"))))
        self.assertEqual([(r["mfu"], r["new"]) for r in rows], [("0.5", ""), ("0.25", "'=1+1")])

    def test_odd_records(self) -> None:
        for records in (hostile(), mangled(1500)):
            page = self.page(records)
            self.assertEqual(page.count("<script"), 1)
            self.assertGreater(len(figures(page)), 20)
            self.assertNotRegex(page, r'[" ,ML>-](nan|inf)\b|[\x00-\x09\x0b-\x1f\u202e]')
            file = self.saved(records)
            for words in (("-o", "table"), ("-o", "md"), ("--figure", "list")):
                self.assertNotRegex(output("report", file, *words), r"[\x00-\x09\x0b-\x1f]")
            lines = output("report", file, "-o", "jsonl").split("\n")[:-1]
            types = [json.loads(line)["type"] for line in lines]
            self.assertEqual(types, [record["type"] for record in records])
        self.assertIn(HOSTILE[0], section(self.page(hostile()), "cases"))

    def test_numbers_as_other_tools_save_them(self) -> None:
        records = everything()
        clean = self.page(records)
        for spelling in (float, str):
            respelled = [
                {k: spelling(v) if type(v) in (int, float) else v for k, v in record.items()}
                for record in records
            ]
            self.assertEqual(self.page(respelled), clean)

    def test_bytes_that_are_not_text(self) -> None:
        file = self.saved([result(0.5, model="NAME")])
        file.write_bytes(file.read_bytes().replace(b"NAME", b"a\xff\xc0\x80\xed\xa0\x80z\xe2\x82"))
        output("report", file, "--html", self.path)
        self.assertIn("chain", figures(self.path.read_text(encoding="utf-8")))

    def test_nothing_else_is_overwritten(self) -> None:
        file, link = self.saved([result(0.5)]), self.folder / "link.html"
        before = file.read_bytes()
        link.symlink_to(file)
        self.path.write_text("<!DOCTYPE html>\n<p>mine")
        self.refused("file of results", "report", file, "--html", file)
        self.refused("file of results", "report", file, "--html", link)
        self.refused("not a page", "report", file, "--html", self.path)
        self.refused("not a page", *TINY.split(), "--html", self.path)
        self.refused("directory", "report", file, "--html", self.folder)
        self.refused("No such file", *TINY.split(), "--html", self.folder / "no" / "page.html")
        both = self.folder / "both"
        self.refused("file of results", *TINY.split(), "--out", both, "--html", both)
        self.assertEqual(file.read_bytes(), before)
        self.assertEqual(self.path.read_text(), "<!DOCTYPE html>\n<p>mine")

    def test_a_failed_write_keeps_the_old_page(self) -> None:
        old, file = self.page([result(0.5)]), self.saved(everything())
        before = set(self.folder.iterdir())
        limit = (resource.RLIMIT_FSIZE, (4096, 4096))
        done = run(
            "report", file, "--html", self.path, preexec_fn=lambda: resource.setrlimit(*limit)
        )
        self.assertEqual(done.returncode, 1)
        self.assertIn("cannot write", done.stderr)
        self.assertEqual(self.path.read_text(encoding="utf-8"), old)
        self.assertEqual(set(self.folder.iterdir()), before)

    def test_bad_input(self) -> None:
        file = self.saved([])
        self.refused("needs a file", "report")
        self.refused("cannot open", "report", self.folder / "absent")
        self.refused("holds no records", "report", file, "--html", self.path)
        file.write_text("task,mfu\nmlp,0.5\n")
        self.refused("line 1", "report", file, "--html", self.path)
        self.assertFalse(self.path.exists())


if __name__ == "__main__":
    unittest.main()
