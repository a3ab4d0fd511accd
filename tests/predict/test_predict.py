"""The predict command. A prediction is a count, not a time, so it can be tested for its value."""

import csv
import json
import shlex
import tempfile
import unittest
from pathlib import Path

from command import SHAPE, TINY, Record, parse, records, run

GEMM = "predict --m 256 --n 256 --k 1024 --kernel default"
ONE = f"{GEMM} --format bf16 --threads 1"
SMALL = "predict --model tiny --tokens 64"
HEADER = "experiment,machine,format,m,n,k,variant,threads,metric,value\n"


def by(key: str, rows: list[Record]) -> dict[str, Record]:
    return {row[key]: row for row in rows}


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, text: str) -> Path:
        path = self.folder / "file"
        path.write_bytes(text.encode())
        return path

    def assert_refused(self, arguments: str, words: str) -> None:
        with self.subTest(arguments):
            done = run(arguments)
            self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
            self.assertEqual(done.stderr.count("\n"), 1, done.stderr)
            self.assertRegex(done.stderr, words)


class Predictions(Case):
    def test_every_variant_issues_each_product_once(self) -> None:
        rows = records("predict --m 80 --n 96 --k 1280 --format bf16,a8w8,woi4 --threads 1")
        tiled = [row for row in rows if row["kernel"] != "amx-thin"]
        self.assertGreater(len(tiled), 30)
        for row in tiled:
            products = 5 * 6 * 1280 // (64 if row["format"] == "a8w8" else 32)
            self.assertAlmostEqual(row["busy"] * row["cycles"], 16 * products, delta=1, msg=row)
            self.assertAlmostEqual(row["mfu"], row["busy"], places=4)

    def test_records_say_what_they_are_and_add_up(self) -> None:
        everything = records(f"{SMALL} --format a8w8 --machine xeon-8480", None)
        context, *rows = everything
        self.assertEqual((context["source"], context["machine"]), ("predicted", "xeon-8480"))
        self.assertEqual({row["threads"] for row in rows}, {1, 56})
        self.assertEqual(len(rows), 7 * 3 * 2)
        for row in rows:
            self.assertEqual((row["source"], row["status"]), ("predicted", "ok"))
            self.assertEqual(row["less_certain"], row["threads"] > 1)
            self.assertEqual(row["validation_error"], context["validation_error"])
            self.assertAlmostEqual(row["seconds"] * row["clock_ghz"] * 1e9 / row["cycles"], 1, 4)
            stalls = [v for k, v in row.items() if k.startswith("stall_") and k != "stall_sites"]
            self.assertAlmostEqual(row["busy"] + sum(stalls), 1, places=3)

    def test_repro_gives_the_same_cycles(self) -> None:
        for row in records(f"{GEMM} --format woi4 --layer op --scale fitted=1.25 --set kc=256"):
            (again,) = records(shlex.join(shlex.split(row["repro"])[1:]))
            self.assertEqual(again["cycles"], row["cycles"])

    def test_a_sample_is_near_the_whole(self) -> None:
        big = "predict --m 512 --n 2048 --k 2048 --format bf16 --kernel default --threads 1"
        (sampled,), (whole,) = records(big), records(f"{big} --unsampled")
        self.assertLess(sampled["simulated"], 0.7)
        self.assertAlmostEqual(sampled["cycles"] / whole["cycles"], 1, delta=0.04)

    def test_one_row_is_bound_by_memory(self) -> None:
        thin = "predict --m 1 --n 2048 --k 1024 --format bf16 --kernel default --layer op"
        found = by("cache", records(f"{thin} --threads 1 --cache hot,cold"))
        self.assertTrue(0.85 < found["cold"]["bandwidth_util"] < 1.02, found["cold"])
        self.assertLess(found["hot"]["seconds"], found["cold"]["seconds"])

    def test_shared_activations_stay_out_of_memory(self) -> None:
        wide = "predict --m 512 --n 2048 --k 4096 --format bf16 --kernel default --threads 60"
        (row,) = records(f"{wide} --set split_k=4")
        self.assertLess(row["stall_memory"], 0.01)

    def test_tables_are_marked(self) -> None:
        for form in ("table", "md"):
            text = run(f"{GEMM} --format bf16 --stalls -o {form}").stdout
            for words in ("(predicted)", "2.30 GHz", "median", "less certain", "amx_pipelined"):
                self.assertIn(words, text.replace("\\", ""))
        (row,) = csv.DictReader(run(f"{ONE} -o csv").stdout.splitlines())
        self.assertEqual(row["source"], "predicted")

    def test_a_peer_is_unsupported(self) -> None:
        (row,) = records("predict --m 64 --n 64 --k 64 --format bf16 --threads 1 --provider onednn")
        self.assertEqual((row["status"], row["mfu"]), ("unsupported", None))

    def test_a_run_without_amx_points_here(self) -> None:
        if not records("machine --isa model", "context")[0]["amx"]:
            text = run(f"{TINY} --task proj_k --format bf16 --provider native").stdout
            self.assertIn("predict --machine", text.splitlines()[-1])


