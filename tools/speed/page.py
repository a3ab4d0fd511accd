"""The targets as a Markdown page."""

from __future__ import annotations

import shlex

from speed.runs import RUNS, Record
from speed.targets import SECTIONS, Figure, Results


def amount(figure: Figure, value: float, decimals: int) -> str:
    return f"{100 * value:.{decimals}f}%" if figure.percent else f"{value:.2f}×"


def target_cell(figure: Figure) -> str:
    if figure.least is not None:
        return f"≥ {amount(figure, figure.least, 0)}"
    return f"≤ {amount(figure, figure.most, 0)}" if figure.most is not None else ""


def value_cell(figure: Figure) -> str:
    return amount(figure, figure.value, 1) + ("" if figure.met() else " **missed**")


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def describe(context: Record) -> str:
    """The machine, the build and the day."""
    design = f" ({context['core_design']})" if context["core_design"] else ""
    return (
        f"{context['cpu']}{design}, {context['cores']} cores"
        f"{', in a virtual machine' if context['virtual_machine'] else ''}; "
        f"amx-mfu {context['commit']}, {context['compiler']}; "
        f"{context['peers'].split(',')[0]}; {context['date'][:10]}"
    )


def head(records: list[Record], results: list[Record]) -> list[str]:
    context = next(record for record in records if record["type"] == "context")
    costs = {record["run"]: record for record in records if record["type"] == "cost"}
    return [
        f"# Measured on {context['isa']}",
        "",
        f"`tools/targets` wrote this page; [README.md](README.md) says how to read it. "
        f"{describe(context)}; {results[0]['model']}. Of {len(results)} results, "
        f"{sum(bool(row['contended']) for row in results)} were contended and "
        f"{sum(bool(row['noisy']) for row in results)} noisy.",
        "",
        f"Once built, `tools/run` starts in {costs['start']['seconds']:.1f} s (target: 2 s). "
        f"The main job takes {costs['default']['seconds']:.0f} s and "
        f"{costs['default']['bytes'] / 2**30:.1f} GiB (120 s and 3 GiB).",
    ]


def page(records: list[Record]) -> str:
    results = [record for record in records if record["type"] == "result"]
    teams = sorted({row["threads"] for row in results})
    by_team = [Results([row for row in results if row["threads"] == team]) for team in teams]
    lines = head(records, results)
    for title, runs, figures_of in SECTIONS:
        lines += ["", f"## {title}", ""]
        lines.append(line("", "Target", *(f"{team} thread{'s' * (team > 1)}" for team in teams)))
        lines.append("|---" * (2 + len(teams)) + "|")
        for figures in zip(*map(figures_of, by_team)):
            lines.append(line(figures[0].what, target_cell(figures[0]), *map(value_cell, figures)))
        threads = ["--threads", ",".join(map(str, teams))]
        commands = [shlex.join(["tools/run", *RUNS[run].split(), *threads]) for run in runs]
        lines += ["", "```sh", *commands, "```"]
    return "\n".join(lines)
