"""The parts of tools/emulate that need neither the emulator nor the network."""

from __future__ import annotations

import os
import shutil
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from emulate_case import EmulateCase
from emulator import arguments, channels, debian, options, recipes
from emulator.errors import EmulatorError
from emulator.store import Store


class CommandLine(EmulateCase):
    def test_bad_input_gets_one_line_and_status_2(self) -> None:
        self.write("text", "not a program")
        for words, complaint in (
            (["--cpu", "pentium"], "spr-fp16"),
            (["--cpu"], "expected one argument"),
            (["--timeout", "0"], "positive number"),
            (["--timeout=nan"], "positive number"),
            (["--memory", "4096"], "256 to 2048"),
            (["--env", "2B=1"], "NAME=VALUE"),
            (["--file", "absent"], "cannot read 'absent'"),
            (["--file", "/proc/cpuinfo"], "its own /dev, /proc"),
            (["--fetch="], "empty"),
            (["--program", "text"], "not executable"),
            (["--program", "."], "not a file"),
            (["gemm", "--out", "absent/rows"], "no folder absent"),
            (["--source", "text"], "SHA-256"),
            (["--linux", "text"], "CONFIG_PVH"),
            (["--busybox", "/bin/ls"], "static BusyBox"),
        ):
            with self.subTest(words):
                result = self.emulate(*words)
                self.assertEqual((result.returncode, result.stdout), (2, b""))
                (line,) = result.stderr.decode().splitlines()
                self.assertIn(complaint, line)

    def test_options_end_at_the_first_other_word(self) -> None:
        chosen, rest = options.parse(["--cpu=avx512", "--cpus", "0", "--timeout", "1"])
        self.assertEqual((chosen.cpu, chosen.timeout), ("avx512", 600))
        self.assertEqual(rest, ["--cpus", "0", "--timeout", "1"])
        self.assertEqual(options.parse(["--time", "1"])[1], ["--time", "1"])
        self.assertEqual(options.parse(["--", "--help"])[1], ["--help"])

    def test_files_are_found_in_arguments(self) -> None:
        a, b = self.write("a", ""), self.write("b", "")
        words = [f"--model={a},llama", str(b), str(self.folder), "x" * 5000]
        self.assertEqual(set(arguments.inputs(words)), {a, b})
        words = ["--out", "a", "--html=b", "--out", "/dev/stdout", "--output", "c", "--out"]
        self.assertEqual(arguments.outputs(words), [Path("a"), Path("b")])

    def test_frames_survive_any_split(self) -> None:
        stream = b"banner\namx-mfu guest\n\x01\x03\x00a\0b\x00\x01\x00\x07\x02\x09\x00cut"
        for size in range(1, len(stream)):
            chunks = (stream[i : i + size] for i in range(0, len(stream), size))
            self.assertEqual(list(channels.frames(chunks)), [(1, b"a\0b"), (0, b"\x07")])


class Building(EmulateCase):
    def setUp(self) -> None:
        super().setUp()
        self.store = Store(self.folder / "store")
        self.builds = 0

    def copy(self, folder: Path, source: Path) -> Path:
        self.builds += 1
        (folder / "made").write_text(source.read_text())
        time.sleep(0.1)
        if self.builds == 1 and source.read_text() == "interrupted":
            raise KeyboardInterrupt
        return folder / "made"

    def test_concurrent_runs_build_once(self) -> None:
        source = self.write("source", "one")
        with ThreadPoolExecutor() as pool:
            made = set(pool.map(lambda _: self.store.built(self.copy, source), range(3)))
        self.assertEqual(([path.read_text() for path in made], self.builds), (["one"], 1))

    def test_a_changed_input_rebuilds(self) -> None:
        old = self.store.built(self.copy, self.write("source", "one"))
        new = self.store.built(self.copy, self.write("source", "two"))
        self.assertEqual(new.read_text(), "two")
        self.assertFalse(old.exists())

    def test_an_interrupted_build_starts_afresh(self) -> None:
        source = self.write("source", "interrupted")
        self.assertRaises(KeyboardInterrupt, self.store.built, self.copy, source)
        left_by_a_kill = self.write("store/work-0/made", "half")
        self.store.built(self.copy, source)
        self.assertEqual(self.builds, 2)
        self.assertFalse(left_by_a_kill.exists())

    @unittest.skipUnless(shutil.which("patch") or os.environ.get("CI"), "needs patch")
    def test_a_patch_needs_its_exact_context(self) -> None:
        patch = self.write("fix", "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n 1\n-2\n+two\n 3\n")
        target = self.write("f", "1\n2\n3\n")
        recipes.apply_patch(patch, self.folder)
        self.assertEqual(target.read_text(), "1\ntwo\n3\n")
        self.assertRaises(EmulatorError, recipes.apply_patch, patch, self.folder)
        self.write("f", "one\n2\n3\n")
        self.assertRaises(EmulatorError, recipes.apply_patch, patch, self.folder)

    def test_debian_is_told_from_vendors(self) -> None:
        vendors = "bookworm main file:/vendor/\nstable main file:/browser/\n"
        ours = "bookworm main file:/mirror/\nbookworm-updates main file:/mirror/\n"
        self.assertEqual(debian.choose_mirror(vendors + ours), "file:/mirror/")
        self.assertIsNone(debian.choose_mirror("noble main file:/ubuntu/\nstable main file:/x/\n"))


if __name__ == "__main__":
    unittest.main()
