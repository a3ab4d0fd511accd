"""The self-test leaves one file and one page, which name no person or place."""

import tempfile
import unittest
from pathlib import Path

from command import FAULTY, PROGRAM, parse, records, run

SMALL = "selftest --rehearse --threads 1 --isa generic"


class SelfTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ann lee")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_one_file_and_one_page_to_share(self):
        program = self.folder / "amx-mfu"
        program.symlink_to(PROGRAM)
        done = run(SMALL, program=program, cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        page, results = sorted(self.folder.glob("results/*/*"))
        self.assertEqual((page.name, results.name), ("selftest.html", "selftest.jsonl"))
        steps = parse(results.read_text(), "selftest_step")
        self.assertEqual([step["status"] for step in steps], ["ok", "skipped", "ok", "ok"])
        rows = parse(results.read_text(), "result")
        self.assertEqual({row["repro"].split()[0] for row in rows}, {"amx-mfu"})
        self.assertEqual(sum(row["source"] == "predicted" for row in rows), 3)
        self.assertNotIn("ann lee", results.read_text() + page.read_text())
        for words in ("<h2>Self-test", "it needs AMX", "<h2>Predicted beside measured"):
            self.assertIn(words, page.read_text())
        self.assertEqual(run(f"report '{results}'").stdout, done.stdout)

        first = results.read_bytes()
        self.assertIn("name another", run(f"{SMALL} --out '{results}'").stderr)
        failed = records(SMALL, "selftest_step", 1, program=FAULTY, cwd=self.folder)
        self.assertEqual([step["status"] for step in failed[:3]], ["ok", "skipped", "failed"])
        self.assertEqual(results.read_bytes(), first)
        self.assertIn("FAILED", results.with_name("selftest-2.html").read_text())

    def test_bad_input_is_refused_before_any_work(self):
        for arguments, words in {
            "selftest --threads 1,2": "one number",
            "selftest --isa model": "real unit",
            "selftest --out missing/a.jsonl": "missing/a",
            "check --against-model --isa generic": "needs AMX",
        }.items():
            done = run(arguments, cwd=self.folder)
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
