"""Made-up records with figures that are easy to check, and a way to run the command on them."""

from __future__ import annotations

import itertools
import json
import os
import random
import subprocess
from pathlib import Path
from typing import Any

Record = dict[str, Any]

LAYERS = ("kernel", "op", "task")
TASKS = ("proj_q", "proj_k", "proj_v", "sdpa", "proj_o", "mlp", "block")
FORMATS = ("bf16", "a8w8", "woi4", "womxfp4")
PEAK = 1000.0

HOSTILE = (
    "</script><script>window.broken=1</script>",
    '"><img src=x onerror="window.broken=1">',
    "</title></text></svg><!-- ]]> &amp; %s%n",
    "=1+1",
    "@SUM(A1),\x1b[31m\x07\u202eright\nto left\uffff",
    "W" * 300,
    "矩阵乘法的名字很长" * 9,
)


def run(*words: object, **options: object) -> subprocess.CompletedProcess[str]:
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(
        [os.environ["AMX_MFU"], *map(str, words)],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        timeout=300,
        check=False,
        **options,
    )


def output(*words: object) -> str:
    done = run(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(path: Path, records: list[Record]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def context(source: str = "measured", **fields: object) -> Record:
    return {"type": "context", "source": source, "cpu": "Test CPU", "isa": "amx", **fields}


def about(kind: str, **fields: object) -> Record:
    case = {"model": "m", "task": "block", "format": "bf16", "phase": "prefill", "tokens": 512}
    case |= {"context": 0, "batch": 1, "threads": 4, "provider": "native", "source": "measured"}
    return {"type": kind, **case, "isa": "amx", **fields}


def result(mfu: float, **fields: object) -> Record:
    seconds = 1 / (PEAK * mfu)
    figures = {"layer": "task", "status": "ok", "mfu": mfu, "flops": 10**9, "bytes": 10**7}
    figures |= {"seconds": seconds, "seconds_low": 0.97 * seconds, "seconds_high": 1.04 * seconds}
    figures |= {"peak_gflops": PEAK, "peak_instruction": "tdpbf16ps", "bandwidth_gbs": 50}
    return about("result", **(figures | {"bandwidth_util": 2 * mfu} | fields))


def chain(mfus: tuple[float, ...], **fields: object) -> list[Record]:
    return [result(mfu, layer=layer, **fields) for layer, mfu in zip(LAYERS, mfus)]


def explained(**fields: object) -> list[Record]:
    """A block at 80, 60 and 40%, which loses the most to memory."""
    losses = {"kernel": 0.2, "memory": 0.35, "dequant": -0.05, "a new cause": 0.1, "unexplained": 0}
    records = chain((0.8, 0.6, 0.4), **fields)
    for cause, points in losses.items():
        interval = {"points_low": points - 0.01, "points_high": points + 0.01}
        own = {"cause": cause, "points": points, "experiment": "a trial", **interval}
        records.append(about("loss", **(own | fields)))
    records.append(about("roof", **({"roof": "memory", "share": 0.7, "limits": True} | fields)))
    for remedy, gain, applied in (("prefetching", 0.2, True), ("fusing", 0.06, False)):
        own = {"remedy": remedy, "gain": gain, "applied": applied}
        records.append(about("remedy", **(own | fields)))
    for op, share in (("matmul", 0.6), ("sdpa", 0.15), ("norm", 0.01), ("a new op", 0.24)):
        records.append(about("op_time", **({"op": op, "seconds": share, "share": share} | fields)))
    return records


def everything(**fields: object) -> list[Record]:
    """Records for each kind of figure."""
    records = explained(**fields) + chain((0.6, 0.3, 0.1), **({"provider": "onednn"} | fields))
    for tokens in (16, 17, 64):
        records += chain((tokens / 100,) * 3, tokens=tokens, **fields)
    shape = {"task": "gemm", "m": 64, "n": 64, "k": 64, "layer": "kernel"}
    for kernel, mfu in (("plain", 0.25), ("clever", 0.75)):
        records.append(result(mfu, **(fields | shape | {"kernel": kernel, "label": kernel})))
    change = {"type": "what_if", "what_if": "exp2", "gain": 0.1, "assumes": "a unit"}
    return [*records, result(0.44, **fields) | change | fields]


def hostile() -> list[Record]:
    """Each hostile name in every field that holds a name, and then all of them as rivals."""
    keys = ("model", "task", "format", "provider", "note", "impl", "repro", "peak_instruction")
    keys += ("cause", "experiment", "remedy", "op", "roof", "what_if", "assumes", "machine")
    records = []
    for name in HOSTILE:
        records.append(context(cpu=name, compiler=name, command=name, warnings=name))
        records += everything(**dict.fromkeys(keys, name))
        records += [{"type": name, name: name}, result(0.5, status=name, source=name, tokens=name)]
    records.append(context())
    for name in HOSTILE:
        records += everything(provider=name, model="rivals")
    return records


def sweep(count: int) -> list[Record]:
    """Results whose MFUs run from next to nothing to past the peak."""
    chance = random.Random(1)
    providers = ("native", "onednn", "onednn-fused")
    cases = itertools.product(range(1, count), FORMATS, TASKS, providers, LAYERS)
    records = []
    for tokens, form, task, provider, layer in itertools.islice(cases, count):
        mfu = chance.choice((0.0004, 0.095, 0.999, 1.3, chance.random()))
        case = {"model": "sweep", "tokens": tokens, "format": form, "task": task, "layer": layer}
        records.append(result(mfu, provider=provider, bytes=10**9 // tokens, **case))
    return records


def mangled(count: int) -> list[Record]:
    """Records with some fields missing, or of the wrong kind or size."""
    chance = random.Random(2)
    odd = (None, "", "text", True, [1], {"a": 1}, 0, -1, 1e-300, 1e19, -1e19, 1e300, 2**64)
    records = []
    while len(records) < count:
        command = chance.choice(("chain", "check", "machine", "explain"))
        records += [context(command=command), *everything(model=f"m{len(records) % 7}")]
    for record in records:
        for key in chance.sample(sorted(set(record) - {"type"}), 3):
            record[key] = chance.choice(odd)
    return records
