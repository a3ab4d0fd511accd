"""Copy a shared library so that it no longer needs glibc 2.38.

usage: older_glibc.py LIBRARY COPY

conda-forge's libxsmm asks for that version only because its compiler redirected two functions to
their C23 forms, which also read "0b" numbers. The copy calls the older forms.
"""

from __future__ import annotations

import struct
import sys
from pathlib import Path

PREFIX = b"__isoc23_"
NEW, OLD = b"GLIBC_2.38", b"GLIBC_2.2.5"
SYMBOLS, NEEDED_VERSIONS = 11, 0x6FFFFFFE  # section types
SYMBOL_BYTES = 24


def string(image: bytearray, at: int) -> bytes:
    return bytes(image[at : image.index(0, at)])


def drop_prefixes(image: bytearray, symbols: range, names: int) -> None:
    for at in symbols:
        (name,) = struct.unpack_from("<I", image, at)
        if string(image, names + name).startswith(PREFIX):
            struct.pack_into("<I", image, at, name + len(PREFIX))


def lower_version(image: bytearray, library: int, libraries: int, names: int) -> None:
    for _ in range(libraries):
        count, _, first, next_library = struct.unpack_from("<HIII", image, library + 2)
        at, entries = library + first, {}
        for _ in range(count):
            name, step = struct.unpack_from("<II", image, at + 8)
            entries[string(image, names + name)] = at
            at += step
        if NEW in entries:
            new, old = entries[NEW], entries[OLD]
            for field in (0, 8):  # the name's hash, and the name
                image[new + field : new + field + 4] = image[old + field : old + field + 4]
        library += next_library


def main(library: str, copy: str) -> None:
    image = bytearray(Path(library).read_bytes())
    table, size, count = struct.unpack_from("<Q10xHH", image, 40)
    sections = [struct.unpack_from("<4xI16xQQII", image, table + i * size) for i in range(count)]
    for kind, start, length, link, info in sections:
        if kind == SYMBOLS:
            drop_prefixes(image, range(start, start + length, SYMBOL_BYTES), sections[link][1])
        elif kind == NEEDED_VERSIONS:
            lower_version(image, start, info, sections[link][1])
    Path(copy).write_bytes(image)


if __name__ == "__main__":
    main(*sys.argv[1:])
