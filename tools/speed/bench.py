"""What the scripts in tools/bench share: running the command, and writing a page of figures."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from speed.page import describe, line, target_cell, value_cell
from speed.runs import Record, RunFailed, run
from speed.targets import Figure


class Bench:
    """A page in the making. Each section ends with the commands that were run for it."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.context: Record = {}
        self.commands: list[str] = []
        self.lines: list[str] = []

    def run(self, *flags: str) -> list[Record]:
        """The records of tools/run with these flags."""
        records = run(list(flags))[0]
        self.context = self.context or next((r for r in records if r["type"] == "context"), {})
        self.commands.append(shlex.join(["tools/run", *flags]))
        return records

    def table(self, title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.lines += ["", f"## {title}", "", line(*head), "|---" * len(head) + "|"]
        self.lines += [line(*row) for row in rows]
        if self.commands:
            self.lines += ["", "```sh", *dict.fromkeys(self.commands), "```"]
        self.commands = []

    def figures(self, title: str, columns: dict[str, list[Figure]]) -> None:
        """A table with each figure's target. The columns have the same figures, in one order."""
        rows = [
            [figures[0].what, target_cell(figures[0]), *map(value_cell, figures)]
            for figures in zip(*columns.values())
        ]
        self.table(title, ["", "Target", *columns], rows)

    def say(self, text: str) -> None:
        self.lines += ["", text]

    def page(self) -> str:
        script = f"tools/bench/{Path(sys.argv[0]).name}"
        where = f" on {describe(self.context)}" if self.context else ""
        return "\n".join([f"# {self.title}", "", f"Measured by `{script}`{where}.", *self.lines])


def main(title: str, measure: Callable[[Bench], None]) -> int:
    """Prints the page that `measure` fills, and returns the exit status."""
    bench = Bench(title)
    try:
        measure(bench)
    except RunFailed as error:
        print(f"{sys.argv[0]}: {error}", file=sys.stderr)
        return 1
    print(bench.page())
    return 0
