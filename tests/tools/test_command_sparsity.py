"""--sparsity, as a user meets it."""

import json
import tempfile
import unittest
from pathlib import Path

from command import records, run

SHAPE = "--m 5 --n 40 --k 240 --layer op --threads 1 --kernel default"


class Sparsity(unittest.TestCase):
    def test_each_form_is_right_and_counts_its_own_bytes(self) -> None:
        rows = records(f"check {SHAPE} --format bf16 --sparsity dense,2:4,2:6 --isa model")
        self.assertEqual(
            [(r["sparsity"], r["status"]) for r in rows],
            [("dense", "ok"), ("2:4", "ok"), ("2:6", "ok")],
        )
        # Of each L weights, two of 16 bits go, and a mask of L bits comes.
        saved = [rows[0]["bytes"] - r["bytes"] for r in rows[1:]]
        self.assertEqual(saved, [40 * 60 * 28 // 8, 40 * 40 * 26 // 8])
        self.assertIn("--sparsity 2:6", rows[2]["repro"])

    def test_default_formats_with_no_sparse_form_are_left_out(self) -> None:
        rows = records(f"check {SHAPE} --sparsity 2:8 --provider native,onednn")
        self.assertEqual({r["format"] for r in rows}, {"bf16", "a8w8"})
        self.assertEqual({r["status"] for r in rows}, {"ok"})
        for row in rows:
            self.assertEqual("dense weights stand in" in row["note"], row["provider"] == "onednn")

    def test_bad_requests_name_their_cause(self) -> None:
        for flags, words in {
            "--format woi4 --sparsity 2:4": "woi4 has no sparse form",
            "--format bf16 --sparsity 2:5": "2:5",
        }.items():
            done = run(f"gemm {SHAPE} {flags}")
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr)

    def test_a_saved_row_is_predicted_as_sparse(self) -> None:
        (row,) = records(
            f"gemm {SHAPE} --format bf16 --sparsity 2:4 --provider native --time 0.001"
        )
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder) / "row.jsonl"
            saved.write_text(json.dumps(row))
            (predicted,) = records(f"predict --against {saved}")
        self.assertEqual((predicted["sparsity"], predicted["bytes"]), ("2:4", row["bytes"]))


if __name__ == "__main__":
    unittest.main()