class WhatIf(Case):
    def test_each_switch_is_ranked_and_keeps_the_products(self) -> None:
        small = "predict --m 128 --n 256 --k 1024 --kernel default"
        base, *rows = records(f"{small} --threads 1 --what-if", None)[1:]
        self.assertEqual(len(rows), 10)
        for row in rows:
            self.assertGreater(len(row["assumes"]), 20)
            self.assertAlmostEqual(row["gain"], base["cycles"] / row["cycles"] - 1, places=4)
            self.assertEqual(row["rank"], 1 + sum(other["gain"] > row["gain"] for other in rows))
            self.assertAlmostEqual(row["busy"] * row["cycles"], 16 * 8 * 16 * 32, delta=1)
            idle = row["what_if"] in ("exp2", "l2-size")  # it has no softmax, and fits L2
            self.assertEqual(row["gain"] == 0, idle, row["what_if"])
        self.assertGreater(by("what_if", rows)["decompress"]["gain"], 0.05)

    def test_a_switch_helps_only_the_work_that_it_is_for(self) -> None:
        flags = "--task sdpa --format bf16 --threads 1 --what-if exp2,decompress"
        found = by("what_if", records(f"{SMALL} {flags}", "what_if"))
        self.assertGreater(found["exp2"]["gain"], 0.01)
        self.assertEqual(found["decompress"]["gain"], 0)


class Files(Case):
    def test_validation_never_reads_the_value(self) -> None:
        point = "int8_square,xeon-8580,int8,128,128,128,ijk,1,utilisation_pct"
        path = self.write(f"{HEADER}{point},10\n{point},90\n")
        low, high = records(f"predict --validate {path}", "validation")
        self.assertEqual((low["value"], high["value"]), (10, 90))
        self.assertEqual(low["predicted"], high["predicted"])
        self.assertAlmostEqual(high["error"], high["predicted"] / 90 - 1, places=4)

    def test_against_reads_results_however_they_were_saved(self) -> None:
        measured = run(f"gemm {SHAPE} --provider native --kernel default --time 0.001 -o jsonl")
        context, row = parse(measured.stdout)
        row.update(isa="amx", mfu=0.25)
        lines = [json.dumps(context), json.dumps(row)]
        (direct,) = records(f"predict {SHAPE} --kernel default")
        for text in (
            "\n".join(lines),
            "\ufeff" + "\r\n\r\n".join(lines) + "\r\n",
            json.dumps(row, indent=2),
            "\n".join([*lines, lines[1][:40]]),
        ):
            (found,) = records(f"predict --against {self.write(text)}")
            self.assertEqual((found["mfu"], found["measured_mfu"]), (direct["mfu"], 0.25))
            self.assertAlmostEqual(found["prediction_error"], direct["mfu"] / 0.25 - 1, places=4)
        for text, words in {
            "": "no measured results",
            "task,mfu\n": "line 1",
            "[" * 100000: "line 1",
            json.dumps(direct): "no measured results",
            json.dumps({**row, "m": -4}): "record 1.*out of range",
            json.dumps({**row, "threads": 61}): "60 cores",
        }.items():
            self.assert_refused(f"predict --against {self.write(text)}", words)

    def test_calibrating_needs_amx(self) -> None:
        self.assert_refused("machine --calibrate -o csv", "does not go with -o")
        if not records("machine --isa model", "context")[0]["amx"]:
            self.assert_refused("machine --calibrate --threads 1", "AMX")

    def test_bad_input_gets_one_line(self) -> None:
        for arguments, words in {
            "--machine pentium": "pentium.*xeon-8580",
            f"--machine {self.write('{')}": "--machine",
            "--threads 61": "60 cores",
            "--isa avx2": "only AMX",
            "--what-if magic": "'magic'.*exp2",
            "--scale speed=2": "no 'speed'",
            "--scale fitted=nan": "NAME=FACTOR",
            "--validate --task mlp": "does not go with",
            f"--validate {self.folder}/absent": "absent",
            f"--against {self.folder}": "cannot read",
            "--m 4 --task mlp": "does not go with",
            "--m 100000 --n 100000 --k 100000": "smaller sizes",
        }.items():
            self.assert_refused(f"predict {arguments}", words)


if __name__ == "__main__":
    unittest.main()
