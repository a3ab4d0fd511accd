"""The `framework` records as rows of a table."""

from __future__ import annotations

from speed.runs import Record

from frameworks.settings import OURS

HEAD = ("Bits", "Phase", "Framework", "Setting", "Tokens/s", "Our speed-up", "Same tokens")


def cells(row: Record) -> list[str]:
    own = ["{bits}", "{phase}", "{framework}", "{setting}", "{tokens_per_second:.0f}"]
    versus = ["{speed_up:.2f}× ({speed_up_low:.2f}–{speed_up_high:.2f})", "{same_tokens}"]
    return [cell.format(**row) for cell in own + (["", ""] if row["framework"] == OURS else versus)]
