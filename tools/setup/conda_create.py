"""Install conda-forge packages into a prefix with py-rattler, where there is no conda client."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def create(prefix: Path, specs: list[str], cache: Path) -> None:
    """Solve the specs for this machine, and install them with their dependencies."""
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=cache / "pkgs", show_progress=False)


def main() -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="folder to install into")
    parser.add_argument("--cache", type=Path, required=True, help="folder for downloads")
    parser.add_argument("specs", nargs="+", help="such as 'onednn 3.13.* omp*'")
    args = parser.parse_args()
    try:
        asyncio.run(create(args.prefix, args.specs, args.cache))
    except Exception as error:  # py-rattler's errors have no base class of their own
        print(f"py-rattler: {error}", file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # Skip the interpreter's shutdown, which can race with py-rattler's native threads.
    os._exit(main())
