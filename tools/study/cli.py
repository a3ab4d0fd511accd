"""The command line of tools/predict-chain."""

from __future__ import annotations

import argparse
import json
import sys

from speed.runs import RunFailed

from study.runs import ROOT, predict
from study.tables import Results, fill_in

RECORDS = ROOT / "docs/results/chain.jsonl"
PAGE = ROOT / "docs/results/chain.md"


def saved() -> Results:
    lines = RECORDS.read_text(encoding="utf-8-sig").splitlines()
    return Results([json.loads(line) for line in lines if line.strip()])


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tools/predict-chain",
        description="Predict the study's chain from machine code, on any CPU, and rewrite "
        "docs/results/chain.jsonl and the tables of chain.md. It takes about half an hour. Traces "
        "are kept, so an interrupted run loses little.",
    )
    parser.add_argument("--saved", action="store_true", help="predict nothing: read the records")
    options = parser.parse_args(arguments)
    try:
        if not options.saved:
            lines = [json.dumps(record, separators=(",", ":")) + "\n" for record in predict()]
            RECORDS.write_text("".join(lines), encoding="utf-8")
        PAGE.write_text(fill_in(PAGE.read_text(encoding="utf-8"), saved()), encoding="utf-8")
    except KeyboardInterrupt:
        return 130
    except (RunFailed, OSError) as error:
        print(f"predict-chain: {error}", file=sys.stderr)
        return 1
    except (LookupError, StopIteration, TypeError, ValueError) as error:
        print(f"predict-chain: {RECORDS} or its page is not whole: {error!r}", file=sys.stderr)
        return 2
    return 0
