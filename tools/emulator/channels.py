"""Decodes the frames that relay.c sends."""

from __future__ import annotations

import struct
from collections.abc import Iterator

STATUS, STDOUT, STDERR, FILES = range(4)

_GREETING = b"amx-mfu guest\n"
_HEADER = struct.Struct("<BH")


def frames(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield (channel, data) from Bochs's standard output, after its own banner."""
    pending = b""
    greeted = False
    for chunk in chunks:
        pending += chunk
        if not greeted and _GREETING in pending:
            greeted = True
            pending = pending.partition(_GREETING)[2]
        while greeted and len(pending) >= _HEADER.size:
            channel, size = _HEADER.unpack_from(pending)
            end = _HEADER.size + size
            if len(pending) < end:
                break
            yield channel, pending[_HEADER.size : end]
            pending = pending[end:]
