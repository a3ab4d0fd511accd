"""Lays Linux out in the guest's memory, for its PVH entry point.

Unpacking the kernel here rather than in the guest saves most of the boot time.
"""

from __future__ import annotations

import ctypes
import io
import lzma
import struct
import zlib
from pathlib import Path

from . import elf
from .errors import UsageError

MIB = 1 << 20
BOOT_RECORD = 0x6000  # ENTRY_POINTER in firmware.S
KERNEL_ADDRESS = 16 * MIB

_TRAILER = struct.Struct("<I")  # The entry point, after the image.
_PVH_NOTE = 18
_START_INFO_MAGIC = 0x336EC578
_LOW_MEMORY_END = 0x9F000


def _unzstd(data: bytes, size: int) -> bytes:
    # The standard library has no zstd before 3.14, but every package manager needs libzstd.
    decompress = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
    decompress.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
    decompress.restype = ctypes.c_size_t
    output = ctypes.create_string_buffer(size)
    return output.raw if decompress(output, size, data, len(data)) == size else b""


def _decompress(vmlinuz: bytes) -> bytes:
    """Return the ELF file in a bzImage: see Linux's Documentation/arch/x86/boot.rst."""
    if vmlinuz[0x202:0x206] != b"HdrS":
        return b""
    offset, length = struct.unpack_from("<II", vmlinuz, 0x248)
    payload = vmlinuz[(vmlinuz[0x1F1] + 1) * 512 + offset :][:length]
    if payload.startswith(b"\x28\xb5\x2f\xfd"):
        return _unzstd(payload[:-4], int.from_bytes(payload[-4:], "little"))
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.LZMADecompressor().decompress(payload)
    return zlib.decompress(payload, wbits=31)


def _pvh_entry(notes: bytes) -> int:
    while notes:
        name_size, size, kind = struct.unpack_from("<III", notes)
        start = 12 + name_size + -name_size % 4
        if notes[12:start] == b"Xen\0" and kind == _PVH_NOTE:
            return int.from_bytes(notes[start : start + 4], "little")
        notes = notes[start + size + -size % 4 :]
    return 0


def memory_image(vmlinuz: Path) -> bytes:
    """Return the kernel as it lies from KERNEL_ADDRESS on, followed by its entry point."""
    try:
        file = io.BytesIO(_decompress(vmlinuz.read_bytes()))
    except (struct.error, lzma.LZMAError, zlib.error):
        file = io.BytesIO()
    segments = elf.segments(file)
    entry = _pvh_entry(b"".join(s.read(file) for s in segments if s.kind == elf.NOTE))
    loaded = [s for s in segments if s.kind == elf.LOAD]
    if not entry or min(s.physical_address for s in loaded) < KERNEL_ADDRESS:
        raise UsageError(f"{vmlinuz} is not an x86-64 vmlinuz (gzip, xz or zstd) with CONFIG_PVH")
    image = bytearray(max(s.physical_address + s.memory_size for s in loaded) - KERNEL_ADDRESS)
    for segment in loaded:
        start = segment.physical_address - KERNEL_ADDRESS
        image[start : start + segment.file_size] = segment.read(file)
    return bytes(image) + _TRAILER.pack(entry)


def initrd_address(image: Path) -> int:
    """Return the first address that is safely clear of the kernel."""
    return KERNEL_ADDRESS + (image.stat().st_size // MIB + 4) * MIB


def boot_record(image: Path, initrd_size: int, memory_size: int, command_line: str) -> bytes:
    """Return what goes at BOOT_RECORD: the entry point, hvm_start_info, and what that points to."""
    with image.open("rb") as file:
        file.seek(-_TRAILER.size, io.SEEK_END)
        (entry,) = _TRAILER.unpack(file.read())
    modules = struct.pack("<QQ16x", initrd_address(image), initrd_size)
    regions = [(0, _LOW_MEMORY_END), (MIB, memory_size - MIB)]
    memory_map = b"".join(struct.pack("<QQI4x", start, size, 1) for start, size in regions)
    head = struct.Struct("<Q II4xI QQ8x QI4x")
    modules_at = BOOT_RECORD + head.size
    map_at = modules_at + len(modules)
    text_at = map_at + len(memory_map)
    version = module_count = 1
    fields = (_START_INFO_MAGIC, version, module_count, modules_at, text_at, map_at, len(regions))
    return head.pack(entry, *fields) + modules + memory_map + command_line.encode() + b"\0"
