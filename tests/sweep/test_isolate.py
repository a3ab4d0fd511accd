"""A provider that crashes, hangs or leaves fails its own cases, and no others."""

import shlex
import unittest

from command import FAULTY, SHAPE, parse, records, run

GEMM = f"gemm {SHAPE} --kernel default --rehearse --provider native,foreign,native"


def statuses(rows):
    return [row["status"] for row in rows]


class Isolation(unittest.TestCase):
    def test_a_death_fails_one_case_with_its_reason(self):
        for fault, reason in (("crash", "SIGSEGV"), ("kill", "memory"), ("exit", "last words")):
            with self.subTest(fault):
                rows = records(GEMM, status=1, program=FAULTY, env={"FAULT": fault})
                self.assertEqual(statuses(rows), ["ok", "failed", "ok"])
                self.assertIn(reason, rows[1]["note"])
                self.assertEqual(list(rows[0]), list(rows[1]))

    def test_the_repro_line_fails_in_the_same_way(self):
        crash = {"program": FAULTY, "env": {"FAULT": "crash"}}
        failed = records(GEMM, status=1, **crash)[1]
        again = records(shlex.join(shlex.split(failed["repro"])[1:]), status=1, **crash)
        self.assertEqual(again, [failed])

    def test_a_hang_times_out(self):
        rows = records(f"{GEMM} --timeout 1", status=1, program=FAULTY, env={"FAULT": "hang"})
        self.assertEqual(statuses(rows), ["ok", "timeout", "ok"])

    def test_a_crash_in_shared_rounds_is_traced_to_its_case(self):
        rows = records(GEMM, status=1, program=FAULTY, env={"FAULT": "crash", "FAULT_AFTER": "1"})
        self.assertEqual(statuses(rows), ["ok", "failed", "ok"])
        self.assertIn("ran alone", rows[0]["note"])

    def test_a_block_keeps_the_sums_of_those_that_live(self):
        chain = "chain --rehearse --threads 1 --format bf16 --task mlp,block --layer op,task"
        chain += " --provider foreign,native"
        rows = records(chain, status=1, program=FAULTY, env={"FAULT": "crash"})
        self.assertEqual(statuses(rows), ["failed", "ok"] * 4)
        apart = records(chain, program=FAULTY)
        self.assertEqual(apart, records(f"{chain} --in-process", program=FAULTY))
        self.assertEqual(rows[1::2], apart[1::2])

    def test_hazards_come_back_from_the_child(self):
        check = f"check --isa model {SHAPE} --m 6 --provider foreign -o jsonl"
        found = [
            [record for record in parse(done.stdout) if record["type"] != "context"]
            for flag in ("", "--in-process")
            for done in [run(f"{check} {flag}", program=FAULTY, env={"FAULT": "hazard"})]
        ]
        self.assertEqual(found[0], found[1])
        self.assertIn(
            ("mine.c", 7, 4), [(r.get("file"), r.get("line"), r.get("count")) for r in found[0]]
        )

    def test_a_guard_page_fails_one_case(self):
        check = f"check {SHAPE} --layer op --kernel default --provider overrunning,native"
        rows = records(f"{check} --timeout 60", status=1, program=FAULTY)
        self.assertEqual(statuses(rows), ["failed", "ok"])

    def test_bad_timeouts_are_refused(self):
        for flags in ("--timeout 0", "--timeout nan", "--timeout 1 --in-process"):
            done = run(f"gemm {SHAPE} {flags}")
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn("--timeout", done.stderr)


if __name__ == "__main__":
    unittest.main()
