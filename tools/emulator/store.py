"""A folder of built files, safe against interruption and concurrent runs."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import report


class Store:
    """Files appear only by renaming, so one that exists is whole."""

    def __init__(self, folder: Path) -> None:
        """Use the folder, which is made if need be."""
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def workshop(self) -> Iterator[Path]:
        """Wait until no other run is building, and lend an empty folder."""
        with (self.folder / "lock").open("w") as lock:
            # Some cluster file systems have no locks.
            with suppress(OSError):
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    report("waiting for another run that is building the emulator")
                    fcntl.flock(lock, fcntl.LOCK_EX)
            for abandoned in self.folder.glob("work-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            folder = tempfile.mkdtemp(prefix="work-", dir=self.folder)
            try:
                yield Path(folder)
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def built(self, recipe: Callable[..., Path], *inputs: Path, options: str = "") -> Path:
        """Return what the recipe makes of the inputs, running it only if they have changed."""
        digest = hashlib.sha256(options.encode())
        for path in inputs:
            digest.update(path.read_bytes())
        target = self.folder / f"{recipe.__name__}-{digest.hexdigest()[:16]}"
        if not target.exists():
            with self.workshop() as folder:
                if not target.exists():
                    made = recipe(folder, *inputs)
                    for stale in self.folder.glob(f"{recipe.__name__}-*"):
                        stale.unlink()
                    made.replace(target)
        return target
