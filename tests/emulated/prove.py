"""What is proved on the emulated Xeon. tests/emulated/run makes the builds, and calls this."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import judges
from boot import ROOT, Judge, Outcome, Step, boot

# These test the model or the emulator, which no compiler's choices change: one build runs them.
ONCE = ("amx_model_vs_tiles", "amx_small_signal_stack", "amx_cpu", "amx_threads")
# These run no AMX or AVX-512 kernel.
HOST_ONLY = ("amx_tile_model",)
CHAIN = f"chain --provider {','.join(judges.PROVIDERS)}"


def programs(pattern: str) -> list[str]:
    """Named after their sources, so that a stale or missing binary cannot pass."""
    sources = sorted((ROOT / "tests").glob(pattern))
    return [re.sub(r"^test_", "amx_", source.stem) for source in sources]


def variants(build: str) -> tuple[str, ...]:
    command = [ROOT / build / "amx-mfu", "kernels", "-o", "jsonl"]
    table = judges.records(subprocess.check_output(command, text=True), "kernel")
    return tuple(row["kernel"] for row in table if row["isa"] in ("amx", "avx512"))


def program_step(build: str, cpu: str, name: str) -> Step:
    return Step(build, cpu, name, [f"{build}/tests/{name}"], judges.cmocka)


def command_step(
    build: str, cpu: str, name: str, arguments: str, judge: Judge, status: int = 0
) -> Step:
    command = [f"{build}/amx-mfu", *arguments.split(), "-o", "jsonl"]
    return Step(build, cpu, name, command, judge, status)


def plugins_step(build: str, cpu: str) -> Step:
    """The tutorial's examples, as real tile instructions."""
    libraries = (f"{build}/tiles.so", f"{build}/microkernel.so")
    for source, library in zip(("tiles.c", "microkernel.cpp"), libraries):
        make = [f"{build}/amx-mfu", "plugin", f"examples/{source}", library, "--for", "amx"]
        subprocess.run(make, cwd=ROOT, check=True)
    check = f"check --provider {','.join(libraries)} --format bf16 --m 64 --threads 2"
    return replace(command_step(build, cpu, "plug-ins", check, judges.on_tiles), files=libraries)


def the_command(build: str, quick: bool) -> Iterator[Step]:
    """Every variant through the command, and the assembly of the timing path."""
    step = partial(command_step, build, "spr")
    check = f"check --format {','.join(judges.FORMATS)}" if quick else "check"
    yield step("check", check, partial(judges.every_variant, variants(build)))
    rehearse = f"{CHAIN} --rehearse --task proj_k,block --format bf16,a8w8 --threads 2"
    yield step("rehearsal", rehearse, partial(judges.rehearsed, "amx"))


def the_library(build: str) -> Iterator[Step]:
    """Every operator on every variant, in every format."""
    for name in programs("amx/test_*.c"):
        if name not in ONCE + HOST_ONLY:
            yield program_step(build, "spr", name)


def once(build: str) -> Iterator[Step]:
    for name in (*programs("emulated/selftest_*.c"), *ONCE):
        yield program_step(build, "spr-fp16", name)
    chain = f"{CHAIN} --model tiny --task all --phase all --tokens 32 --context 8 --threads 2"
    yield command_step(build, "spr-fp16", "chain", chain, judges.chain_on_amx)
    explain = "explain --rehearse --task mlp,sdpa --format woi4 --threads 2"
    yield command_step(build, "spr-fp16", "explain", explain, judges.explained)
    yield plugins_step(build, "spr-fp16")
    selftest = "selftest --threads 1 --out /tmp/selftest.jsonl"
    yield command_step(build, "spr-fp16", "selftest", selftest, judges.self_tested)

    step = partial(command_step, build, "avx512")
    small = "--model tiny --task block --layer task --tokens 19 --threads 2"
    yield step("fallback", f"{CHAIN} {small}", judges.falls_back)
    yield step("refusal", f"chain --isa amx {small}", judges.refuses_amx, status=2)
    rehearse = "gemm --rehearse --kernel default --threads 1"
    yield step("rehearsal", rehearse, partial(judges.rehearsed, "avx512"))


def show(outcome: Outcome) -> None:
    verdict = "FAILED" if outcome.faults else "ok"
    lines = [f"{verdict:6} {outcome.seconds:4.0f} s  {outcome.step.label}"]
    if outcome.faults:
        # Records that matter are among the faults, and passing tests are of no interest.
        quiet = re.compile(r"\{|\[ +(RUN|OK) +\]|$")
        said = [line for line in outcome.output.splitlines() if not quiet.match(line)]
        lines += [f"    {line}" for line in (*said[-40:], *outcome.faults[:20])]
    print("\n".join(lines), flush=True)


def run_boot(steps: list[Step]) -> list[str]:
    failed = []
    for outcome in boot(steps):
        show(outcome)
        failed += [outcome.step.label] if outcome.faults else []
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the steps whose label matches this pattern")
    parser.add_argument("--quick", action="store_true", help="only the first build's command")
    parser.add_argument("builds", nargs="+", help="folders, from the top of the checkout")
    options = parser.parse_args()

    with_command = options.builds[:1] if options.quick else options.builds
    steps = [step for build in with_command for step in the_command(build, options.quick)]
    steps += [step for build in options.builds for step in the_library(build)]
    boots: dict[tuple[str, str], list[Step]] = {}
    for step in (*steps, *once(options.builds[0])):
        if re.search(options.only, step.label):
            boots.setdefault((step.build, step.cpu), []).append(step)
    if not boots:
        parser.error(f"no step matches {options.only}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = [label for labels in pool.map(run_boot, boots.values()) for label in labels]
    count = sum(map(len, boots.values()))
    print(f"{count - len(failed)} of {count} steps passed, in {len(boots)} boots")
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
