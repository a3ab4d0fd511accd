"""The optional peers on the emulated Xeon. tests/emulated/run installs them, and calls this."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from functools import partial

import judges
from boot import ROOT, Step
from prove import run_boot

OPENVINO = (
    "libopenvino.so*",
    "libopenvino_c.so*",
    "libopenvino_ir_frontend.so*",
    "libopenvino_intel_cpu_plugin.so",
    "libtbbmalloc.so*",
)
THREE_CPUS = "build/tests/three_cpus.so"
# The smallest for which OpenVINO fuses.
FUSED = "--model tiny --sizes hidden=2048,heads=2,kv_heads=2,intermediate=256 --layer task"


def ran(pattern: str, output: str) -> Iterator[str]:
    yield from judges.right_and_untimed(output)
    for row in judges.records(output, "result"):
        if not re.search(pattern, row["impl"]):
            yield f"ran as {row['impl']}: {row['repro']}"


def installed(folder: str, *patterns: str) -> tuple[str, ...]:
    return tuple(str(path) for each in patterns for path in (ROOT / ".deps" / folder).glob(each))


def step(name: str, program: str, flags: str, pattern: str, *files: str) -> Step:
    command = [f"build/{program}", "check", *flags.split(), "-o", "jsonl"]
    variables = (f"LD_PRELOAD={THREE_CPUS}",) if THREE_CPUS in files else ()
    return Step("build", "spr", name, command, partial(ran, pattern), 0, files, variables)


def steps() -> Iterator[Step]:
    openvino = installed("openvino/openvino/libs", *OPENVINO)
    prefill = "--provider openvino --phase prefill --tokens 20 --context 0"
    flags = f"{prefill} {FUSED} --task block --format bf16,a8w8 --threads 3"
    fusions = "QKVProjection:amx.*LLMMLP:amx"
    yield step("OpenVINO's fusions", "amx-mfu", flags, fusions, THREE_CPUS, *openvino)
    flags = f"{prefill} {FUSED} --task mlp --format bf16 --threads 1"
    yield step("OpenVINO on one thread", "amx-mfu", flags, r"^FullyConnected:\S*amx", *openvino)
    flags = f"{prefill} --model tiny --task proj_o --layer op --threads 1"
    flags += f" --format {','.join(judges.FORMATS)}"
    yield step("OpenVINO's formats", "amx-mfu", flags, r"^FullyConnected\w*:\S*amx", *openvino)

    flags = "--model tiny --task proj_o,sdpa --layer kernel --phase prefill --tokens 1,71"
    flags += " --context 5 --format bf16,a8w8 --threads 2"
    libxsmm = installed("libxsmm/portable", "*")
    yield step("libxsmm", "amx-mfu", f"--provider libxsmm {flags}", "amx", *libxsmm)
    yield step("onednn-ukernel", "amx-mfu-ukernel", f"--provider onednn-ukernel {flags}", "amx")


if __name__ == "__main__":
    failed = run_boot([each for each in steps() if re.search("|".join(sys.argv[1:]), each.label)])
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)
