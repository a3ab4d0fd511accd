"""However a sweep is stopped, the same command ends with exactly its grid."""

import fcntl
import itertools
import json
import os
import random
import resource
import shlex
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from command import FAULTY, PROGRAM, parse, records, run

SHAPES = "--n 19 --k 33 --format bf16 --threads 1 --rehearse --provider native,native"
SMALL = f"sweep --m 1-4 {SHAPES}"
# oneDNN's providers choose their methods by timing, so two runs of theirs may differ.
TASKS = (
    "sweep --rehearse --threads 1 --format bf16,a8w8 --task proj_k,sdpa,block"
    " --provider native,native"
)


def grid(sizes):
    return sorted(itertools.product(sizes, ("native", "native#2")))


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.path = self.folder / "rows.jsonl"

    def sweep(self, arguments=SMALL, status=0, **options):
        done = run(f"{arguments} --out {self.path}", **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def rows(self):
        return parse(self.path.read_text(), "result")

    def assert_grid(self, sizes):
        rows = self.rows()
        self.assertEqual(sorted((row["m"], row["label"]) for row in rows), grid(sizes))
        self.assertEqual({row["status"] for row in rows}, {"ok"})

    def start(self, arguments):
        process = subprocess.Popen(
            [PROGRAM, *shlex.split(arguments), "--out", self.path],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def wait_for_size(self, process, size):
        while process.poll() is None and not (
            self.path.exists() and self.path.stat().st_size > size
        ):
            time.sleep(0.0005)


class Resuming(Case):
    def test_fifty_kills_at_random_moments(self):
        chance = random.Random(1)
        kills = 0
        while kills < 50:
            self.path.write_bytes(b"")
            arguments = f"sweep --m 1-120 {SHAPES} -o jsonl"
            whole_lines = b""
            while kills < 50:
                process = self.start(arguments)
                # Some come as it starts, and most among the results.
                if chance.random() < 0.8:
                    self.wait_for_size(process, len(whole_lines) + chance.randrange(4000))
                time.sleep(chance.random() * 0.003)
                number = chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                if process.poll() is None:
                    chance.choice([os.kill, os.killpg])(process.pid, number)
                if process.wait() == 0:
                    break
                self.assertEqual(process.returncode, -number)
                kills += 1
                written = self.path.read_bytes()
                self.assertTrue(written.startswith(whole_lines))
                whole_lines = written[: written.rfind(b"\n") + 1]
            self.sweep(arguments)
            self.assertTrue(self.path.read_bytes().startswith(whole_lines))
            self.assert_grid(range(1, 121))

    def test_a_torn_last_line(self):
        self.sweep()
        whole = self.path.read_bytes()
        for torn in (whole[:5], whole[:-900], whole[:-1], whole[:-30] + bytes(99)):
            self.path.write_bytes(torn)
            self.sweep()
            self.assert_grid(range(1, 5))

    def test_a_finished_sweep_adds_nothing_and_a_larger_one_the_rest(self):
        first = self.sweep().stdout
        whole = self.path.read_bytes()
        self.assertEqual(self.sweep().stdout, first)
        self.assertEqual(self.path.read_bytes(), whole)
        self.sweep(f"{SMALL} --m 5")
        self.assert_grid(range(1, 6))

    def test_a_full_disk(self):
        done = self.sweep(
            status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        )
        self.assertRegex(done.stderr, "cannot write to .*\n.*to go on")
        self.assertIn(len(self.rows()), range(1, 8))
        self.sweep()
        self.assert_grid(range(1, 5))

    def test_failures_are_kept_until_they_are_retried(self):
        arguments = "sweep --m 1,2 --n 9 --k 9 --format bf16 --rehearse --provider foreign,native"
        done = self.sweep(arguments, 1, program=FAULTY, env={"FAULT": "crash"})
        self.assertRegex(done.stdout, r"foreign +bf16 +2 +0 +0 +2 +0%\nnative +bf16 .* 100%")
        self.assertRegex(done.stdout, "2 cases of foreign, in bf16: crashed with SIGSEGV")
        summary = parse(self.sweep(f"{arguments} -o jsonl", 1, program=FAULTY).stdout)[-1]
        self.assertEqual((summary["failed"], len(self.rows())), (2, 4))
        subprocess.run(shlex.split(summary["retry"]), check=True, capture_output=True)
        self.assertEqual(len(self.rows()), 6)
        self.assertEqual(
            [(row["m"], row["provider"], row["status"]) for row in records(f"report {self.path}")],
            [(m, who, "ok") for m in (1, 2) for who in ("foreign", "native")],
        )

    def test_a_case_too_large_for_memory_fails_alone(self):
        self.sweep(
            "sweep --m 2,2000000000 --n 9000 --k 64 --format bf16 --rehearse --provider native", 1
        )
        small, large = self.rows()
        self.assertEqual((small["status"], large["status"]), ("ok", "failed"))
        self.assertIn("out of memory", large["note"])
        again = records(shlex.join(shlex.split(small["repro"])[1:]))
        self.assertEqual([row["error"] for row in again], [small["error"]])


class TheFile(Case):
    def test_another_build_or_cpu_needs_consent(self):
        self.sweep()
        context, *rows = self.path.read_text().splitlines(keepends=True)
        for key, words in (("commit", "another build"), ("cpu", "different hardware")):
            theirs = json.dumps({**json.loads(context), key: "other"}) + "\n" + "".join(rows[:3])
            self.path.write_text(theirs)
            self.assertRegex(self.sweep(status=2).stderr, f"{words}.*--mix")
            self.assertEqual(self.path.read_text(), theirs)
            self.assertIn(words, self.sweep(f"{SMALL} --mix").stderr)
            self.assert_grid(range(1, 5))
            self.assertEqual(len(records(f"report {self.path}", "context")), 2)

    def test_another_kind_of_file_is_left_alone(self):
        self.path.write_text("notes")
        self.assertIn("not a file of results", self.sweep(status=2).stderr)
        self.assertEqual(self.path.read_text(), "notes")

    def test_a_second_writer_is_refused(self):
        process = self.start(f"sweep --m 1-9999 {SHAPES}")
        self.wait_for_size(process, 0)
        process.send_signal(signal.SIGSTOP)
        for arguments in (SMALL, f"gemm --m 1 {SHAPES}"):
            self.assertIn("another run is writing", self.sweep(arguments, 2).stderr)

    def test_it_goes_to_a_folder_named_for_the_cpu(self):
        self.assertIn("8, of which 8", run(f"{SMALL} --dry-run", cwd=self.folder).stdout)
        self.assertEqual(list(self.folder.iterdir()), [])
        context = records(SMALL, "context", cwd=self.folder)[0]
        (self.path,) = self.folder.glob("results/*/sweep-rehearsal.jsonl")
        self.assertIn(context["cpu"].split()[0].split("(")[0].lower(), self.path.parent.name)
        self.assert_grid(range(1, 5))
        plan = records(f"{SMALL} --m 5 --dry-run", "sweep_plan", cwd=self.folder)[0]
        self.assertEqual((plan["cases"], plan["to_run"]), (10, 2))
        timed = SMALL.replace(" --rehearse", "")
        self.assertIn("/sweep.jsonl", run(f"{timed} --dry-run", cwd=self.folder).stdout)


class Grids(Case):
    def test_shards_divide_the_grid_and_report_joins_them(self):
        whole = records(f"{TASKS} --out {self.path}")
        parts = [records(f"{TASKS} --shard {i}/3 --out {self.folder}/parts/") for i in (1, 2, 3)]
        problems = [{(row["format"], row["task"]) for row in part} for part in parts]
        self.assertEqual(sum(map(len, problems)), 6)
        files = " ".join(map(str, self.folder.glob("parts/*")))
        self.assertEqual(records(f"report {files}"), whole)
        self.assertEqual(len(records(f"report {files}", "context")), 1)
        self.assertEqual(len(records(f"report {files} {self.path}", "context")), 2)
        done = run(
            f"{TASKS} --shard 2/3 --out {self.folder}/parts/sweep-rehearsal-shard-0-of-3.jsonl"
        )
        self.assertRegex(done.stderr, "belongs to shard 0/3")

    def test_shards_that_share_a_socket_are_warned(self):
        timed = (
            "sweep --m 1,2 --n 9 --k 9 --format bf16 --provider native --threads 1 --isa generic"
        )
        with Path("/sys/devices/system/cpu/online").open() as other_shard:
            fcntl.lockf(other_shard, fcntl.LOCK_SH)
            done = self.sweep(f"{timed} --time 0.001 --shard 0/2")
        self.assertIn("shares socket", done.stderr)
        self.assertIn("shared the socket", run(f"report {self.path}").stderr)

    def test_a_file_of_flags(self):
        flags = self.folder / "night.txt"
        lines = "# Sizes\nm = 1-2, 4\n--n 19 \\\nk: '33' # odd\n"
        lines += "format=a8w8\nrehearse\nprovider native"
        for encoding, end in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
            flags.write_bytes(lines.replace("\n", end).encode(encoding))
            rows = records(f"sweep {flags} --format bf16 --out {self.folder}")
            self.assertEqual(
                [(row["m"], row["n"], row["k"], row["format"]) for row in rows],
                [(m, 19, 33, "bf16") for m in (1, 2, 4)],
            )
        self.assertTrue((self.folder / "night-rehearsal.jsonl").exists())

    def test_presets(self):
        one = f"--format bf16 --provider native --rehearse --out {self.path}"
        for preset, cases in (("models", 4 * 4 * 9), ("square", 8)):
            plan = records(f"sweep {preset} {one} --dry-run", "sweep_plan")[0]
            self.assertEqual(plan["cases"], cases)
        rows = records(f"sweep --preset models --model tiny --m 3 {one}")
        self.assertEqual(
            [row["shape"].split()[1] for row in rows], ["qkv", "output", "gate-up", "down"]
        )
        rows = records(f"sweep --preset study --task proj_k --phase prefill {one}")
        self.assertEqual(
            [(row["layer"], row["cache"]) for row in rows],
            [("kernel", "hot"), ("op", "hot"), ("op", "cold"), ("task", "cold")],
        )

    def test_the_study_shows_the_op_both_hot_and_cold(self):
        small = "--model tiny --tokens 8 --task proj_k --phase prefill --format bf16 --threads 1"
        shown = self.sweep(f"sweep study {small} --provider native --time 0.001").stdout
        hot, cold = (f"{100 * row['mfu']:.1f}" for row in self.rows() if row["layer"] == "op")
        self.assertRegex(shown, f"proj_k +hot .* {hot}.*\nproj_k +cold .* {cold}")
        self.assertRegex(run(f"report {self.path} --figure list").stdout, "chain .*1 thread ·")

    def test_sparsity_is_an_axis(self):
        self.sweep(f"sweep --m 3 {SHAPES}")
        shown = self.sweep(f"sweep --m 3 {SHAPES} --sparsity 2:8,dense,2:4").stdout
        rows = records(f"report {self.path}")
        self.assertEqual([row["sparsity"] for row in rows[::2]], ["dense", "2:4", "2:8"])
        self.assertRegex(shown, "native +bf16 2:4 +2 +2 ")

    def test_bad_input_is_refused_and_makes_no_file(self):
        (self.folder / "bad.txt").write_text("m = 1\ntokns = 4\n")
        for arguments, words in {
            "--shard 3/2": "I/N",
            "--shard -1/2": "I/N",
            "--shard 1": "I/N",
            "--m 4 --tokens 4": "does not go with",
            "--preset square --n 4": "does not go with",
            "--preset square --shapes bad.txt": "does not go with",
            "bad.txt": "line 2: 'tokns'",
            "missing.txt": "cannot open.*study",
        }.items():
            with self.subTest(arguments):
                self.assertRegex(self.sweep(f"sweep {arguments}", 2, cwd=self.folder).stderr, words)
                self.assertFalse(self.path.exists())


if __name__ == "__main__":
    unittest.main()
