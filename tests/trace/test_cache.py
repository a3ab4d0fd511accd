#!/usr/bin/env python3
"""Which traces outlast a new build of the guest."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "emulated"))

from emulate_case import EmulateCase
from emulator import trace_cache

ADD = "add $0x40,%rax"
GENERATED_CODE = 0x7F0000000000
TRACES = {
    "onednn-rope": [0x1004, GENERATED_CODE],
    "onednn-matmul": [GENERATED_CODE],
    "native-rope": [0x1004],
}


def listing(at: int = 0x1000, rope: str = ADD, kernel: str = "ret", twin: str = "") -> str:
    """Three functions as objdump shows them. Two back ends have a `rope`."""
    return "".join(
        f"""
{start:016x} <{name}>:
  {start:x}:\t{code}
  {start + 4:x}:\tlea    0x{at:x}(%rip),%rdi        # {2 * at:x} <table+0x{at:x}>
  {start + 9:x}:\tjne    {start + 4:x} <{name}+0x4>
"""
        for start, name, code in (
            (at, "rope", rope),
            (at + 0x100, "rope", twin or rope),
            (at + 0x200, "kernel", kernel),
        )
    )


class Cache(EmulateCase):
    def open(self, number: int, setup: str = "same", **changes: object) -> Path:
        return trace_cache.open_folder(
            self.folder,
            f"{number:016x}",
            lambda: trace_cache.describe(setup, listing(**changes)),
            lambda trace: TRACES[trace.name],
        )

    def kept(self, **changes: object) -> set[str]:
        first = self.open(1)
        for name in TRACES:
            (first / name).write_text(name)
        return {path.name for path in self.open(2, **changes).glob("*-*")}

    def test_a_peer_outlasts_moved_code_and_changes_to_what_it_never_ran(self) -> None:
        self.assertEqual(self.kept(at=0x3000, kernel="nop"), {"onednn-rope", "onednn-matmul"})

    def test_a_change_to_what_it_ran_ends_it(self) -> None:
        self.assertEqual(self.kept(rope="add $0x80,%rax"), {"onednn-matmul"})

    def test_even_if_another_back_end_keeps_the_old_code(self) -> None:
        self.assertEqual(self.kept(rope="nop", twin=ADD), {"onednn-matmul"})

    def test_another_setup_ends_all(self) -> None:
        self.assertEqual(self.kept(setup="other"), set())

    def test_only_old_folders_of_its_own_are_deleted(self) -> None:
        users = self.write("guest-list/names", "").parent
        folders = [self.open(number) for number in range(5)]
        self.assertEqual(len(list(self.folder.iterdir())), 4)
        self.assertTrue(users.exists() and folders[-1].exists())


if __name__ == "__main__":
    unittest.main()
