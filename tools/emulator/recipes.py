"""How each part of the emulator is made. A recipe works in an empty folder, and returns a file."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from . import linux
from .errors import EmulatorError, report
from .host import run, set_up

BOCHS_OPTIONS = (
    "--with-nogui",
    "--enable-x86-64",
    "--enable-avx",
    "--enable-evex",
    "--enable-amx",
    "--enable-all-optimizations",
    # The user's compiler and flags are meant for amx-mfu.
    *("CC=gcc", "CXX=g++", "CFLAGS=-O2", "CXXFLAGS=-O2", "CPPFLAGS=", "LDFLAGS=-s"),
)

_PACKAGES = {
    "gcc": "gcc",
    "g++": "g++",
    "make": "make",
    "objcopy": "binutils",
    "patch": "patch",
    "xz": "xz-utils",
}


def _ensure_tools() -> None:
    missing = " ".join(package for tool, package in _PACKAGES.items() if not shutil.which(tool))
    if missing and not set_up(f"apt_install {missing}"):
        raise EmulatorError(f"install these to build the emulator: {missing}")


def apply_patch(patch: Path, source: Path) -> None:
    """Apply a patch, or fail if any line of its context differs or it is applied already."""
    run("patch", "--strip=1", "--fuzz=0", "--forward", "--batch", "--input", patch, folder=source)


def bochs(folder: Path, tarball: Path, *changes: Path) -> Path:
    """Build Bochs with our changes: patches, and files for its folder cpu."""
    _ensure_tools()
    report("building Bochs, which takes a minute or two")
    run("tar", "--no-same-owner", "--strip-components=1", "-xf", tarball, folder=folder)
    for change in changes:
        if change.suffix == ".patch":
            apply_patch(change, folder)
        else:
            shutil.copy(change, folder / "cpu")
    run("./configure", *BOCHS_OPTIONS, folder=folder)
    run("make", f"-j{len(os.sched_getaffinity(0))}", "bochs", folder=folder)
    return folder / "bochs"


def firmware(folder: Path, source: Path) -> Path:
    """Assemble the boot ROM."""
    _ensure_tools()
    run("gcc", "-c", source, "-o", "rom.o", folder=folder)
    run("objcopy", "-O", "binary", "-j", ".text", "rom.o", "rom", folder=folder)
    return folder / "rom"


def relay(folder: Path, source: Path) -> Path:
    """Compile the guest's first process."""
    _ensure_tools()
    run("gcc", "-O2", source, "-o", "relay", folder=folder)
    return folder / "relay"


def kernel(folder: Path, vmlinuz: Path) -> Path:
    """Unpack Linux."""
    (folder / "kernel").write_bytes(linux.memory_image(vmlinuz))
    return folder / "kernel"
