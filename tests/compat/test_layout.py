"""Today's headers keep each function, constant and field of the first release's."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

FROZEN = Path(__file__).resolve().parent / "library-v1"
TODAY = Path(__file__).resolve().parents[2] / "amx/include"

# The library hands these out by pointer, so they may grow at the end. The constants may rise.
MAY_GROW = re.compile(r"amx_(cpu|peak_loop|kernel_info|param_info)|AMX_(MAX_\w+|TUNING_VERSION)")

HEADERS = sorted(FROZEN.glob("amx/*.h"))
SOURCE = "".join(path.read_text() for path in HEADERS)
SOURCE = re.sub(r"(?s:/\*.*?\*/)|(?m:^#.*)|AMX_(BEGIN|END)_DECLS", "", SOURCE)
SOURCE = re.sub(r"(?s)static inline.*?\n}", "", SOURCE)
ENUM = re.compile(r"enum \{([^}]*)\}")
STRUCT = re.compile(r"typedef struct \{([^}]*)\} (\w+);")
CONSTANTS = re.findall(r"AMX_\w+", " ".join(ENUM.findall(SOURCE)))
STRUCTS = STRUCT.findall(ENUM.sub("int", SOURCE))
FUNCTIONS = [text for text in STRUCT.sub("", ENUM.sub("int", SOURCE)).split(";") if "(" in text]


def fields_of(body: str) -> list[str]:
    body = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", body)
    return [name for name in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body) if name != "reserved"]


def layout(include: Path) -> set[str]:
    """What each size, offset and constant comes to. A changed prototype does not compile."""
    facts = [name for name in CONSTANTS if not MAY_GROW.fullmatch(name)]
    for body, name in STRUCTS:
        facts += [] if MAY_GROW.fullmatch(name) else [f"sizeof({name})"]
        for field in fields_of(body):
            facts += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
    lines = [f"#include <amx/{path.name}>" for path in HEADERS]
    lines += ["#include <stdio.h>", *(f"{text};" for text in FUNCTIONS), "int main(void) {"]
    lines += [f'printf("{fact} = %ld\\n", (long){fact});' for fact in facts] + ["}"]
    with tempfile.TemporaryDirectory() as folder:
        build = [os.environ["CC"], f"-I{include}", "-xc", "-", "-o", f"{folder}/show"]
        done = subprocess.run(
            build, input="\n".join(lines), capture_output=True, text=True, check=False
        )
        if done.returncode:
            return {done.stderr}
        return set(subprocess.check_output(f"{folder}/show", text=True).splitlines())


def layout_after(header: str, old: str, new: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(FROZEN / "amx", Path(folder, "amx")) / header
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return layout(Path(folder))


class Layout(unittest.TestCase):
    frozen = layout(FROZEN)

    def test_nothing_has_moved(self) -> None:
        self.assertIn("offsetof(amx_team, barrier) = 8", self.frozen)
        self.assertEqual(layout(TODAY), self.frozen)

    def test_every_function_is_still_there(self) -> None:
        listed = [os.environ["NM"], "--defined-only", os.environ["AMX_LIBRARY"]]
        names = {re.findall(r"(\w+)\(", text)[0] for text in FUNCTIONS}
        self.assertIn("amx_matmul_run", names)
        self.assertEqual(names - set(subprocess.check_output(listed, text=True).split()), set())

    def test_a_field_can_be_taken_from_the_reserve(self) -> None:
        grown = layout_after("matmul.h", "size_t reserved[4];", "void *more; size_t reserved[3];")
        self.assertEqual(grown, self.frozen)

    def test_other_changes_are_noticed(self) -> None:
        for change in (
            ("matmul.h", "size_t reserved[4];", "void *more; size_t reserved[4];"),
            ("rows.h", "AMX_NORM_RMS,", "AMX_NORM_NEW, AMX_NORM_RMS,"),
            ("mlp.h", "size_t m,", "int m,"),
        ):
            self.assertNotEqual(layout_after(*change), self.frozen, change)


if __name__ == "__main__":
    unittest.main()
