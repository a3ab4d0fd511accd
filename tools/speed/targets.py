"""The speed targets, as functions of one thread count's results."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from speed.runs import Record

FORMATS = ("bf16", "a8w8", "woi4", "womxfp4")
PREFILL = ("projections", "mlp")
CASE = ("run", "task", "format", "tokens", "layer")


@dataclass
class Figure:
    what: str
    value: float
    least: float | None = None  # a figure with no bound is there for scale
    most: float | None = None
    percent: bool = False

    def met(self) -> bool:
        return (self.least is None or self.value >= self.least) and (
            self.most is None or self.value <= self.most
        )


class Results:
    def __init__(self, records: list[Record]) -> None:
        self.rows = [row for row in records if row["type"] == "result" and row["status"] == "ok"]

    def find(self, **wanted: Any) -> list[Record]:  # noqa: ANN401
        """The rows with these values; a tuple is a choice. Ours, unless `label` says otherwise."""
        wanted = {"label": "native", **wanted}
        choices = {key: v if isinstance(v, tuple) else (v,) for key, v in wanted.items()}
        found = [row for row in self.rows if all(row[key] in v for key, v in choices.items())]
        if not found:
            raise LookupError(f"no result with {wanted}")
        return found

    def beside(self, row: Record, **but: Any) -> list[Record]:  # noqa: ANN401
        return self.find(**{**{key: row[key] for key in CASE}, **but})

    def speed_ups(self, rows: list[Record], *peers: str) -> list[float]:
        """Of each row over the quickest of the peers."""
        return [
            min(peer["seconds"] for peer in self.beside(row, label=peers)) / row["seconds"]
            for row in rows
        ]


def mean_of(rows: list[Record], key: str) -> float:
    return geometric_mean(row[key] for row in rows)


def matmuls(results: Results) -> list[Figure]:
    kernels = results.find(run=PREFILL, format="bf16", layer="kernel")
    peers = results.find(run=PREFILL, format="bf16", layer="kernel", label="onednn")
    bf16 = results.speed_ups(results.find(run=PREFILL, format="bf16", layer="op"), "onednn")
    a8w8 = results.speed_ups(results.find(run=PREFILL, format="a8w8", layer="op"), "onednn")
    figures = [
        Figure("`bf16` kernel: MFU", mean_of(kernels, "mfu"), 0.90, percent=True),
        Figure("`bf16` kernel: oneDNN's MFU", mean_of(peers, "mfu"), percent=True),
        Figure("`bf16` op: speed-up", geometric_mean(bf16), 1.07),
        Figure("`bf16` op: least speed-up", min(bf16), 1.00),
        Figure("`a8w8` op: speed-up", geometric_mean(a8w8), 1.00),
    ]
    for name in FORMATS:
        kept = [
            row["mfu"] / results.beside(row, layer="kernel")[0]["mfu"]
            for row in results.find(run=PREFILL, format=name, layer="task")
        ]
        figures.append(Figure(f"`{name}`: task MFU ÷ kernel MFU", geometric_mean(kept), 0.93))
        figures.append(Figure(f"`{name}`: the least of them", min(kept), 0.93))
    return figures


def block(results: Results) -> list[Figure]:
    figures = []
    for name in FORMATS:
        rows = results.find(run="block", format=name)
        speed_up = results.speed_ups(rows, "onednn", "onednn-fused")[0]
        figures.append(Figure(f"`{name}`: MFU", rows[0]["mfu"], 0.85, percent=True))
        figures.append(Figure(f"`{name}`: speed-up", speed_up, 1.03 if name == "a8w8" else 1.10))
    return figures


def attention(results: Results) -> list[Figure]:
    rows = results.find(run="sdpa")
    return [
        Figure("MFU", rows[0]["mfu"], 0.70, percent=True),
        Figure("Speed-up over `onednn`", results.speed_ups(rows, "onednn")[0], 1.8),
        Figure("Speed-up over `onednn-fused`", results.speed_ups(rows, "onednn-fused")[0], 1.2),
    ]


def decode(results: Results) -> list[Figure]:
    figures = []
    for name in FORMATS:
        four_bits = name in ("woi4", "womxfp4")
        ops = results.find(run="decode", format=name)
        share = mean_of(ops, "bandwidth_util")
        speed_up = geometric_mean(results.speed_ups(ops, "onednn"))
        whole = results.find(run="block decode", format=name)[0]["bandwidth_util"]
        figures += [
            Figure(f"`{name}` op: bandwidth", share, 0.70 if four_bits else 0.85, percent=True),
            Figure(f"`{name}` op: speed-up", speed_up, 4 if four_bits else None),
            Figure(f"`{name}` block: bandwidth", whole, None if four_bits else 0.80, percent=True),
        ]
    return figures


def few_tokens(results: Results) -> list[Figure]:
    rows = results.find(run="few tokens")
    # A fall is beyond noise when the two intervals do not meet.
    growths = [
        results.beside(row, tokens=2 * row["tokens"])[0]["seconds_high"] / row["seconds_low"]
        for row in rows
        if row["tokens"] < max(other["tokens"] for other in rows)
    ]
    return [
        Figure("Least speed-up", min(results.speed_ups(rows, "onednn", "onednn-fused")), 1.00),
        Figure("Least growth in time as tokens double, within the intervals", min(growths), 1.00),
    ]


def itself(results: Results) -> list[Figure]:
    ratios = results.speed_ups(results.find(run="itself"), "native#2")
    return [
        Figure("Difference", abs(geometric_mean(ratios) - 1), most=0.03, percent=True),
        Figure("Largest difference", max(abs(r - 1) for r in ratios), most=0.03, percent=True),
    ]


# A title, the runs that it rests on, and its figures.
SECTIONS = (
    ("Projections and MLP, 512 tokens", PREFILL, matmuls),
    ("`block`, 512 tokens, task layer", ("block",), block),
    ("`sdpa`, 2,048 tokens, task layer", ("sdpa",), attention),
    ("Decode", ("decode", "block decode"), decode),
    ("`block`, 2 to 128 tokens, task layer", ("few tokens",), few_tokens),
    ("`native` against itself", ("itself",), itself),
)
