"""The guest's file system: a tree in memory, written as a cpio archive."""

from __future__ import annotations

import stat
from pathlib import Path
from typing import BinaryIO


class Initrd:
    """Entries by absolute path. Add a folder before what it holds; the first entry wins."""

    def __init__(self) -> None:
        """Start with an empty root."""
        self._entries: dict[Path, tuple[int, bytes | Path]] = {}

    def add_folder(self, path: Path) -> None:
        """Add an empty folder."""
        self._entries.setdefault(path, (stat.S_IFDIR | 0o755, b""))

    def add_link(self, path: Path, target: Path) -> None:
        """Add a symbolic link."""
        self._entries.setdefault(path, (stat.S_IFLNK | 0o777, bytes(target)))

    def add_file(self, path: Path, content: bytes | Path) -> None:
        """Add the given bytes, or a copy of a host file with its permissions."""
        mode = content.stat().st_mode if isinstance(content, Path) else stat.S_IFREG | 0o644
        self._entries.setdefault(path, (mode, content))

    def content_size(self) -> int:
        """Return the bytes in all files, without reading them."""
        contents = (content for _, content in self._entries.values())
        return sum(c.stat().st_size if isinstance(c, Path) else len(c) for c in contents)

    def write(self, archive: BinaryIO) -> None:
        """Write the archive in the "newc" format, which is the one Linux unpacks."""
        for path, (mode, content) in self._entries.items():
            data = content.read_bytes() if isinstance(content, Path) else content
            _write_entry(archive, bytes(path), mode, data)
        _write_entry(archive, b"TRAILER!!!", 0, b"")


def _write_entry(archive: BinaryIO, name: bytes, mode: int, data: bytes) -> None:
    links = 1  # So inode numbers, owners, times and devices can all be zero.
    fields = (0, mode, 0, 0, links, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + name + b"\0"
    for part in (header, data):
        archive.write(part)
        archive.write(bytes(-len(part) % 4))
