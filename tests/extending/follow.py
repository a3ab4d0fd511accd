#!/usr/bin/env python3
"""Follows docs/extending.md in a copy of the tree. It takes a whole build."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# What each section adds: a field of the results, and its value.
ADDED = {
    "A kernel variant": ("kernel", "amx-columns"),
    "A weight format": ("format", "woe5m2"),
    "A provider": ("provider", "loops"),
}


def copy_tree(tree: Path) -> None:
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(None, names.split("\0")):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, tree / name)
    if (ROOT / ".deps").exists() and not (tree / ".deps").exists():
        (tree / ".deps").symlink_to((ROOT / ".deps").resolve())


def shell(line: str, tree: Path) -> str:
    print(line, flush=True)
    done = subprocess.run(
        line, shell=True, cwd=tree, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{done.stdout}It ended with status {done.returncode}")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/extending", help="of the copy")
    tree = parser.parse_args().folder
    copy_tree(tree)
    page = (tree / "docs/extending.md").read_text()
    steps = [
        (title, line)
        for title, block in re.findall(r"^## ([^\n]*)\n.*?```sh\n(.*?)```", page, re.S | re.M)
        for line in block.splitlines()
    ]
    runs = [(title, line) for title, line in steps if line.startswith("tools/run")]
    if {title for title, _ in runs} != set(ADDED):
        sys.exit("The page has other sections than this script expects")
    # Every edit comes first, so that one build serves them all.
    for _, line in (step for step in steps if step not in runs):
        shell(line, tree)
    for title, line in runs:
        field, value = ADDED[title]
        rows = [json.loads(text) for text in shell(f"{line} -o jsonl", tree).splitlines()]
        found = [r["status"] for r in rows if r["type"] == "result" and r[field] == value]
        if set(found) - {"unsupported"} != {"ok"}:
            sys.exit(f"The results of {value} are {found}")
        print(f"    {found.count('ok')} results of {value} are ok")


if __name__ == "__main__":
    main()
