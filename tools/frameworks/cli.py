"""Times one model in amx-mfu, OpenVINO, PyTorch and llama.cpp, at equal weight precision.

Each framework first tries its settings. The best for prefill and the best for decode then meet in
interleaved rounds, on the same CPUs and the same prompt.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import median

from speed.page import line
from speed.runs import Record

from frameworks.job import Job, Sample
from frameworks.ours import ROOT, SMALL_MODEL, infer, model_folder, token_ids
from frameworks.page import HEAD, cells
from frameworks.settings import MODULES, OURS, SETTINGS
from frameworks.worker import Failed, Worker

PHASES = ("prefill", "decode")


class Contest:
    def __init__(self, job: Job, cpu: str) -> None:
        self.job = job
        self.workers: dict[str, Worker] = {}
        self.versions: dict[str, str] = {}
        self.tried = Path(job.store, f"tried-{digest(cpu, len(job.prompt), job.threads)}.json")

    def sample(self, name: str, setting: str) -> Sample:
        job = self.job
        if name != OURS:
            if name not in self.workers:
                self.workers[name] = Worker(MODULES[name], job)
                self.versions[name] = self.workers[name].version
            return self.workers[name].sample(setting)
        with tempfile.NamedTemporaryFile("w") as prompt:
            print(*job.prompt, file=prompt, flush=True)
            context, prefill, decode = infer(
                *("--model", job.model, "--format", setting, "--prompt", prompt.name),
                *("--generate", job.steps, "--threads", job.threads, "--cpus", job.cpus),
                *("--speed-only", "--time", 0.01),
            )
        self.versions[name] = context["version"]
        ids = [int(word) for word in decode["generated"].split()]
        return Sample(prefill["seconds"], decode["seconds"], ids)

    def best_settings(self, name: str, settings: list[str]) -> list[str]:
        """For each phase. What was tried is kept, since the search takes most of the time."""
        if len(settings) == 1 or name == OURS:
            return settings
        tried = json.loads(self.tried.read_text()) if self.tried.exists() else {}
        times = tried.setdefault(name, {})
        for setting in settings:
            if setting not in times:
                print(f"trying {name} {setting}", file=sys.stderr)
                try:
                    samples = [asdict(self.sample(name, setting)) for _ in range(2)]
                except Failed as error:
                    print(f"left out {name} {setting}: {error}", file=sys.stderr)
                    self.workers.pop(name, None)
                    continue
                times[setting] = {phase: min(s[phase] for s in samples) for phase in PHASES}
                self.tried.write_text(json.dumps(tried))
        ran = [setting for setting in settings if setting in times]
        if not ran:
            raise Failed(f"{name} ran with none of its settings")
        return list({min((times[s][phase], s) for s in ran)[1]: None for phase in PHASES})

    def run(self, bits: int, settings: dict[str, list[str]], rounds: int) -> Iterator[Record]:
        entrants = [
            (name, s) for name in settings for s in self.best_settings(name, settings[name])
        ]
        samples: dict[tuple[str, str], list[Sample]] = {entrant: [] for entrant in entrants}
        for turn in range(rounds):
            print(f"{bits} bits: round {turn + 1} of {rounds}", file=sys.stderr)
            for entrant in entrants[:: -1 if turn % 2 else 1]:
                samples[entrant].append(self.sample(*entrant))
        for phase in PHASES:
            times = {key: [getattr(s, phase) for s in found] for key, found in samples.items()}
            best = {
                name: min((median(times[e]), e) for e in entrants if e[0] == name)[1]
                for name in settings
            }
            for name, entrant in best.items():
                ratios = [peer / own for peer, own in zip(times[entrant], times[best[OURS]])]
                ids = [samples[e][0].ids for e in (entrant, best[OURS])]
                tokens = len(self.job.prompt) if phase == "prefill" else 1
                yield {
                    "type": "framework",
                    "framework": name,
                    "version": self.versions[name],
                    "bits": bits,
                    "phase": phase,
                    "setting": entrant[1],
                    "tokens_per_second": tokens / median(times[entrant]),
                    "speed_up": median(ratios),
                    "speed_up_low": min(ratios),
                    "speed_up_high": max(ratios),
                    "same_tokens": len(os.path.commonprefix(ids)),  # noqa: RUF071
                }

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()


def digest(*what: object) -> str:
    return hashlib.sha256(repr(what).encode()).hexdigest()[:12]


def make_job(args: argparse.Namespace, cpus: str) -> Job:
    folder = model_folder(args.model)
    stamps = sorted((str(f.resolve()), f.stat().st_mtime_ns) for f in folder.glob("*.*"))
    store = ROOT / ".deps/converted" / digest(stamps)
    store.mkdir(parents=True, exist_ok=True)
    prompt = token_ids(folder, "prompt", args.tokens)
    return Job(str(folder), str(store), prompt, args.generate, args.threads, cpus)


def table(rows: list[Record]) -> str:
    return "\n".join([line(*HEAD), "|---" * len(HEAD) + "|", *(line(*cells(row)) for row in rows)])


def positive(word: str) -> int:
    if int(word) < 1:
        raise ValueError(word)
    return int(word)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tools/compare-frameworks",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--model", default=SMALL_MODEL, help="a folder, or a Hub name")
    add("--tokens", type=positive, default=512, help="of the prompt")
    add("--generate", type=positive, default=32, help="steps of decode")
    add("--threads", type=positive, default=1, help="for every framework")
    add("--cpus", help="as amx-mfu takes them")
    add("--bits", type=int, nargs="+", choices=SETTINGS, default=list(SETTINGS), help="of a weight")
    add("--frameworks", nargs="+", choices=MODULES, default=list(MODULES), help="beside ours")
    add("--rounds", type=positive, default=5, help="in which each runs once")
    add("--compile", action="store_true", help="try torch.compile too, which takes minutes")
    add("--search", action="store_true", help="try the settings again, though they have been")
    add("-o", choices=("md", "jsonl"), default="md", help="the form of standard output")
    return parser.parse_args()


def compare(args: argparse.Namespace) -> list[Record]:
    placement = ["--threads", args.threads, *(["--cpus", args.cpus] if args.cpus else [])]
    context = infer("--model", "tiny", "--tokens", 1, "--time", 0.001, *placement)[0]
    contest = Contest(make_job(args, context["cpus"]), context["cpu"])
    if args.search:
        contest.tried.unlink(missing_ok=True)
    records = [context]
    try:
        for bits in args.bits:
            settings = {name: list(SETTINGS[bits][name]) for name in (OURS, *args.frameworks)}
            if args.compile and "PyTorch" in settings:
                settings["PyTorch"].append(settings["PyTorch"][0] + " compiled")
            records += contest.run(bits, settings, args.rounds)
    finally:
        contest.close()
    return records


def main() -> int:
    args = parse()
    try:
        records = compare(args)
    except (Failed, OSError, ValueError) as error:
        print(f"tools/compare-frameworks: {error}", file=sys.stderr)
        return 1
    print("\n".join(map(json.dumps, records)) if args.o == "jsonl" else table(records[1:]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
