"""Unpack Debian 13's packages into a folder, without root.

usage: debian_unpack.py FOLDER PACKAGE...
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from emulator.debian import Archive
from emulator.errors import EmulatorError, UsageError


def main(folder: str, *packages: str) -> None:
    try:
        with tempfile.TemporaryDirectory() as downloads:
            archive = Archive(Path(downloads))
            for package in packages:
                archive.extract(package, Path(folder))
    except UsageError:
        sys.exit("apt has no Debian mirror here: set ONEDNN_ROOT to your own build (docs/peers.md)")
    except EmulatorError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
