"""The predictions behind docs/results/chain.md, and running them."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from speed.runs import Record, RunFailed, portable

ROOT = Path(__file__).resolve().parents[2]

TASKS = ("proj_q", "proj_k", "mlp", "sdpa")
FORMATS = ("bf16", "a8w8", "woi4", "womxfp4")
LAYERS = ("kernel", "op", "task")
TOKENS = (128, 512, 1024)
CORES = (1, 60)
SQUARES = (512, 1024, 1536, 2048, 2560, 3072)

_TRACED = "tools/emulate --timeout 3600 predict --machine xeon-8580"
_CASES = f"--model llama-3.2-1b --task {','.join(TASKS)} --format {','.join(FORMATS)}"
_SQUARE = "--format a8w8 --provider onednn --threads 1"

# A name, which goes into each record as `run`, and a command. The default is 1 core and 60.
# `report` draws a case's last run, so the source comes before the machine code.
RUNS = [
    ("source", f"tools/run predict --machine xeon-8580 {_CASES}"),
    *(("chain", f"{_TRACED} {_CASES} --tokens {tokens}") for tokens in TOKENS),
    ("hot", f"{_TRACED} {_CASES} --provider onednn --layer op --cache hot"),
    ("fused", f"{_TRACED} {_CASES} --provider onednn-fused --layer task"),
    ("regions", f"{_TRACED} {_CASES} --threads 60 --scale region_us=0.2"),
    ("streams", f"{_TRACED} {_CASES} --layer kernel --scale tile_stream_cycles=0.25"),
    *(("square", f"{_TRACED} --m {n} --n {n} --k {n} {_SQUARE}") for n in SQUARES),
]


def predict() -> Iterator[Record]:
    """Every run's records."""
    for name, command in RUNS:
        print(command, file=sys.stderr)
        program, *words = command.split()
        done = subprocess.run(
            [ROOT / program, *words, "-o", "jsonl"], stdout=subprocess.PIPE, check=False
        )
        if done.returncode != 0:
            raise RunFailed(f"{command} failed")
        for record in map(json.loads, done.stdout.splitlines()):
            yield {**portable(record), "run": name}
