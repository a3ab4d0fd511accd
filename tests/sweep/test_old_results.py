"""A result file of the first release must go on working: see tests/compat/results-v1."""

import json
import shutil
import tempfile
import unittest
from pathlib import Path

from command import parse, records, run

OLD = Path(__file__).resolve().parents[1] / "compat" / "results-v1" / "results.jsonl"
RECORDS = parse(OLD.read_text())
SWEEP = "sweep --model tiny --task proj_k --tokens 8 --format bf16 --isa generic --threads 1"


def canonical(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


class OldResults(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "rows.jsonl"

    def test_every_record_is_read_and_shown(self):
        self.assertEqual(canonical(records(f"report {OLD}", None)), canonical(RECORDS))
        done = run(f"report {OLD}")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertIn(f"{100 * RECORDS[1]['mfu']:.1f}", done.stdout)
        self.assertRegex(run(f"report {OLD} --figure list").stdout, "(?s)chain.*waterfall")

    def test_its_cases_can_be_predicted(self):
        first = records(f"predict --against {OLD}")[0]
        self.assertEqual((first["status"], first["measured_mfu"]), ("ok", RECORDS[1]["mfu"]))

    def test_its_sweep_goes_on_with_every_field(self):
        shutil.copy(OLD, self.path)
        done = run(f"{SWEEP} --format a8w8 --time 0.001 --mix --out {self.path}")
        self.assertIn("12 cases, 6 done", done.stderr)
        context, row = parse(self.path.read_text())[len(RECORDS) :][:2]
        self.assertEqual(set(RECORDS[0]) - set(context), set())
        self.assertEqual(set(RECORDS[1]) - set(row), set())

    def test_a_newer_schema_is_refused_and_left_alone(self):
        newer = json.dumps({**RECORDS[0], "schema": 99, "version": "9.0"}, separators=",:") + "\n"
        self.path.write_text(newer)
        for command in ("report", "predict --against", f"{SWEEP} --mix --out"):
            done = run(f"{command} {self.path}")
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, "newer amx-mfu .version 9.0, schema 99.*upgrade")
        self.assertEqual(self.path.read_text(), newer)


if __name__ == "__main__":
    unittest.main()
