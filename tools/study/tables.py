"""The tables of docs/results/chain.md."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import product
from statistics import fmean, geometric_mean, median

from speed.page import line
from speed.runs import Record

from study.runs import CORES, FORMATS, LAYERS, SQUARES, TASKS, TOKENS

Table = Iterator[list[str]]

_TARGETS = {"kernel": 1.15, "task": 2.0}
_CROSS_CHECK = 0.05
_CAUSES = {
    "L1, L2": ("l1", "l2"),
    "L3, other cores": ("l3",),
    "Memory": ("memory", "tlb"),
    "Vector, scalar": ("vector", "front_end"),
    "Regions, barriers": ("threads",),
    "Tile stores, rest": ("store", "forwarding", "dependence", "configure"),
}


class Results:
    def __init__(self, records: list[Record]) -> None:
        contexts = (record for record in records if record["type"] == "context")
        self.context = next(record for record in contexts if record["run"] == "chain")
        self.rows = [record for record in records if record["type"] == "result"]

    def cases(self, provider: str, cores: int, layer: str, **more: object) -> list[Record]:
        """One for each task and format, always in the same order."""
        wanted = {"run": "chain", "tokens": 512, **more}
        wanted.update(provider=provider, threads=cores, layer=layer)
        found = {
            (row["task"], row["format"]): row
            for row in self.rows
            if all(row.get(name) == value for name, value in wanted.items())
        }
        return [found[case] for case in product(TASKS, FORMATS)]


def mean(rows: list[Record]) -> float:
    return geometric_mean(row["mfu"] for row in rows)


def percent(share: float) -> str:
    return f"{100 * share:.0f}" if share >= 0.0995 else f"{100 * share:.1f}"


def chain(shares: list[float]) -> str:
    return " → ".join(map(percent, shares))


def team(cores: int) -> str:
    return f"{cores} core{'s' * (cores > 1)}"


def by_tokens(results: Results) -> Table:
    yield ["MFU in %, kernel → op → task", *(f"{tokens:,} tokens" for tokens in TOKENS)]
    for provider, cores in product(("onednn", "native"), CORES):
        yield [f"`{provider}`, {team(cores)}"] + [
            chain([mean(results.cases(provider, cores, at, tokens=tokens)) for at in LAYERS])
            for tokens in TOKENS
        ]


def by_case(results: Results) -> Table:
    columns = list(product(CORES, ("onednn", "native")))
    yield ["Task", "Format", *(f"`{provider}`, {team(cores)}" for cores, provider in columns)]
    found = [[results.cases(provider, cores, at) for at in LAYERS] for cores, provider in columns]
    for index, (task, name) in enumerate(product(TASKS, FORMATS)):
        if task != "sdpa" or name == "bf16":
            chains = [chain([rows[index]["mfu"] for rows in column]) for column in found]
            yield [f"`{task}`", "all" if task == "sdpa" else f"`{name}`", *chains]


def causes(results: Results) -> Table:
    yield ["`onednn`, % of the time", "Useful", "Masked, uneven", *_CAUSES]
    for cores in CORES:
        steps = {layer: results.cases("onednn", cores, layer) for layer in LAYERS}
        hot = results.cases("onednn", cores, "op", run="hot")
        for name, rows in [*steps.items(), ("op, hot weights", hot)]:
            useful, busy = (fmean(row[field] for row in rows) for field in ("mfu", "busy"))
            waits = [
                sum(row.get(f"stall_{stall}", 0) for row in rows for stall in stalls) / len(rows)
                for stalls in _CAUSES.values()
            ]
            shares = (useful, busy - useful, *waits)
            yield [f"{team(cores)}, {name}", *(f"{100 * share:.0f}" for share in shares)]


def speed_up(ours: list[Record], theirs: list[Record], target: float = 0) -> str:
    ratio = mean(ours) / mean(theirs)
    return f"{ratio:.2f}×{' **missed**' * (ratio < target)}"


def ratios(results: Results) -> Table:
    yield ["`native` over `onednn`", "Target", *map(team, CORES)]

    def row(title: str, layer: str, tasks: tuple[str, ...] = TASKS, **more: object) -> list[str]:
        target = 0 if tasks != TASKS or "run" in more else _TARGETS.get(layer, 0)
        cells = [title, f"≥ {target:g}×" if target else ""]
        for cores in CORES:
            if more.get("run") == "regions" and cores == 1:
                cells.append("")
                continue
            ours, theirs = (
                [x for x in results.cases(provider, cores, layer, **more) if x["task"] in tasks]
                for provider in ("native", "onednn")
            )
            cells.append(speed_up(ours, theirs, target))
        return cells

    for layer in LAYERS:
        yield row(f"**{layer}**", layer)
        yield row(f"{layer}, without `sdpa`", layer, TASKS[:-1])
    for layer, tokens in product(_TARGETS, (TOKENS[0], TOKENS[-1])):
        yield row(f"{layer}, {tokens:,} tokens", layer, tokens=tokens)
    yield row("kernel, if TILELOADDT1 is as quick as TILELOADD", "kernel", run="streams")
    for layer in _TARGETS:
        yield row(f"{layer}, if a region costs 3.5 µs", layer, run="regions")
    yield ["task, over `onednn-fused`", ""] + [
        speed_up(
            results.cases("native", cores, "task"),
            results.cases("onednn-fused", cores, "task", run="fused"),
        )
        for cores in CORES
    ]


def distinct(row: Record) -> bool:
    """False for a case that is the same call as BF16's."""
    same = row["task"] == "sdpa" or (row["layer"] == "kernel" and row["format"] != "a8w8")
    return not same or row["format"] == "bf16"


