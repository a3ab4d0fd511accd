"""A framework in a process of its own, since each brings its own threading runtime.

It reads a job and then a setting a line, and answers each setting with a sample.
"""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from frameworks.job import Job, Runner, Sample


class Failed(Exception):
    pass


class Worker:
    def __init__(self, module: str, job: Job) -> None:
        self.log = Path(job.store, f"{module}.log")
        command = ["taskset", "--cpu-list", job.cpus, sys.executable, "-m", __name__, module]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env={**os.environ, "OMP_NUM_THREADS": str(job.threads)},
            )
        self.version = json.loads(self._ask(asdict(job)))

    def _ask(self, question: object) -> str:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(question), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise Failed(f"it stopped; see {self.log}")
        return str(answer)

    def sample(self, setting: str) -> Sample:
        return Sample(**json.loads(self._ask(setting)))

    def close(self) -> None:
        self.process.communicate()


def serve(module: str) -> None:
    # The frameworks print too.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    job = Job(**json.loads(input()))
    framework = importlib.import_module(f"frameworks.{module}")
    print(json.dumps(framework.VERSION), file=answers)
    loaded: dict[str, Runner] = {}
    for line in sys.stdin:
        setting = json.loads(line)
        if setting not in loaded:
            # Two settings take turns in the rounds; the search must not hold all that it has tried.
            loaded = {**dict(list(loaded.items())[-1:]), setting: framework.load(job, setting)}
            loaded[setting]()
        print(json.dumps(asdict(loaded[setting]())), file=answers)


if __name__ == "__main__":
    serve(sys.argv[1])
