"""One run of tools/emulate, from the command line to the exit status."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from types import FrameType

from . import arguments, fetch, job, machine, options, predict, provision
from .errors import EmulatorError, UsageError, report
from .host import ROOT, set_up

_SIGNAL_STATUS = 128


def _build_command() -> Path:
    if not set_up("BUILD_TARGET=amx-mfu build_into build"):
        raise EmulatorError("could not build amx-mfu")
    return ROOT / "build/amx-mfu"


def _check_writable(output: Path) -> None:
    """Fail now rather than after a long run."""
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: there is no folder {output.parent}")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise UsageError(f"cannot write {output}: permission denied")


def _run(words: list[str]) -> int:
    chosen, rest = options.parse(words)
    outputs = [*chosen.fetch, *arguments.outputs(rest)]
    trace = chosen.trace.absolute() if chosen.trace else None
    for output in [*outputs, trace] if trace else outputs:
        _check_writable(output)
    supplied = {name: path for name in provision.INGREDIENTS if (path := getattr(chosen, name))}
    emulator = provision.provide(supplied)
    if rest[:1] == ["predict"] and not chosen.program:
        predict.run(chosen, rest[1:])
    program = chosen.program or _build_command()

    inputs = [program, *chosen.file, *arguments.inputs(rest)]
    work = job.Job([str(program), *rest], dict(chosen.env), inputs, outputs)
    computer = machine.Machine(chosen.cpu, chosen.memory, chosen.timeout, trace)
    try:
        files = job.file_system(work, emulator)
    except PermissionError as error:
        raise UsageError(f"cannot read {error.filename}") from error
    status, archive = machine.run(computer, emulator, files)

    found = fetch.unpack(archive, outputs)
    for path in chosen.fetch:
        if path not in found:
            report(f"--fetch: the guest has no {path}")
            status = status or EmulatorError.status
    return status


def _unwind(number: int, _frame: FrameType | None) -> None:
    sys.exit(_SIGNAL_STATUS + number)


def main(words: list[str]) -> int:
    """Return the exit status."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _unwind)
    try:
        return _run(words)
    except EmulatorError as error:
        report(str(error))
        return error.status
    except BrokenPipeError:
        # Python would complain of the unwritten output as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNAL_STATUS + signal.SIGPIPE
    except OSError as error:
        report(str(error))
        return EmulatorError.status
