"""The command line: the emulator's options, then the program's arguments."""

from __future__ import annotations

import argparse
import os
import re
import shutil
from pathlib import Path
from typing import NoReturn

from .errors import UsageError
from .machine import CPUS, MAX_MEMORY_MB, MIN_MEMORY_MB
from .mirror import is_mounted_over

_DESCRIPTION = """Runs build/amx-mfu ARGS on an emulated Xeon, and hands back its output, its exit
status and the files named by --out and --html. Files named in ARGS are copied in. OPTIONS end at
the first other word, or at --."""
_EPILOG = """Exit status: the program's; or 2 for bad usage, 124 for a time-out, 125 if the emulator
fails. See docs/emulator.md, and docs/tracing.md for `tools/emulate predict`."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or float(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)


def _megabytes(text: str) -> int:
    if not text.isdecimal() or not MIN_MEMORY_MB <= int(text) <= MAX_MEMORY_MB:
        raise argparse.ArgumentTypeError(f"{text!r} is not {MIN_MEMORY_MB} to {MAX_MEMORY_MB} MB")
    return int(text)


def _variable(text: str) -> tuple[str, str]:
    if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    name, _, value = text.partition("=")
    return name, value


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    if is_mounted_over(Path(text)):
        raise argparse.ArgumentTypeError(f"{text!r}: the guest has its own /dev, /proc and /sys")
    return Path(text)


def _input(text: str) -> Path:
    if not os.access(_path(text), os.R_OK):
        raise argparse.ArgumentTypeError(f"cannot read {text!r}")
    return Path(text)


def _file(text: str) -> Path:
    if not _input(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text)


def _program(text: str) -> Path:
    path = _file(text if Path(text).is_file() else shutil.which(text) or text)
    if not os.access(path, os.X_OK):
        raise argparse.ArgumentTypeError(f"{text!r} is not executable")
    return path.absolute()


def _parser() -> tuple[_Parser, set[str]]:
    parser = _Parser("tools/emulate", "%(prog)s [OPTIONS] ARGS", _DESCRIPTION, _EPILOG)
    add = parser.add_argument
    actions = [
        add("--cpu", choices=CPUS, default="spr", help="the Xeon to present (default spr)"),
        add("--timeout", type=_seconds, default=600, metavar="SECONDS", help="default 600"),
        add("--memory", type=_megabytes, default=1024, metavar="MB", help="default 1024"),
        add("--program", type=_program, metavar="PATH", help="run this in place of amx-mfu"),
        add("--file", type=_input, action="append", metavar="PATH", help="copy this in"),
        add("--fetch", type=_path, action="append", metavar="PATH", help="bring this back"),
        add("--env", type=_variable, action="append", metavar="NAME=VALUE", help="set this"),
        add("--trace", type=_path, metavar="FILE", help="let the program record its instructions"),
        add("--source", type=_file, metavar="TARBALL", help="off Debian: Bochs's source"),
        add("--linux", type=_file, metavar="VMLINUZ", help="off Debian: the guest's kernel"),
        add("--busybox", type=_file, metavar="PATH", help="off Debian: a static BusyBox"),
    ]
    parser.set_defaults(file=[], fetch=[], env=[])
    return parser, {action.option_strings[0] for action in actions}


def parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Return the emulator's options and the program's arguments."""
    parser, names = _parser()
    end = 0
    while end < len(words) and words[end].partition("=")[0] in names:
        end += 1 if "=" in words[end] else 2
    if words[:1] in (["-h"], ["--help"]):
        end = 1
    arguments = words[end:]
    return parser.parse_args(words[:end]), arguments[1:] if arguments[:1] == ["--"] else arguments
