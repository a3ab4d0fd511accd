"""Bad input, and output that cannot be written."""

import os
import resource
import tempfile
import unittest
from pathlib import Path

from command import SHAPE, parse, records, run

QUICK = f"gemm {SHAPE} --isa model --kernel default"


class Case(unittest.TestCase):
    def assert_refused(
        self, arguments: str, words: str, status: int = 2, **options: object
    ) -> None:
        done = run(arguments, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertFalse(done.stdout)
        self.assertEqual(done.stderr.count("\n"), 1, done.stderr)
        self.assertRegex(done.stderr, words)


class BadInput(Case):
    def test_one_line_gives_the_cause_and_the_choices(self) -> None:
        for arguments, words in {
            "chian": "'chian'.*chain, gemm",
            "--tokns 4": "'--tokns'.*--tokens",
            "chain --m 4": "chain has no flag '--m'",
            "chain extra": "'extra'",
            "--tokens": "needs a value",
            "--out --full": "needs a value",
            "--full=1": "takes no value",
            "--model gpt": "'gpt'.*llama-3.2-1b",
            "--task 'a\nb'": "proj_q",
            "--format bf16,": "''.*a8w8",
            "--provider mkl": "native, onednn",
            "--isa avx2,amx": "auto, amx",
            "-o xml": "table, md, csv, jsonl",
            "--tokens 0": "out of range",
            "--batch -1": "out of range",
            "--threads 100000": "out of range",
            "--seed 1,2": "one number",
            "gemm --k 18446744073709551617": "out of range",
            "gemm --m 2147483647 --n 2147483647 --k 2147483647": "smaller sizes",
            "gemm --m 1000000 --n 1000000 --k 64": "needs .* of memory",
            "gemm --m 1-9000 --n 1-9000 --k 1-9000": "more than 100000 cases",
            "gemm --set mc=1-999 --set nc=1-999 --set kc=1-999": "more than 100000 cases",
            "gemm --layer task": "kernel, op",
            "--time 0": "seconds above 0",
            "--time nan": "seconds above 0",
            "--time 0,5": "as in 0.5",
            "--kernel fast": "'fast'.*generic",
            "--isa generic --kernel avx2-l2": "choose from generic$",
            "--provider onednn --set mc=8": "provider with variants",
            "--set speed=1": "'speed'.*prefetch",
            "--set mc": "needs values",
            "--set mc=0": "out of range",
            "--cpus 60000": "list of CPUs",
            "--mem node:999": "interleave",
            "--pages 1g": "thp, 4k",
        }.items():
            with self.subTest(arguments):
                self.assert_refused(arguments, words)

    def test_an_isa_that_the_cpu_lacks(self) -> None:
        (context,) = records("machine --isa model", "context")
        if context["amx"]:
            self.skipTest("this CPU has AMX")
        self.assert_refused("--isa amx", "choose from auto, .*model")

    def test_more_threads_than_openmp_allows(self) -> None:
        self.assert_refused("--threads 2", "OMP_THREAD_LIMIT", env={"OMP_THREAD_LIMIT": "1"})

    def test_a_limit_on_the_address_space(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))

        if run("--version", preexec_fn=limit).returncode:
            self.skipTest("a sanitizer needs more address space")
        self.assert_refused("--task lm_head", "ulimit -v", preexec_fn=limit)


class Output(Case):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "rows.jsonl"

    def test_the_file_has_what_jsonl_prints_and_keeps_earlier_runs(self) -> None:
        first = run(f"{QUICK} -o jsonl --out {self.path}").stdout
        self.assertEqual(self.path.read_text(), first)
        torn = first + '{"type":"res'
        self.path.write_text(torn)
        second = run(f"{QUICK} -o jsonl --out {self.path}")
        self.assertEqual(self.path.read_text(), f"{torn}\n{second.stdout}")
        self.assertIn("adding to", second.stderr)

    def test_another_kind_of_file_is_left_alone(self) -> None:
        self.path.write_text("notes\n")
        self.assert_refused(f"{QUICK} --out {self.path}", "not a file of results")
        self.assertEqual(self.path.read_text(), "notes\n")
        self.assert_refused(f"{QUICK} --out {self.path}/below", "cannot open")

    def test_bad_input_creates_no_file(self) -> None:
        self.assert_refused(f"gemm --m 1000000 --n 1000000 --out {self.path}", "memory")
        self.assertFalse(self.path.exists())

    def test_a_full_disk_is_a_failure(self) -> None:
        self.assert_refused(f"{QUICK} -o csv --out /dev/full", "No space", status=1)
        with Path("/dev/full").open("w") as full:
            for arguments in (QUICK, "--help"):
                self.assert_refused(arguments, "standard output", status=1, stdout=full)

    def test_a_closed_pipe_is_no_failure_and_the_file_is_finished(self) -> None:
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for flags in ("", f"--m 6,7 --out {self.path}"):
            done = run(f"{QUICK} -o jsonl {flags}", stdout=writer)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual([row["m"] for row in parse(self.path.read_text(), "result")], [5, 6, 7])


if __name__ == "__main__":
    unittest.main()
