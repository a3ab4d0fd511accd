"""What the output of a step must show. Each judge yields the faults that it finds."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

Record = dict[str, Any]

FORMATS = ("bf16", "a8w8", "woi4", "womxfp4")
PROVIDERS = ("native", "onednn", "onednn-fused")
LAYERS = ("kernel", "op", "task")
TIMED_FIELD = re.compile(r"seconds|gflops|mfu|clock_ghz|bandwidth|^points|^gain")


def records(output: str, kind: str | None = None) -> list[Record]:
    found = [json.loads(line) for line in re.findall(r'^\{ ?"type".*\}$', output, re.MULTILINE)]
    return [record for record in found if kind in (None, record["type"])]


def cmocka(output: str) -> Iterator[str]:
    if not re.search(r"\[  PASSED  \] [1-9]", output):
        yield "no test passed"
    for verdict, name in sorted(set(re.findall(r"\[ +(SKIPPED|FAILED) +\] ([a-z]\w*)", output))):
        yield f"{verdict} {name}"


def _lacking(rows: list[Record], **wanted: tuple[object, ...]) -> Iterator[str]:
    seen = {tuple(row[field] for field in wanted) for row in rows}
    yield from (f"no result for {case}" for case in product(*wanted.values()) if case not in seen)


def right_and_untimed(output: str) -> Iterator[str]:
    if not records(output, "result") or not records(output, "context"):
        yield "no results"
    for record in records(output):
        if record["source"] != "emulated":
            yield f"a {record['type']} is marked {record['source']}"
        for field, value in record.items():
            if TIMED_FIELD.search(field) and value is not None:
                yield f"a {record['type']} has {field}, from the guest's clock"
        if record["type"] == "result" and record["status"] != "ok":
            yield f"{record['status']}: {record['note']}: {record['repro']}"


def every_variant(names: tuple[str, ...], output: str) -> Iterator[str]:
    yield from right_and_untimed(output)
    rows = records(output, "result")
    yield from _lacking(rows, kernel=names, format=FORMATS, threads=(1, 2))


def chain_on_amx(output: str) -> Iterator[str]:
    yield from right_and_untimed(output)
    rows = records(output, "result")
    yield from _lacking(rows, provider=PROVIDERS, format=FORMATS, layer=LAYERS)
    for row in rows:
        # For one row, either library may rightly prefer its vector code. And a graph does not tell
        # what it runs on.
        if row["phase"] == "decode" or row["task"] == "lm_head" or row["impl"] == "graph:sdpa":
            continue
        unit = r"amx-\S+:tdp" if row["provider"] == "native" else r"brg_matmul:\S*amx"
        if not re.search(unit, row["impl"]):
            yield f"ran on {row['impl']}: {row['repro']}"


def on_tiles(output: str) -> Iterator[str]:
    yield from right_and_untimed(output)
    for row in records(output, "result"):
        if row["isa"] != "amx" or ":amx" not in row["impl"]:
            yield f"ran as {row['impl']} on {row['isa']}: {row['repro']}"


def rehearsed(unit: str, output: str) -> Iterator[str]:
    yield from right_and_untimed(output)
    for context in records(output, "context"):
        if (context["rehearsal"], context["isa"]) != (True, unit):
            yield f"no rehearsal on {unit}"


def explained(output: str) -> Iterator[str]:
    yield from rehearsed("amx", output)
    if not records(output, "loss") or not records(output, "remedy"):
        yield "no losses or no remedies"


def self_tested(output: str) -> Iterator[str]:
    steps = {row["step"]: row for row in records(output, "selftest_step")}
    verdicts = {step: row["status"] for step, row in steps.items()}
    if verdicts != {"check": "ok", "calibrate": "skipped", "chain": "ok", "predict": "ok"}:
        yield f"the verdicts are {verdicts}"
    on_amx = [row for row in records(output, "selftest_kernel") if row["isa"] == "amx"]
    if not on_amx or any(not 0 < row["compared"] == row["right"] for row in on_amx):
        yield "not every AMX variant was compared with the tile model"
    if any(row["source"] == "measured" for row in records(output)):
        yield "a record is marked measured"
    if "figures of silicon" not in steps.get("calibrate", {}).get("note", ""):
        yield "no word that an emulator's figures are not silicon's"


def falls_back(output: str) -> Iterator[str]:
    yield from right_and_untimed(output)
    for context in records(output, "context"):
        if context["amx"] or context["isa"] != "avx512" or "no AMX" not in context["amx_reason"]:
            yield f"chose {context['isa']}, because: {context['amx_reason']}"
    for row in records(output, "result"):
        if "amx" in row["impl"] or not re.search("avx512|avx10_1_512", row["impl"]):
            yield f"ran on {row['impl']}: {row['repro']}"


def refuses_amx(output: str) -> Iterator[str]:
    if "this CPU has no AMX" not in output or len(output.strip().splitlines()) != 1:
        yield "not one line that says that this CPU has no AMX"
