"""`tools/emulate predict`: starts the program on the host that has a guest record traces for it."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NoReturn

from . import provision, trace_cache
from .errors import EmulatorError, UsageError
from .host import ROOT, set_up
from .host import run as output_of

_GUEST, _HOST, _SHOW = (ROOT / f"build/amx-mfu-{name}" for name in ("guest", "trace", "show"))
_A_YEAR = 365 * 24 * 3600  # The guest lasts for the whole run. --timeout is for each trace.


def _surroundings(options: list[str]) -> list[bytes]:
    """Return all but the guest's own code that decides what a case executes."""
    parts = [shlex.join(options).encode(), *map(Path.read_bytes, provision.bochs_changes())]
    for library in re.findall(r"=> (/.*) \(0x", output_of("ldd", _GUEST)):
        about = Path(library).stat()
        parts.append(f"{Path(library).name} {about.st_size} {about.st_mtime_ns}".encode())
    return parts


def _examine(surroundings: list[bytes]) -> trace_cache.Guest:
    patterns = ("onednn_compare/*", "llm_tasks/*", "tools/trace/guest*", "tools/trace/protocol.h")
    sources = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    setup = [path.read_bytes() for path in sources if not path.name.startswith("native")]
    listing = output_of("objdump", "--disassemble", "--no-show-raw-insn", _GUEST)
    return trace_cache.describe(trace_cache.digest([*surroundings, *setup]), listing)


def _addresses(trace: Path) -> list[int]:
    """Return none for a damaged trace, which is recorded again when it is needed."""
    shown = subprocess.run([_SHOW, "addresses", trace], capture_output=True, check=False)
    return [int(word, 16) for word in shown.stdout.split()]


def _open_cache(options: list[str]) -> Path:
    root = Path(os.environ.get("AMX_MFU_TRACES") or ROOT / "build/traces").absolute()
    surroundings = _surroundings(options)
    name = trace_cache.digest([*surroundings, _GUEST.read_bytes()])
    try:
        return trace_cache.open_folder(root, name, lambda: _examine(surroundings), _addresses)
    except OSError as error:
        raise UsageError(f"cannot keep traces in {root}: {error.strerror}") from None


def run(chosen: argparse.Namespace, arguments: list[str]) -> NoReturn:
    """Build both programs, and become the host's."""
    if chosen.cpu == "avx512" or chosen.file or chosen.fetch or chosen.trace:
        raise UsageError("predict does not go with --cpu avx512, --file, --fetch or --trace")
    if not set_up("BUILD_TARGET=tracing build_into build"):
        raise EmulatorError("could not build amx-mfu")
    options = ["--cpu", chosen.cpu]
    # A symbol that is bound on first use would count as part of the call.
    for name, value in (("LD_BIND_NOW", "1"), *chosen.env):
        options += ["--env", f"{name}={value}"]
    boot = [str(ROOT / "tools/emulate"), *options, "--program", str(_GUEST)]
    boot += ["--memory", str(chosen.memory), "--timeout", str(_A_YEAR)]
    settings = {
        "AMX_MFU_GUEST": f'exec {shlex.join(boot)} --trace "$@"',
        "AMX_MFU_TRACES": str(_open_cache(options)),
        "AMX_MFU_TIMEOUT": str(chosen.timeout),
    }
    os.execve(_HOST, [str(_HOST), *arguments], {**os.environ, **settings})
