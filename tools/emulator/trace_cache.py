"""The cache of traces: a folder for each guest, which takes over what still holds from the rest."""

from __future__ import annotations

import bisect
import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

_FOLDERS_KEPT = 3
_FOLDER_NAME = re.compile(r"guest-[0-9a-f]{16}")
_ABOUT = "guest.json"
_PEER_TRACES = "onednn-*"
_PROGRAM_END = 1 << 32  # The guest is linked low; libraries and generated code lie far above.

_FUNCTION = re.compile(r"^([0-9a-f]+) <(.*)>:$", re.MULTILINE)
# What changes when code or data merely moves.
_POSITION = re.compile(r"^ *[0-9a-f]+:|\b[0-9a-f]+ <|-?0x[0-9a-f]+\(%rip\)|#.*", re.MULTILINE)


@dataclass(frozen=True)
class Guest:
    """What decides a peer's trace: all that sets its case up, and the functions that it runs."""

    setup: str
    starts: list[int]
    functions: list[str]

    def functions_at(self, addresses: Iterable[int]) -> set[str]:
        """Return the digests of the program's functions that hold these addresses."""
        own = (address for address in addresses if address < _PROGRAM_END)
        return {self.functions[bisect.bisect(self.starts, address) - 1] for address in own}


def digest(parts: Iterable[bytes]) -> str:
    """Return a short name for these contents."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def describe(setup: str, listing: str) -> Guest:
    """Return a guest, from objdump's listing of its code."""
    pieces = _FUNCTION.split(listing)
    functions = []
    for name, code in zip(pieces[2::3], pieces[3::3]):
        body = "" if name.endswith("@plt") else _POSITION.sub("", code)
        functions.append(digest([name.encode(), *map(str.encode, body.split())]))
    return Guest(setup, [int(start, 16) for start in pieces[1::3]], functions)


def _take_over(folder: Path, guest: Guest, old: Path, ran: Callable[[Path], list[int]]) -> None:
    try:
        earlier = Guest(**json.loads((old / _ABOUT).read_text()))
    except (OSError, TypeError, ValueError):
        return
    if earlier.setup != guest.setup:
        return
    # Counted, since back ends may have a function's name and code in common.
    changed = set(Counter(earlier.functions) - Counter(guest.functions))
    for trace in old.glob(_PEER_TRACES):
        if not (folder / trace.name).exists() and not earlier.functions_at(ran(trace)) & changed:
            with suppress(OSError):  # It is then recorded again.
                os.link(trace, folder / trace.name)


def open_folder(
    root: Path, name: str, examine: Callable[[], Guest], ran: Callable[[Path], list[int]]
) -> Path:
    """Return the folder of a guest, and delete all but the few that were used last.

    `ran` gives the addresses of a trace's instructions.
    """
    folder = root / f"guest-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    others = [path for path in root.iterdir() if _FOLDER_NAME.fullmatch(path.name)]
    others.remove(folder)
    others.sort(key=lambda path: -path.stat().st_mtime_ns)
    if not (folder / _ABOUT).exists():
        guest = examine()
        for old in others:
            _take_over(folder, guest, old, ran)
        (folder / _ABOUT).write_text(json.dumps(asdict(guest)))
    os.utime(folder)
    for stale in others[_FOLDERS_KEPT - 1 :]:
        shutil.rmtree(stale, ignore_errors=True)
    return folder
