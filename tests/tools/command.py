"""Runs the built command, which CTest names in the environment."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from typing import Any

Record = dict[str, Any]

PROGRAM = os.environ["AMX_MFU"]
FAULTY = os.environ["AMX_MFU_FAULTY"]

TINY = "--model tiny --tokens 8 --threads 1 --time 0.001"
SHAPE = "--m 5 --n 19 --k 33 --format bf16 --threads 1"


def run(
    arguments: str, program: str = PROGRAM, env: dict[str, str] | None = None, **options: object
) -> subprocess.CompletedProcess[str]:
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(
        [program, *shlex.split(arguments)],
        env={**os.environ, **(env or {})},
        stderr=subprocess.PIPE,
        text=True,
        timeout=300,
        check=False,
        **options,
    )


def _reject(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def parse(lines: str, kind: str | None = None) -> list[Record]:
    found = [json.loads(line, parse_constant=_reject) for line in lines.splitlines()]
    return [record for record in found if kind in (None, record["type"])]


def records(
    arguments: str, kind: str | None = "result", status: int = 0, **options: object
) -> list[Record]:
    done = run(f"{arguments} -o jsonl", **options)
    assert done.returncode == status, done.stderr + done.stdout
    return parse(done.stdout, kind)
