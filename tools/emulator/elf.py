"""Reads the little that we need of x86-64 ELF files."""

from __future__ import annotations

import struct
from typing import BinaryIO, NamedTuple

LOAD, DYNAMIC, INTERPRETER, NOTE = 1, 2, 3, 4

_HEADER = struct.Struct("<5s13xH12xQ16xH6x")
_SEGMENT = struct.Struct("<I4xQ8xQQQ8x")
_X86_64 = 62


class Segment(NamedTuple):
    """A program header."""

    kind: int
    offset: int
    physical_address: int
    file_size: int
    memory_size: int

    def read(self, file: BinaryIO) -> bytes:
        """Return the segment's bytes."""
        file.seek(self.offset)
        return file.read(self.file_size)


def segments(file: BinaryIO) -> list[Segment]:
    """Return the program headers, or none if this is not a whole x86-64 ELF file."""
    try:
        magic, machine, table, count = _HEADER.unpack(file.read(_HEADER.size))
        if magic != b"\x7fELF\x02" or machine != _X86_64:
            return []
        file.seek(table)
        return [Segment(*_SEGMENT.unpack(file.read(_SEGMENT.size))) for _ in range(count)]
    except struct.error:
        return []
