"""Copies host files into the guest under the same paths, with all that they need to run.

Links and folders are kept as they are, so the guest's loader makes the host's choices.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from . import elf
from .initrd import Initrd

_DEFAULT_LOADER = Path("/lib64/ld-linux-x86-64.so.2")
_GUEST_MOUNTS = ("/dev", "/proc", "/sys")


def is_mounted_over(path: Path) -> bool:
    """Tell whether the path is in a file system of which the guest has its own."""
    forms = (Path(os.path.normpath(path.absolute())), Path(os.path.realpath(path)))
    return any(form.is_relative_to(mount) for form in forms for mount in _GUEST_MOUNTS)


class Mirror:
    """Adds host paths to an initrd. The environment is the one that the guest's program gets."""

    def __init__(self, initrd: Initrd, environment: dict[str, str]) -> None:
        """Start with nothing copied."""
        self._initrd = initrd
        self._environment = environment
        self._seen: set[Path] = set()

    def add(self, path: Path) -> None:
        """Add a file with its libraries or interpreter, or a folder with all that it holds."""
        if not path.exists() or is_mounted_over(path):
            return
        real = self.add_bare(path)
        if real in self._seen:
            return
        self._seen.add(real)
        if real.is_dir():
            for child in sorted(real.iterdir()):
                self.add(child)
        elif real.is_file():
            for interpreter in self._script_interpreters(real):
                self.add(interpreter)
            for library in self._libraries(real):
                self.add_bare(library)

    def add_bare(self, path: Path) -> Path:
        """Add an existing file or empty folder and every step to it; return its real path."""
        path = path.absolute()
        here = Path(path.root)
        for name in path.parts[1:]:
            here = here.parent if name == ".." else here / name
            if here.is_symlink():
                self._initrd.add_link(here, here.readlink())
                here = self.add_bare(here.parent / here.readlink())
            elif here.is_dir():
                self._initrd.add_folder(here)
            elif here.is_file():
                self._initrd.add_file(here, here)
        return here

    def _script_interpreters(self, path: Path) -> list[Path]:
        with path.open("rb") as file:
            line = file.readline(256)
        if not line.startswith(b"#!/") and not line.startswith(b"#! /"):
            return []
        interpreter, *words = os.fsdecode(line[2:]).split()
        found = [interpreter]
        if Path(interpreter).name == "env":
            commands = (shutil.which(word, path=self._environment["PATH"]) for word in words)
            found += filter(None, commands)
        return [Path(name) for name in found if Path(name).is_file()]

    def _libraries(self, path: Path) -> list[Path]:
        with path.open("rb") as file:
            segments = {segment.kind: segment for segment in elf.segments(file)}
            if elf.DYNAMIC not in segments:
                return []
            loader = _DEFAULT_LOADER
            if elf.INTERPRETER in segments:
                loader = Path(os.fsdecode(segments[elf.INTERPRETER].read(file).rstrip(b"\0")))
        if not loader.is_file():
            return []
        # ldd's list leaves out a second name for a loaded library, such as libgomp.so.1 when it
        # links to libomp.so. The loader's log has every file that it opened.
        log = subprocess.run(
            [loader, "--list", path],
            env={**self._environment, "LD_DEBUG": "libs", "LD_TRACE_LOADED_OBJECTS": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        names = re.findall(rb"trying file=(.*)", log.stderr)
        names += re.findall(rb"(?m)^\t(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$", log.stdout)
        libraries = (Path(os.fsdecode(name)) for name in names)
        return [loader, *(library for library in libraries if library.is_file())]
