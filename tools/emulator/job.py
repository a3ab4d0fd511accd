"""What the guest runs, and the file system that it needs for that."""

from __future__ import annotations

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .initrd import Initrd
from .mirror import Mirror
from .provision import Emulator

_HOME = Path("/.emulator")
_BIN = _HOME / "bin"
KERNEL_ARGUMENTS = f"rdinit={_HOME}/relay -- {_BIN}/sh {_HOME}/job"

# Descriptors 1 to 3 go to the host. This shell's own messages stay on the console, and processes
# that the program left behind are ended so that the pipes close.
_SCRIPT = """\
exec 4>&2 2>/dev/console
PATH={home}/bin
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
mkdir /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
(exec </dev/null 2>&4 3>&- 4>&-; cd {folder} && export {environment} && exec {command})
status=$?
kill -KILL -1
cd {home}/fetch && tar -chf - . >&3
exit $status
"""


@dataclass(frozen=True)
class Job:
    """A command, to be run in a copy of the current folder."""

    command: list[str]
    environment: dict[str, str]
    inputs: list[Path]
    outputs: list[Path]


def _environment(job: Job) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    merged = {"PATH": os.environ.get("PATH", os.defpath), **inherited, **job.environment}
    return {**merged, "PATH": f"{merged['PATH']}:{_BIN}", "AMX_MFU_EMULATED": "1"}


def file_system(job: Job, emulator: Emulator) -> Initrd:
    """Return the guest's files. Output n is linked from fetch/n, for fetch.py."""
    environment = _environment(job)
    initrd = Initrd()
    for folder in (_HOME, _BIN, _HOME / "fetch", "/dev", "/proc", "/sys"):
        initrd.add_folder(Path(folder))
    initrd.add_file(_HOME / "relay", emulator.relay)
    initrd.add_file(_BIN / "busybox", emulator.busybox)
    for applet in subprocess.check_output([emulator.busybox, "--list"], text=True).split():
        initrd.add_link(_BIN / applet, Path("busybox"))

    mirror = Mirror(initrd, environment)
    # The relay is here again for its libraries, and /bin/sh for system().
    for path in (Path("/etc/ld.so.cache"), Path("/bin/sh"), emulator.relay, *job.inputs):
        mirror.add(path)
    for path in (Path.cwd(), Path("/tmp"), *job.outputs, *(path.parent for path in job.outputs)):
        if path.is_dir():
            mirror.add_bare(path)
    for number, output in enumerate(job.outputs):
        initrd.add_link(_HOME / "fetch" / str(number), output.absolute())

    script = _SCRIPT.format(
        home=_HOME,
        folder=shlex.quote(str(Path.cwd())),
        environment=shlex.join(f"{name}={value}" for name, value in environment.items()),
        command=shlex.join(job.command),
    )
    initrd.add_file(_HOME / "job", os.fsencode(script))
    return initrd
