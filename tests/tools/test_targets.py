"""tools/targets: its benchmarks are valid commands, and its figures follow from the records."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from command import PROGRAM

TOOLS = Path(__file__).resolve().parents[2] / "tools"
sys.path.insert(0, str(TOOLS))

from speed import runs  # noqa: E402


def rehearsed(name: str) -> list[runs.Record]:
    """A benchmark's records for the tiny model, with times that the test knows."""
    flags = re.sub(r" --time \S+", "", runs.RUNS[name]).replace("2048", "16").replace("-128", "-4")
    records = runs.run([*flags.split(), "--model", "tiny", "--threads", "1", "--rehearse"])[0]
    for row in records:
        row["run"] = name
        if row["type"] == "result":
            slower = {"native": 1, "native#2": 1.04, "onednn": 2, "onednn-fused": 1.05}
            seconds = slower[row["label"]] * (row["tokens"] or 1)
            row.update(seconds=seconds, seconds_low=seconds, seconds_high=seconds)
            row.update(mfu=0.95 if row["layer"] == "kernel" else 0.76, bandwidth_util=0.75)
    return records


def targets(records: list[runs.Record], *flags: str) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("".join(json.dumps(record) + "\n" for record in records))
        file.flush()
        command = [sys.executable, TOOLS / "targets", file.name, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)


class Targets(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        runs.RUN = Path(PROGRAM)
        cls.records = [record for name in runs.RUNS for record in rehearsed(name)]
        for name in ("start", "default"):
            cls.records.append({"type": "cost", "run": name, "seconds": 1, "bytes": 2**29})

    def test_figures(self) -> None:
        page = targets(self.records, "--saved").stdout
        for row in (
            "| `bf16` kernel: MFU | ≥ 90% | 95.0% |",
            "| `bf16` op: speed-up | ≥ 1.07× | 2.00× |",
            "| `woi4`: task MFU ÷ kernel MFU | ≥ 0.93× | 0.80× **missed** |",
            "| `bf16`: speed-up | ≥ 1.10× | 1.05× **missed** |",
            "| `a8w8`: speed-up | ≥ 1.03× | 1.05× |",
            "| `a8w8` op: bandwidth | ≥ 85% | 75.0% **missed** |",
            "| `woi4` op: bandwidth | ≥ 70% | 75.0% |",
            "within the intervals | ≥ 1.00× | 2.00× |",
            "| Largest difference | ≤ 3% | 4.0% **missed** |",
        ):
            self.assertIn(row, page)

    def test_a_partial_run_is_refused(self) -> None:
        result = targets([row for row in self.records if row["run"] != "sdpa"], "--saved")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn("not a whole run", result.stderr)

    def test_old_results_are_not_overwritten(self) -> None:
        result = targets(self.records)
        self.assertEqual(result.returncode, 2)
        self.assertIn("File exists", result.stderr)


if __name__ == "__main__":
    unittest.main()
