"""Mamba's tasks through the commands, and the report of scan."""

import json
import tempfile
import unittest
from pathlib import Path

from command import records, run

VARIANTS = ["naive", "two-stage", "fused", "simd"]
QUICK = "--threads 1 --time 0.001"


class Tasks(unittest.TestCase):
    def test_flops_are_those_of_the_formulas(self):
        rows = {r["task"]: r["flops"] for r in records("tasks --model vim-tiny", "task")}
        block = rows.pop("block")
        wanted = {
            "ssm_in": 2 * 196 * 768 * 192,
            "ssm_conv": 2 * 2 * 196 * 384 * (44 + 12),
            "ssm_scan": 2 * 6 * 196 * 384 * 16,
            "ssm_out": 2 * 196 * 192 * 384,
        }
        self.assertEqual((rows, block), (wanted, sum(wanted.values())))

    def test_a_config_runs_with_every_variant(self):
        config = {"model_type": "mamba", "hidden_size": 40, "num_hidden_layers": 2}
        config |= {"state_size": 8, "expand": 2, "conv_kernel": 4, "vocab_size": 50}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(config))
            rows = records(f"check --model {folder} --task ssm_scan,block --format bf16")
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        ran = {row["impl"].split(":")[1] for row in rows if row["task"] == "ssm_scan"}
        self.assertEqual(ran, set(VARIANTS))

    def test_a_transformer_has_no_variant_of_the_scan(self):
        rows = records("check --model tiny --task mlp --format bf16 --kernel naive")
        self.assertEqual({row["status"] for row in rows}, {"unsupported"})

    def test_explain_finds_the_scan_in_a_model_with_no_head(self):
        found = records(f"explain --model vim-tiny --tokens 4 {QUICK}", None)
        self.assertIn("scan", {r["op"] for r in found if r["type"] == "op_time"})

    def test_the_predicted_scan_is_bound_by_the_vector_unit(self):
        flags = "--machine xeon-8580 --model mamba-small --tokens 16 --task ssm_scan --threads 1"
        roofs = records(f"explain {flags} --causes-only", "roof")
        self.assertEqual([roof["roof"] for roof in roofs if roof["limits"]], ["vector"])


class Report(unittest.TestCase):
    def test_gaps_follow_from_the_rows_and_a_saved_run_is_shown_again(self):
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "scan.jsonl")
            shown = run(f"scan --tokens 4,8 {QUICK} --out {saved}")
            again = run(f"report {saved}")
            page = run(f"report {saved} --html {folder}/scan.html")
            found = [json.loads(line) for line in saved.read_text().splitlines()]
        self.assertEqual((shown.returncode, page.returncode), (0, 0), shown.stderr + page.stderr)
        self.assertEqual(again.stdout, shown.stdout)
        rows = {
            (r["task"], r["tokens"], r["kernel"] if r["model"] == "vim-tiny" else "vit"): r
            for r in found
            if r["type"] == "result"
        }
        gaps = [r for r in found if r["type"] == "gap"]
        self.assertEqual([gap["kernel"] for gap in gaps], VARIANTS * 2)
        for gap in gaps:
            vim, vit = (rows["block", gap["tokens"], name] for name in (gap["kernel"], "vit"))
            ratio = 24 * vim["seconds"] / (12 * vit["seconds"])
            self.assertAlmostEqual(gap["ratio"] / ratio, 1, places=3)
        tensor = 8 * 384 * 16 * 4
        for name, tensors in zip(VARIANTS, (2, 1, 0, 0)):
            row = rows["ssm_scan", 8, name]
            self.assertEqual(row["moved_bytes"] - row["bytes"], 2 * 2 * tensors * tensor)

    def test_what_cannot_be_compared_is_refused(self):
        for flags, words in (
            ("--isa model", "nothing emulated is timed"),
            ("--kernel generic", "naive, two-stage"),
            ("--tokens 2000000000", "tokens"),
        ):
            done = run(f"scan {flags}")
            self.assertEqual(done.returncode, 2, flags)
            self.assertIn(words, done.stderr)


if __name__ == "__main__":
    unittest.main()
