"""Runs many commands in one boot of the emulated Xeon, and tells their results apart."""

from __future__ import annotations

import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MARK = "@@ status "
TIMEOUT_SECONDS = 1500  # ten times the need, for a busy host

Judge = Callable[[str], Iterator[str]]


@dataclass(frozen=True)
class Step:
    """A command, and a judge of its output, which yields the faults that it finds."""

    build: str
    cpu: str
    name: str
    command: list[str]
    judge: Judge
    status: int = 0
    files: tuple[str, ...] = ()  # that it loads
    variables: tuple[str, ...] = ()  # NAME=VALUE

    @property
    def label(self) -> str:
        return f"{self.build} {self.cpu} {self.name}"


@dataclass(frozen=True)
class Outcome:
    step: Step
    output: str
    faults: list[str]
    seconds: float  # the host's


def _faults(step: Step, status: int, output: str) -> list[str]:
    wrong_status = [] if status == step.status else [f"exit status {status}, not {step.status}"]
    return [*wrong_status, *step.judge(output)]


def boot(steps: list[Step]) -> Iterator[Outcome]:
    """Yield an outcome for every step, even if the guest dies. The steps share one CPU."""
    calls = [shlex.join(["env", *step.variables, *step.command]) for step in steps]
    script = "\n".join(f"{call} 2>&1; printf '\\n{MARK}%d\\n' $?" for call in calls)
    command = [str(ROOT / "tools/emulate"), "--cpu", steps[0].cpu]
    command += ["--timeout", str(TIMEOUT_SECONDS)]
    # On one CPU, a thread that spins at a barrier only delays the one that it waits for.
    command += ["--env", "OMP_WAIT_POLICY=passive"]
    for path in sorted({path for step in steps for path in (step.command[0], *step.files)}):
        command += ["--file", path]
    command += ["--program", "sh", "-c", script]

    pending, lines, start = list(steps), [], time.monotonic()
    with subprocess.Popen(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as guest:
        assert guest.stdout is not None
        for line in guest.stdout:
            if not line.startswith(MARK):
                lines.append(line)
                continue
            step, output, now = pending.pop(0), "".join(lines), time.monotonic()
            yield Outcome(step, output, _faults(step, int(line[len(MARK) :]), output), now - start)
            lines, start = [], now
    for step in pending:
        fault = f"not finished: tools/emulate gave status {guest.returncode}"
        yield Outcome(step, "".join(lines), [fault], 0)
        lines = []
