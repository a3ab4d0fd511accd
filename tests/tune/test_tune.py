"""`tune` and `--tuning`, as a user meets them."""

from __future__ import annotations

import json
import re
import resource
import tempfile
import unittest
from pathlib import Path

from command import SHAPE, Record, records, run

RELEASED = Path(__file__).resolve().parents[1] / "compat/tuning-v1/amx-mfu.tuning"
QUICK = f"tune {SHAPE} --isa generic --time 0.001"
# Neither a head nor the gate fills whole panels.
ODD_MODEL = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "hidden_size": 32,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "intermediate_size": 40,
    "vocab_size": 50,
}


class Tuning(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        with tempfile.TemporaryDirectory() as folder:
            done = run(f"{QUICK} --out r.jsonl", cwd=folder)
            assert done.returncode == 0, done.stderr
            cls.shown, cls.reported = done.stdout, run("report r.jsonl", cwd=folder).stdout
            cls.row = json.loads((Path(folder) / "r.jsonl").read_text().splitlines()[1])
            cls.saved = (Path(folder) / "amx-mfu.tuning").read_text()
        cls.head = cls.saved[: cls.saved.index("matmul")]

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "a.tuning"

    def checked(self, flags: str = f"gemm {SHAPE} --isa generic") -> tuple[Record, list[Record]]:
        alone = "--provider native --kernel default --threads 1 --rehearse"
        layer = "--layer op" if flags.startswith("gemm") else ""
        context, *rows = records(f"{flags} {alone} {layer} --tuning {self.path}", None)
        return context, rows

    def test_what_is_saved_is_what_was_confirmed(self) -> None:
        settings = self.row["settings"] if self.row["confirmed"] else ""
        entry = self.saved.splitlines()[-1].split("#")[0].split()
        self.assertEqual(entry, f"{self.row['key']} : {settings}".split())
        self.assertEqual(self.reported, self.shown)
        self.path.write_text(self.saved)
        context, (row,) = self.checked()
        self.assertEqual((context["tuned_shapes"], "tuned" in row["impl"]), (1, bool(settings)))

    def test_every_operator_of_a_model_finds_its_entry(self) -> None:
        config = self.path.with_name("config.json")
        config.write_text(json.dumps(ODD_MODEL))
        flags = f"--model {config} --isa model --format a8w8 --phase prefill --threads 1"
        rows = records(f"tune {flags} --kernel amx-l1 --rehearse --tuning {self.path}", "tuning")
        self.assertFalse(self.path.exists())
        self.assertEqual({(row["status"], row["gain"]) for row in rows}, {("ok", None)})
        self.path.write_text(self.head + "".join(f"{r['key']} : kernel=amx-l1\n" for r in rows))
        _, results = self.checked(f"chain {flags} --task all --layer op,task")
        self.assertEqual(len(results), 16)
        for row in results:
            self.assertEqual(set(re.findall(r"(amx-[\w-]+):", row["impl"])), {"amx-l1"}, row)

    def test_each_stored_form_has_an_entry_of_its_own(self) -> None:
        flags = "--m 3 --n 19 --k 40 --threads 1 --isa model --kernel amx-thin --rehearse"
        forms = "--format bf16,fp16,a8w4,a8w4-g32 --sparsity dense,2:4,2:8"
        rows = records(f"tune {flags} {forms}", "tuning")
        self.assertEqual([row["status"] for row in rows], ["ok"] * 6)

    def test_another_cpus_entries_are_ignored_and_kept(self) -> None:
        foreign = re.sub(r"cpu .*", "cpu A Xeon", self.head) + f"{self.row['key']} : mc=1"
        self.path.write_text(foreign)
        context, (row,) = self.checked()
        self.assertIn("another CPU (A Xeon)", context["warnings"])
        self.assertNotIn("tuned", row["impl"])
        records(f"{QUICK} --tuning {self.path}")
        self.assertTrue(self.path.read_text().startswith(foreign + "\n"))
        self.assertEqual(self.checked()[0]["tuned_shapes"], 1)

    def test_the_released_format_still_loads_however_it_is_saved(self) -> None:
        ours = re.search(r"cpu .*", self.head)[0]
        text = re.sub(r"(?m)^cpu .*", ours, RELEASED.read_text()).replace("\n", "\r\n")
        for encoding in "utf-8-sig", "utf-16":
            self.path.write_bytes(text.encode(encoding))
            context, _ = self.checked()
            self.assertEqual(
                (context["tuned_shapes"], context["warnings"].count("ignored")), (2, 0)
            )
        if "avx2" in context["features"].split():
            _, rows = self.checked("gemm --m 64 --n 96 --k 128 --format bf16,woi4 --isa avx2")
            self.assertEqual([row["impl"].endswith(" tuned") for row in rows], [False, True])

    def test_a_full_disk_leaves_whole_entries(self) -> None:
        self.path.write_text(self.saved)
        limit = len(self.saved) + 100
        done = run(
            f"{QUICK} --tuning {self.path}",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        self.assertEqual((done.returncode, self.path.read_text()), (1, self.saved))
        self.assertIn("cannot write", done.stderr)

    def test_bad_input_is_named_and_nothing_is_lost(self) -> None:
        for content, command, cause in [
            ("my notes\n", QUICK, "amx-tuning 1"),
            ("amx-tuning 2\n", QUICK, "version 2"),
            ("amx-tuning 2\n", f"gemm {SHAPE}", "upgrade"),
            (self.saved, f"{QUICK} --out {self.path}", "not a file of results"),
            (self.saved, f"{QUICK} --model tiny", "not both"),
            (self.saved, f"{QUICK} --cache hot,cold", "either hot or cold"),
            (self.saved, "tune --isa model", "emulated"),
            (self.saved, "tune --isa model --rehearse --kernel amx-1x1", "cannot name amx-1x1"),
        ]:
            self.path.write_text(content)
            done = run(f"{command} --tuning {self.path}")
            self.assertEqual((done.returncode, done.stdout), (2, ""), cause)
            self.assertIn(cause, done.stderr)
            self.assertEqual(self.path.read_text(), content)


if __name__ == "__main__":
    unittest.main()
