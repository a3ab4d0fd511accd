"""Running `amx-mfu infer`, and getting it a model and tokens."""

from __future__ import annotations

import json
import os
import subprocess
from itertools import cycle, islice
from pathlib import Path

import huggingface_hub
import tokenizers
from speed.runs import Record

from frameworks.worker import Failed

ROOT = Path(__file__).resolve().parents[2]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def infer(*flags: object) -> list[Record]:
    program = os.environ.get("AMX_MFU", ROOT / "build/amx-mfu")
    command = [str(word) for word in (program, "infer", *flags, "-o", "jsonl")]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise Failed(f"{' '.join(command)} failed")
    return [json.loads(record) for record in done.stdout.splitlines()]


def model_folder(name: str) -> Path:
    """A folder as it is, or the download of a model on the Hugging Face Hub."""
    if Path(name).is_dir():
        return Path(name)
    files = ["*.json", "model*.safetensors", "merges.txt", "tokenizer.model"]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))


def token_ids(folder: Path, text: str, count: int = 512) -> list[int]:
    """Of one of the texts in tools/infer/text, cut or repeated to the count."""
    if not (folder / "tokenizer.json").exists():
        raise Failed(f"{folder} has no tokenizer.json")
    words = (ROOT / f"tools/infer/text/{text}.txt").read_text()
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(words).ids
    return list(islice(cycle(ids), count))


def write_ids(path: Path, ids: list[int]) -> Path:
    path.write_text(" ".join(map(str, ids)) + "\n")
    return path
