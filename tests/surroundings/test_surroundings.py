"""The command with few CPUs, little memory, a foreign locale, and nowhere to write."""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import FAULTY, PROGRAM, parse, records, run

CASE = "--m 5 --n 19 --k 33 --format bf16 --provider native --kernel default"
TIMED = f"{CASE} --isa generic --threads 1 --time 0.001"
LARGE = "--m 2,30000 --n 3000 --k 64 --format bf16 --provider native --kernel default --rehearse"
CPUS = sorted(os.sched_getaffinity(0))


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def shell(self, script, *before):
        """Runs a script in the folder, where `mfu` is the command."""
        script = f'mfu() {{ {shlex.quote(PROGRAM)} "$@"; }}\n{script}'
        return subprocess.run(
            [*before, "sh", "-c", script],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def with_mounts(self, mounts, script):
        """The same, after some mounts that no other process sees."""
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        if self.shell("mount -t tmpfs none .", *unshare).returncode:
            self.skipTest("this user cannot have mounts of its own")
        return self.shell(f"set -e\n{mounts}\nset +e\n{script}", *unshare)

    def assert_ends(self, done, status, words):
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(words, done.stderr)


class Cpus(Case):
    def on_one_cpu(self, arguments):
        return self.shell(f"mfu {arguments} -o jsonl", "taskset", "-c", str(CPUS[-1]))

    def test_taskset_binds_the_command_and_its_child(self):
        for command in ("gemm", "sweep"):
            context, row = parse(self.on_one_cpu(f"{command} {CASE} --rehearse").stdout)[:2]
            self.assertEqual((context["threads"], context["cpus"]), (1, str(CPUS[-1])))
            self.assertEqual((row["threads"], row["status"]), (1, "ok"))
        if len(CPUS) > 1:
            self.assert_ends(self.on_one_cpu(f"gemm {CASE} --cpus {CPUS[0]}"), 2, "--cpus")

    def test_more_threads_than_cores_take_turns(self):
        chain = "chain --rehearse --task block --layer task --format bf16 --threads 5"
        done = self.on_one_cpu(chain)
        self.assert_ends(done, 0, "take turns on 1 CPU")
        self.assertEqual(parse(done.stdout, "context")[0]["cores_used"], 1)
        self.assertEqual([row["status"] for row in parse(done.stdout, "result")], ["ok"] * 2)


class Cgroup(Case):
    """The limits are files that stand in for the kernel's, so no real group is touched."""

    def limited(self, files, script):
        lines = Path("/proc/self/mountinfo").read_text().splitlines()
        points = [line.split()[4] for line in lines if " - cgroup" in line]
        if not points:
            self.skipTest("no cgroup is mounted")
        mounts = [f"mount -t tmpfs none {point}" for point in points]
        mounts += [f"echo {files[name]} >{point}/{name}" for point in points for name in files]
        return self.with_mounts("\n".join(mounts), script)

    def test_a_cpu_quota_sets_the_threads(self):
        quota = {"cpu.max": "50000 50000", "cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 50000}
        done = self.limited(quota, f"mfu gemm {CASE} --rehearse -o jsonl")
        context, row = parse(done.stdout)
        self.assertEqual((context["cpu_quota"], row["threads"], row["status"]), (1, 1, "ok"))
        self.assert_ends(self.limited(quota, f"mfu gemm {CASE} --rehearse --threads 2"), 0, "quota")

    def test_a_memory_limit_refuses_a_run_and_fails_one_case_of_a_sweep(self):
        limit = {"memory.max": 1 << 27, "memory.limit_in_bytes": 1 << 27}
        words = "the cgroup's limit leaves 128 MiB"
        self.assert_ends(self.limited(limit, f"mfu gemm {LARGE}"), 2, words)
        small, large = parse(self.limited(limit, f"mfu sweep {LARGE} -o jsonl").stdout, "result")
        self.assertEqual((small["status"], large["status"]), ("ok", "failed"))
        self.assertIn(words, large["note"])


class Locale(Case):
    def test_a_decimal_comma_changes_nothing(self):
        (self.folder / "map").write_text(
            "<escape_char> /\nCHARMAP\n"
            + "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))
            + "END CHARMAP\n"
        )
        numeric = 'decimal_point ","\nthousands_sep "."\ngrouping 3'
        (self.folder / "source").write_text(f"LC_NUMERIC\n{numeric}\nEND LC_NUMERIC\n")
        self.shell("localedef --force -f ./map -i ./source ./comma")
        env = {"LOCPATH": str(self.folder), "LC_NUMERIC": "comma", "LC_ALL": "", "LANG": "C"}
        self.assertEqual(run("decimal_point", program="locale", env=env).stdout, ",\n")

        # This build takes the user's locale as it starts.
        comma = {"program": FAULTY, "env": env, "cwd": self.folder}
        (row,) = records(f"sweep {TIMED} --out rows.jsonl", **comma)
        self.assertTrue(0 < row["seconds"] < 1)
        predict = "predict --m 32 --n 32 --k 32 --kernel default --threads 1 --scale clock_ghz=0.5"
        for arguments in ("report rows.jsonl", "report rows.jsonl -o csv", predict):
            usual = run(arguments, program=FAULTY, cwd=self.folder)
            self.assertRegex(usual.stdout, r"\d\.\d")
            self.assertEqual(run(arguments, **comma).stdout, usual.stdout)


class Streams(Case):
    def test_a_closed_pipe_is_no_failure(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        sweep = f"sweep {CASE} --rehearse --out rows.jsonl"
        for arguments in (sweep, f"{sweep} --dry-run", "report rows.jsonl", "kernels", "--help"):
            done = run(arguments, stdout=writer, cwd=self.folder)
            self.assertEqual(done.returncode, 0, arguments)
            self.assertNotIn("cannot", done.stderr)
        self.assertEqual(len(parse((self.folder / "rows.jsonl").read_text(), "result")), 1)

    def test_closed_streams_do_not_spoil_the_file(self):
        for command in ("gemm", "sweep"):
            done = self.shell(f"mfu {command} {CASE} --rehearse --out {command} <&- >&- 2>&-")
            self.assertEqual(done.returncode, 1)
            (row,) = parse((self.folder / command).read_text(), "result")
            self.assertEqual(row["status"], "ok")


class Disk(Case):
    def test_a_read_only_disk(self):
        mounts = "mkdir -p disk; mount -t tmpfs -o ro none disk; cd disk; export HOME=$PWD"
        gemm = f"mfu gemm {CASE} --rehearse"
        self.assert_ends(self.with_mounts(mounts, f"TMPDIR=$PWD {gemm}"), 0, "")
        for script in (f"{gemm} --out a", f"{gemm} --html a", "mfu sweep", "mfu selftest"):
            done = self.with_mounts(mounts, script)
            self.assert_ends(done, 2, "Read-only file system")
            self.assertEqual(done.stdout, "")

    def test_a_full_disk_loses_nothing(self):
        mounts = "mkdir -p disk; mount -t tmpfs -o size=8k none disk"
        sweep = f"mfu sweep {CASE} --m 1-12 --rehearse --out disk/rows"
        grow = "mount -o remount,size=1m disk"
        done = self.with_mounts(mounts, f"! {sweep} && {grow} && {sweep} && cp disk/rows rows")
        self.assert_ends(done, 0, "No space left on device")
        rows = parse((self.folder / "rows").read_text(), "result")
        self.assertEqual(sorted(row["m"] for row in rows), list(range(1, 13)))

        done = self.with_mounts(mounts, "! mfu report rows --html disk/page && ls disk")
        self.assert_ends(done, 0, "No space left on device")
        self.assertEqual(done.stdout, "")


if __name__ == "__main__":
    unittest.main()
