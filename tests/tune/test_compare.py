"""The verdicts of `compare`, on results whose figures are chosen."""

from __future__ import annotations

import json
import tempfile
import unittest
from pathlib import Path

from command import SHAPE, Record, records, run

CONTEXT = {"type": "context", "schema": 1, "cpu": "A Xeon", "commit": "1"}


def result(seconds: float | None = 1, noise: float = 0.01, **fields: object) -> Record:
    times = {"seconds": seconds}
    if seconds:
        times |= {"seconds_low": seconds * (1 - noise), "seconds_high": seconds * (1 + noise)}
    case = {"task": "gemm", "format": "bf16", "m": 1, "n": 2, "k": 3, "provider": "native"}
    return {"type": "result", **case, "source": "measured", "status": "ok", **times, **fields}


class Compare(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, a: list[Record], b: list[Record]) -> None:
        for name, rows in ("a", a), ("b", b):
            (self.folder / name).write_text("".join(json.dumps(r) + "\n" for r in [CONTEXT, *rows]))

    def compare(
        self, a: list[Record], b: list[Record], status: int, flags: str = ""
    ) -> list[Record]:
        self.write(a, b)
        return records(f"compare a b {flags}", None, status, cwd=self.folder)

    def test_each_verdict(self) -> None:
        failed, absent = result(None, status="timeout"), result(None, status="unsupported")
        cases = [
            ("faster", result(), result(0.9)),
            ("slower", result(), result(1.1)),
            ("same", result(), result(1.02)),
            ("unclear", result(), result(1.045)),
            ("unclear", result(noise=0.2), result(1.1)),
            ("unclear", result(), result(2, seconds_low=None)),
            ("unclear", result(), result(2, samples=1)),
            ("unclear", result(), result(1.2, contended=True)),
            ("slower", result(), result(2, contended=True)),
            ("unclear", result(peak_gflops=120), result(1.2, peak_gflops=100)),
            ("slower", result(peak_gflops=100), result(1.2, peak_gflops=120)),
            ("same", result(noise=1, source="predicted"), result(1.04, 1, source="predicted")),
            ("broken", result(), failed),
            ("broken", result(), result(0.1, status="wrong")),
            ("missing", result(), absent),
            ("missing", result(), result(0)),
            ("new", failed, result()),
            ("untimed", absent, absent),
        ]
        a, b = ([{**case[side], "m": i + 1} for i, case in enumerate(cases)] for side in (1, 2))
        rows = self.compare(a, b[::-1], 1)[1:-1]
        self.assertEqual([row["verdict"] for row in rows], [case[0] for case in cases])

    def test_the_mean_is_geometric_for_each_provider_and_for_all(self) -> None:
        a = [result(), result(m=2), result(provider="onednn"), result(m=3)]
        b = [result(0.5), result(0.125, m=2), result(provider="onednn")]
        sums = self.compare(a, b, 0)[-3:]
        for row, mean in zip(sums, (4, 1, 16 ** (1 / 3))):
            self.assertAlmostEqual(row["speedup"], mean)
        self.assertEqual([row["provider"] for row in sums], ["native", "onednn", None])
        self.assertEqual([sums[2][key] for key in ("faster", "same", "missing")], [2, 1, 1])

    def test_the_exit_status_follows_the_flags(self) -> None:
        a, b = [result(), result(m=2)], [result(1.1)]
        for flags, status in {"": 1, "--threshold 15%": 0, "--fail-on broken": 0}.items():
            self.compare(a, b, status, flags)
        self.compare(a, b, 1, "--threshold 15 --fail-on slower,missing")

    def test_runs_of_one_build_show_their_spread_and_a_later_build_replaces_them(self) -> None:
        a = [result(1), CONTEXT, result(1.3), CONTEXT, result(1.02)]
        _, row, _ = self.compare(a, [result(1.2)], 0)
        self.assertEqual((row["verdict"], row["a_runs"], row["a_seconds"]), ("unclear", 3, 1.02))
        files, row, _ = self.compare([*a, {**CONTEXT, "commit": "2"}, result()], [result(1.2)], 1)
        self.assertEqual((files["outdated_rows"], row["a_runs"]), (3, 1))

    def test_what_differs_throughout_is_what_is_compared(self) -> None:
        files, row, _ = self.compare([result(threads=1)], [result(0.5, threads=2)], 0)
        self.assertEqual((files["differences"], row["speedup"]), ("threads 1 in A, 2 in B", 2))
        rows = self.compare([result(threads=1), result(9, threads=2)], [result(threads=1)], 0)
        self.assertEqual([row["verdict"] for row in rows[1:-1]], ["same", "missing"])

    def test_a_real_run_is_no_slower_than_itself_and_report_shows_it_again(self) -> None:
        run(f"gemm {SHAPE} --kernel default --time 0.001 --out a", cwd=self.folder)
        done = run("compare a a --out c", cwd=self.folder)
        self.assertEqual((done.returncode, done.stdout.count("1.00x")), (0, 5))
        self.assertEqual(run("report c", cwd=self.folder).stdout, done.stdout)

    def test_a_files_text_cannot_steer_the_terminal(self) -> None:
        self.write([result()], [result(None, status="failed", note="a\x1b[2Jb", label="\x1b[1m")])
        shown = run("compare a b", cwd=self.folder).stdout
        self.assertTrue("a [2Jb" in shown and "\x1b" not in shown)

    def test_bad_input_is_named(self) -> None:
        for b, flags, cause in [
            ([result()], "a", "two files"),
            ([result()], "a c", "cannot open c"),
            ([result()], "a b --threshold -1", "percentage"),
            ([result()], "a b --fail-on worse", "slower"),
            ([], "a b", "no results"),
            ([result(m=2)], "a b", "no case in common"),
            ([result(source="emulated")], "a b", "no case that both timed"),
            ([{**CONTEXT, "schema": 99}, result()], "a b", "99"),
        ]:
            self.write([result()], b)
            done = run(f"compare {flags}", cwd=self.folder)
            self.assertEqual((done.returncode, done.stdout), (2, ""), cause)
            self.assertIn(cause, done.stderr)


if __name__ == "__main__":
    unittest.main()
