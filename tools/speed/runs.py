"""The benchmarks behind the targets, and running them."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]

RUN = Path(__file__).resolve().parents[1] / "run"
MATMULS = "--task proj_q,proj_k,proj_v,proj_o,mlp"
RIVALS = "--layer task --provider native,onednn,onednn-fused"

# Flags of tools/run. Long calls get more time, or they would have only three rounds.
RUNS = {
    "projections": "--task proj_q,proj_k,proj_v,proj_o --time 0.7",
    "mlp": "--task mlp --time 3",
    "block": f"--task block {RIVALS} --time 4",
    "sdpa": f"--task sdpa --format bf16 --tokens 2048 {RIVALS} --time 3",
    "decode": f"--phase decode {MATMULS} --layer op --time 0.4",
    "block decode": "--phase decode --task block --layer task --time 0.7",
    "few tokens": f"--task block --tokens 2-128*2 {RIVALS} --time 0.3",
    "itself": f"{MATMULS} --format bf16 --layer op --provider native,native --time 3",
}


class RunFailed(Exception):
    pass


def portable(record: Record) -> Record:
    """The record, with a `repro` that runs in any checkout."""
    if "repro" not in record:
        return record
    return {**record, "repro": re.sub(r"^.*/amx-mfu'? ", "tools/run ", record["repro"])}


def run(flags: list[str]) -> tuple[list[Record], Record]:
    """The records of one call of tools/run, and what the call took."""
    print("tools/run", *flags, file=sys.stderr)
    start = time.monotonic()
    with subprocess.Popen([RUN, *flags, "-o", "jsonl"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        records = [json.loads(line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RunFailed(f"tools/run {' '.join(flags)} failed")
    cost = {"type": "cost", "seconds": time.monotonic() - start, "bytes": usage.ru_maxrss * 1024}
    return records, cost


def measure(threads: str, more_flags: list[str]) -> Iterator[Record]:
    """Every benchmark's records, each with the benchmark's name under `run`."""
    run(["tasks"])  # builds
    yield {**run(["tasks"])[1], "run": "start"}
    yield {**run(more_flags)[1], "run": "default"}
    for name, flags in RUNS.items():
        for record in run([*flags.split(), "--threads", threads, *more_flags])[0]:
            yield {**portable(record), "run": name}
