"""Finds the files that the program's arguments name."""

from __future__ import annotations

import os
from pathlib import Path

from .mirror import is_mounted_over

_OUTPUT_FLAGS = ("--out", "--html")


def inputs(arguments: list[str]) -> list[Path]:
    """Return the existing files that are named whole, after an = or in a comma list."""
    values = [value for word in arguments for value in (word, word.partition("=")[2])]
    names = [name for value in values for name in (value, *value.split(","))]
    # os.access comes first: is_file raises on an argument too long to be a name.
    return [Path(name) for name in names if os.access(name, os.R_OK) and Path(name).is_file()]


def outputs(arguments: list[str]) -> list[Path]:
    """Return the files that amx-mfu is told to write."""
    names = []
    for word, following in zip(arguments, [*arguments[1:], ""]):
        flag, equals, value = word.partition("=")
        if flag in _OUTPUT_FLAGS:
            names.append(value if equals else following)
    return [Path(name) for name in names if name and not is_mounted_over(Path(name))]
