"""Provides the emulator in .deps/emulator, downloading and building what is missing."""

from __future__ import annotations

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import debian, elf, linux, recipes
from .errors import UsageError
from .host import ROOT
from .store import Store

_CODE = Path(__file__).resolve().parent
_SOURCE_NAME = "bochs_3.0+dfsg.orig.tar.xz"
_SOURCE_SHA256 = "78f6c73d4a6472d5130a87ab9dc306d02c7c71ed8e25b3a8ef642e2a7acd282b"


@dataclass(frozen=True)
class Emulator:
    """The files that a boot needs."""

    bochs: Path
    firmware: Path
    kernel: Path
    relay: Path
    busybox: Path


def _check_source(path: Path) -> None:
    if hashlib.sha256(path.read_bytes()).hexdigest() != _SOURCE_SHA256:
        raise UsageError(f"{path} is not Debian's {_SOURCE_NAME}: its SHA-256 differs")


def _check_busybox(path: Path) -> None:
    with path.open("rb") as file:
        kinds = {segment.kind for segment in elf.segments(file)}
    if not kinds or elf.INTERPRETER in kinds or b"BusyBox v" not in path.read_bytes():
        raise UsageError(f"{path} is not a static BusyBox for x86-64")


# By the name of the option that supplies each: how it is downloaded otherwise, and checked.
INGREDIENTS = {
    "source": (debian.Archive.bochs_source, _check_source),
    "linux": (debian.Archive.vmlinuz, linux.memory_image),
    "busybox": (debian.Archive.busybox, _check_busybox),
}


def _gather(store: Store, supplied: dict[str, Path]) -> None:
    def wanted() -> list[str]:
        return [n for n in INGREDIENTS if n in supplied or not (store.folder / n).exists()]

    for name, path in supplied.items():
        INGREDIENTS[name][1](path)
    if not wanted():
        return
    with store.workshop() as folder:
        archive = None
        for name in wanted():
            download, check = INGREDIENTS[name]
            if name in supplied:
                path = supplied[name]
            else:
                archive = archive or debian.Archive(folder)
                path = download(archive)
                check(path)
            shutil.copyfile(path, folder / name)
            (folder / name).chmod(0o755)
            (folder / name).replace(store.folder / name)


def bochs_changes() -> list[Path]:
    """Return all that makes our Bochs differ from Debian's source."""
    return [*sorted((_CODE / "patches").glob("*.patch")), _CODE / "tracer.cc", _CODE / "tracer.h"]


def provide(supplied: dict[str, Path]) -> Emulator:
    """Return the emulator. Supplied ingredients replace Debian's, for later runs too."""
    store = Store(ROOT / ".deps/emulator")
    _gather(store, supplied)
    source = store.folder / "source"
    options = " ".join(recipes.BOCHS_OPTIONS)
    return Emulator(
        bochs=store.built(recipes.bochs, source, *bochs_changes(), options=options),
        firmware=store.built(recipes.firmware, _CODE / "firmware.S"),
        kernel=store.built(recipes.kernel, store.folder / "linux"),
        relay=store.built(recipes.relay, _CODE / "relay.c"),
        busybox=store.folder / "busybox",
    )
