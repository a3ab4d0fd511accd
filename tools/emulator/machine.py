"""Boots Bochs, and passes on what the guest sends."""

from __future__ import annotations

import ctypes
import io
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import channels, linux
from .errors import EmulatorError, TimeLimitError, UsageError, report
from .initrd import Initrd
from .job import KERNEL_ARGUMENTS
from .provision import Emulator

CPUS = {
    "spr": "model=sapphire_rapids",
    "spr-fp16": "model=sapphire_rapids, add_features=amx_fp16",
    "avx512": 'model=sapphire_rapids, exclude_features="amx,amx_int8,amx_bf16"',
}
MIN_MEMORY_MB, MAX_MEMORY_MB = 256, 2048  # The most is Bochs's own limit.

_INSTRUCTIONS_PER_SECOND = 200_000_000
_KERNEL_OPTIONS = (
    "console=ttyS0,115200 quiet",
    "panic=-1 reboot=t",  # A kernel panic becomes a triple fault, which ends Bochs.
    "clearcpuid=fsrm",  # Bochs's MSRs turn ERMS off, and Linux's memmove hangs on FSRM alone.
    "no5lvl nokaslr",
    "rootfstype=ramfs",  # tmpfs would stop at half the memory.
    f"tsc_early_khz={_INSTRUCTIONS_PER_SECOND // 1000}",  # CPUID claims 2.2 GHz.
    # The rest only saves time.
    "mitigations=off init_on_alloc=0 cryptomgr.notests lsm=capability audit=0 acpi=off",
    "initcall_blacklist=trace_eval_init,tracer_init_tracefs,ftrace_check_for_weak_functions,"
    "jent_mod_init,load_system_certificate_list",
)

_BOCHSRC = """\
display_library: nogui
cpu: {cpu}, ips={ips}, reset_on_triple_fault=0
memory: guest={memory_mb}, host={memory_mb}
clock: sync=none
romimage: file=firmware
vgaromimage: file=empty
optramimage1: file=record, address={record_at:#x}
optramimage2: file=kernel, address={kernel_at:#x}
optramimage3: file=initrd, address={initrd_at:#x}
port_e9_hack: enabled=1
com1: enabled=1, mode=file, dev=console
speaker: enabled=0
log: /dev/null
error: action=ignore
panic: action=fatal
"""

_PR_SET_PDEATHSIG = 1
_LOG_LINES = 25


@dataclass(frozen=True)
class Machine:
    """The emulated computer, and how long it may run."""

    cpu: str
    memory_mb: int
    timeout: float
    trace: Path | None = None  # Turns the tracer on, which then has our standard input.


def _prepare(folder: Path, machine: Machine, emulator: Emulator, initrd: Initrd) -> None:
    initrd_at = linux.initrd_address(emulator.kernel)
    # Linux holds the archive and its unpacked copy at once.
    needed_mb = (initrd_at + 2 * initrd.content_size()) // linux.MIB + 128
    if needed_mb > machine.memory_mb:
        raise UsageError(f"the guest's files need --memory {needed_mb} (at most {MAX_MEMORY_MB})")
    with (folder / "initrd").open("wb") as archive:
        initrd.write(archive)
        size = archive.tell()
    command_line = " ".join((*_KERNEL_OPTIONS, KERNEL_ARGUMENTS))
    record = linux.boot_record(emulator.kernel, size, machine.memory_mb * linux.MIB, command_line)
    (folder / "record").write_bytes(record)
    # Links keep odd characters in paths away from Bochs's parser.
    (folder / "firmware").symlink_to(emulator.firmware)
    (folder / "kernel").symlink_to(emulator.kernel)
    # Bochs insists on a video ROM. Nothing runs it.
    (folder / "empty").write_bytes(bytes(512))
    (folder / "console").touch()
    (folder / "bochsrc").write_text(
        _BOCHSRC.format(
            cpu=CPUS[machine.cpu],
            ips=_INSTRUCTIONS_PER_SECOND,
            memory_mb=machine.memory_mb,
            record_at=linux.BOOT_RECORD,
            kernel_at=linux.KERNEL_ADDRESS,
            initrd_at=initrd_at,
        )
    )


def _set_signals() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Bochs logs its speed on this signal, and deadlocks if that interrupts another message.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])


def _read_until(descriptor: int, timeout: float) -> Iterator[bytes]:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        if select.select([descriptor], [], [], min(left, 60))[0]:
            if not (chunk := os.read(descriptor, 1 << 16)):
                return
            yield chunk
    raise TimeLimitError(f"timed out after {timeout:g} s; see --timeout")


def _relay(descriptor: int, timeout: float) -> tuple[int, bytes] | None:
    files = io.BytesIO()
    sinks = {
        channels.STDOUT: sys.stdout.buffer,
        channels.STDERR: sys.stderr.buffer,
        channels.FILES: files,
    }
    for channel, data in channels.frames(_read_until(descriptor, timeout)):
        if channel == channels.STATUS:
            return data[0], files.getvalue()
        sinks[channel].write(data)
        sinks[channel].flush()
    return None


def _tail(log: Path) -> list[str]:
    return log.read_text(errors="replace").splitlines()[-_LOG_LINES:]


def run(machine: Machine, emulator: Emulator, initrd: Initrd) -> tuple[int, bytes]:
    """Stream the guest's output; return its exit status and the archive of its output files."""
    with tempfile.TemporaryDirectory(prefix="emulate-") as name:
        folder = Path(name)
        _prepare(folder, machine, emulator, initrd)
        with (folder / "messages").open("wb") as messages:
            bochs = subprocess.Popen(
                [emulator.bochs, "-q", "-f", "bochsrc"],
                cwd=folder,
                env={**os.environ, "AMX_MFU_TRACE": str(machine.trace or "")},
                stdin=None if machine.trace else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=messages,
                start_new_session=True,  # Bochs takes Ctrl-C for a fault of its own.
                preexec_fn=_set_signals,
            )
        with bochs:
            try:
                assert bochs.stdout is not None
                result = _relay(bochs.stdout.fileno(), machine.timeout)
            finally:
                bochs.kill()
        if result is None:
            logs = _tail(folder / "console") + _tail(folder / "messages")
            raise EmulatorError("\n".join(["the guest stopped without an exit status:", *logs]))
        if b"Out of memory" in (folder / "console").read_bytes():
            report("the guest ran out of memory; see --memory")
        return result
