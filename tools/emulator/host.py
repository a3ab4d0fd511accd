"""Runs commands on the host, the project's set-up functions among them."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .errors import EmulatorError

ROOT = Path(__file__).resolve().parents[2]

_LOG_LINES = 25


def run(*command: str | Path, folder: Path | None = None) -> str:
    """Return a command's output, which is shown only if it fails."""
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        heading = f"{' '.join(map(str, command))} failed:"
        raise EmulatorError("\n".join([heading, *result.stdout.splitlines()[-_LOG_LINES:]]))
    return result.stdout


def set_up(line: str) -> bool:
    """Run a shell line that may use tools/setup/common.sh; tell whether it succeeded."""
    script = f'set -euo pipefail; source "$1"; {line} >&2'
    command = ["bash", "-c", script, "emulate", str(ROOT / "tools/setup/common.sh")]
    return subprocess.run(command, check=False).returncode == 0