def case_name(row: Record) -> str:
    return f"`{row['task']}` {row['format']} {row['layer']}"


def wins(results: Results) -> Table:
    yield ["Where oneDNN is ahead", "Cores", "Tokens", "Its MFU", "Ours"]
    peers = [("onednn", "chain", *case) for case in product(LAYERS, TOKENS)]
    for cores, (peer, run, layer, tokens) in product(
        CORES, [*peers, ("onednn-fused", "fused", "task", 512)]
    ):
        for ours, theirs in zip(
            results.cases("native", cores, layer, tokens=tokens),
            results.cases(peer, cores, layer, tokens=tokens, run=run),
        ):
            if distinct(ours) and theirs["mfu"] > ours["mfu"]:
                shares = (f"{100 * row['mfu']:.1f}" for row in (theirs, ours))
                name = case_name(ours) + ", fused" * (run == "fused")
                yield [name, str(cores), f"{tokens:,}", *shares]


def cross_check(results: Results) -> Table:
    yield ["Time as machine code, over that from source", "Within 5%", "Median", "The furthest"]
    for cores in CORES:
        gaps = [
            (code["seconds"] / source["seconds"] - 1, case_name(code))
            for layer in LAYERS
            for code, source in zip(
                results.cases("native", cores, layer),
                results.cases("native", cores, layer, run="source"),
            )
            if distinct(code)
        ]
        gaps.sort(key=lambda gap: -abs(gap[0]))
        yield [
            team(cores),
            f"{sum(abs(gap) <= _CROSS_CHECK for gap, _ in gaps)} of {len(gaps)}",
            f"{median(gap for gap, _ in gaps):+.1%}",
            ", ".join(f"{name} {gap:+.1%}" for gap, name in gaps[:3]),
        ]


def squares(results: Results) -> Table:
    found = {row["m"]: row["mfu"] for row in results.rows if row["run"] == "square"}
    yield ["n", *(f"{n:,}" for n in SQUARES)]
    yield ["Predicted, %", *(percent(found[n]) for n in SQUARES)]
    yield ["Measured, %", "about 60", *["45–49"] * (len(SQUARES) - 1)]


def origin(results: Results) -> Table:
    about = results.context
    yield ["Machine", "Clock", "Code", "Peer", "The model's median error"]
    yield [
        f"{about['cpu']}",
        f"{about['clock_ghz']} GHz, assumed",
        f"amx-mfu {about['commit']}, {about['compiler']}",
        next(peer for peer in about["peers"].split(", ") if peer.startswith("onednn")),
        f"{about['validation_error']:.1%} on {about['validation_rows']} one-core GEMMs",
    ]


TABLES: list[Callable[[Results], Table]] = [
    by_tokens,
    by_case,
    causes,
    ratios,
    wins,
    cross_check,
    squares,
    origin,
]


def fill_in(page: str, results: Results) -> str:
    """Return the page with each table anew, below the comment that names it."""
    for make in TABLES:
        head, *body = make(results)
        rows = [line(*head), "|---" * len(head) + "|", *(line(*cells) for cells in body)]
        mark = f"<!-- table: {make.__name__} -->\n"
        before, after = page.split(mark)
        page = "".join([before, mark, "\n".join(rows), "\n", re.sub(r"\A(\|.*\n)*", "", after)])
    return page
