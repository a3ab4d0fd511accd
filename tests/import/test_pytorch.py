"""A log from a real PyTorch run has the FLOPs that PyTorch counts for the model."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import records

HERE = Path(__file__).resolve().parent


@unittest.skipUnless(os.environ.get("AMX_MFU_TEST_SLOW"), "needs PyTorch: set AMX_MFU_TEST_SLOW=1")
class PyTorch(unittest.TestCase):
    def test_flops_are_the_models_own(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [HERE.parents[1] / "tools/reference-python", HERE / "torch_llama.py", folder],
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            counted = json.loads(done.stderr.splitlines()[-1])
            tasks = records(f"tasks --model {folder} --tokens {counted['tokens']}", "task")
        ours = {row["task"]: row["flops"] for row in tasks}
        every_logit = counted["tokens"] * ours["lm_head"]
        self.assertEqual(2 * (ours["block"] - ours["sdpa"]) + every_logit, counted["flops"])
        (log,) = records("import -", "import", input=done.stdout)
        self.assertEqual(log["gemm_lines"], 2 * 7 + 1)
        self.assertEqual(log["gemm_flops"], counted["flops"])
        self.assertEqual((log["skipped_lines"], log["threads"]), (0, 1))


if __name__ == "__main__":
    unittest.main()
