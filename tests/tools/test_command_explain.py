"""What explain reports, on tiny cases. Nothing here depends on how long anything takes."""

import contextlib
import os
import pty
import unittest

from command import FAULTY, TINY, Record, records, run

CAUSES = "clock kernel padding threads dequant memory layout post_ops vector kv_cache unexplained"
PROVIDERS = ("native", "onednn")
PREDICTED = "explain --machine xeon-8580 --model tiny --tokens 64 --task mlp --threads 1"


def of_type(found: list[Record], kind: str, **fields: object) -> list[Record]:
    return [row for row in found if row["type"] == kind and fields.items() <= row.items()]


def on_a_terminal(arguments: str, **env: str) -> str:
    reader, writer = pty.openpty()
    run(arguments, env={"TERM": "xterm", "NO_COLOR": "", **env}, stdout=writer)
    os.close(writer)
    text = b""
    with contextlib.suppress(OSError):  # a closed terminal's end
        while piece := os.read(reader, 65536):
            text += piece
    os.close(reader)
    return text.decode()


class Explain(unittest.TestCase):
    def assert_whole(self, found: list[Record], source: str, **case: object) -> None:
        (task,) = of_type(found, "result", layer="task", **case)
        losses = of_type(found, "loss", source=source, **case)
        self.assertEqual([row["cause"] for row in losses], CAUSES.split())
        self.assertAlmostEqual(task["mfu"] + sum(row["points"] for row in losses), 1)
        self.assertEqual(sum(row["limits"] for row in of_type(found, "roof", **case)), 1)
        gains = [row["gain"] for row in of_type(found, "remedy", **case)]
        self.assertEqual(gains, sorted(gains, reverse=True))
        self.assertTrue(gains)

    def test_a_measured_block(self) -> None:
        found = records(f"explain {TINY} --format a8w8,woi4", kind=None)
        for case in ({"format": f, "provider": p} for f in ("a8w8", "woi4") for p in PROVIDERS):
            self.assert_whole(found, "measured", **case)
            ops = of_type(found, "op_time", **case)
            self.assertAlmostEqual(sum(row["share"] for row in ops), 1)
            self.assertLessEqual({"matmul", "sdpa"}, {row["op"] for row in ops})
        row = of_type(found, "result")[1]
        (again,) = records(row["repro"].split(" ", 1)[1])
        self.assertEqual((again["layer"], again["flops"]), ("op", row["flops"]))

    def test_a_prediction(self) -> None:
        found = records(f"{PREDICTED} --format woi4", kind=None)
        self.assert_whole(found, "predicted", machine="xeon-8580")
        for cause in ("kernel", "memory", "dequant"):
            (row,) = of_type(found, "loss", cause=cause)
            self.assertGreater(row["points"], 0, cause)
            self.assertIsNone(row["points_low"])

    def test_causes_only(self) -> None:
        found = records(f"{PREDICTED} --causes-only", kind=None)
        self.assertEqual({row["type"] for row in found}, {"context", "result", "loss", "roof"})

    def test_a_rehearsal_has_no_figures(self) -> None:
        losses = records("explain --rehearse --task proj_k --threads 2", kind="loss")
        self.assertEqual({row["points"] for row in losses}, {None})

    def test_a_wrong_case_is_not_explained(self) -> None:
        arguments = f"explain {TINY} --task proj_q --provider wrong"
        found = records(arguments, kind=None, status=1, program=FAULTY)
        self.assertEqual({row["type"] for row in found}, {"context", "result"})

    def test_bad_input(self) -> None:
        for arguments, cause in (
            ("--isa model", "--machine xeon-8580"),
            ("--layer op", "--layer"),
            ("--machine xeon-1", "xeon-8580"),
            ("--machine xeon-8580 --cpus 0", "--cpus"),
        ):
            done = run(f"explain {arguments}")
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(cause, done.stderr)

    def test_bars_have_colour_only_where_it_is_wanted(self) -> None:
        piped = run(PREDICTED).stdout
        self.assertRegex(piped, r"\nmemory +[0-9.]+ +[0-9.]+  =*#+\n")
        self.assertLessEqual(max(map(len, piped.splitlines())), 100)
        self.assertNotIn("Counters", piped)
        self.assertNotIn("\033", piped)
        self.assertIn("\033[", on_a_terminal(PREDICTED))
        self.assertNotIn("\033", on_a_terminal(PREDICTED, NO_COLOR="1"))


if __name__ == "__main__":
    unittest.main()
