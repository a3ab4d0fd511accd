"""The command line of tools/targets."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from speed.page import page
from speed.runs import RunFailed, measure


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/targets",
        description="Measure this machine against the speed targets, and print them as Markdown. "
        "It takes about 20 minutes on AVX2. Run nothing else meanwhile.",
    )
    parser.add_argument("records", type=Path, help="a new file, for the results as JSON Lines")
    parser.add_argument("--threads", default="1,2", help="a list of thread counts (default: 1,2)")
    parser.add_argument("--isa", default="auto", help="as for tools/run")
    parser.add_argument("--model", default="llama-3.2-1b", help="as for tools/run")
    parser.add_argument("--saved", action="store_true", help="measure nothing: read the file")
    return parser.parse_args(arguments)


def fail(status: int, cause: object) -> int:
    print(f"targets: {cause}", file=sys.stderr)
    return status


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    try:
        if not options.saved:
            with options.records.open("x", encoding="utf-8", buffering=1) as out:
                flags = ["--isa", options.isa, "--model", options.model]
                for record in measure(options.threads, flags):
                    print(json.dumps(record, separators=(",", ":")), file=out)
        lines = options.records.read_text(encoding="utf-8-sig").splitlines()
        print(page([json.loads(line) for line in lines if line.strip()]))
    except RunFailed as error:
        return fail(1, error)
    except OSError as error:
        return fail(2, f"{options.records}: {error.strerror}")
    except (LookupError, StopIteration, TypeError, ValueError) as error:
        return fail(2, f"{options.records} is not a whole run of tools/targets: {error}")
    return 0
