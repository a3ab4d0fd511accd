"""What every framework is asked to do, and what it answers."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Job:
    model: str  # a Hugging Face folder
    store: str  # a folder for its converted forms
    prompt: list[int]
    steps: int
    threads: int
    cpus: str

    def converted(self, name: str, convert: Callable[[Path], object]) -> Path:
        """A file or folder in the store, made unless an earlier call has finished it."""
        path = Path(self.store, name)
        if not path.exists():
            partial = path.with_name(f"partial-{name}")
            shutil.rmtree(partial, ignore_errors=True)
            convert(partial)
            partial.rename(path)
        return path


@dataclass
class Sample:
    prefill: float  # seconds to the first token
    decode: float  # seconds for each later one
    ids: list[int]


Runner = Callable[[], Sample]


def greedy(job: Job, follow: Callable[[list[int], int], int]) -> Sample:
    """Times `follow`, which takes tokens and the first's position, and gives the next token."""
    start = time.perf_counter()
    ids = [follow(job.prompt, 0)]
    middle = time.perf_counter()
    for step in range(job.steps):
        ids.append(follow(ids[-1:], len(job.prompt) + step))
    return Sample(middle - start, (time.perf_counter() - middle) / job.steps, ids)
