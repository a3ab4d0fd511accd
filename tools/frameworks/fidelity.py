"""How closely `amx-mfu infer` follows transformers in FP32, for the tests and tools/bench/infer."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import numpy
import torch
import transformers

from frameworks.ours import SMALL_MODEL, infer, model_folder, token_ids, write_ids


def compare(folder: Path, prompt: list[int], steps: int, *flags: object) -> dict[str, float]:
    """Over the positions of the prompt, and those of the tokens that `infer` generates."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "logits.npy")
        rows = infer(
            *("--model", folder, "--prompt", write_ids(Path(scratch, "ids.txt"), prompt)),
            *("--generate", steps, "--logits", path, "--time", 0.001, *flags),
        )
        ours = torch.from_numpy(numpy.load(path))
    ids = torch.tensor(prompt + [int(word) for word in rows[-1]["generated"].split()[:steps]])
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.inference_mode():
        theirs = model(ids[None]).logits[0]
    count = len(prompt)
    surprise = torch.nn.functional.cross_entropy(theirs[: count - 1], ids[1:count])
    return {
        "top1_agreement": float((ours.argmax(1) == theirs.argmax(1))[:count].float().mean()),
        "perplexity": rows[1]["perplexity"],
        "their_perplexity": float(surprise.exp()),
        "worst_row_error": float(((ours - theirs).norm(dim=1) / theirs.norm(dim=1)).max()),
    }


def main(out: Path) -> None:
    """Compares the real model, and leaves a link to it and its token ids in the folder."""
    real = model_folder(SMALL_MODEL)
    out.mkdir(exist_ok=True)
    (out / "model").unlink(missing_ok=True)
    (out / "model").symlink_to(real)
    for name in ("prompt", "calibration"):
        write_ids(out / f"{name}.txt", token_ids(real, name))
    print(json.dumps(compare(real, token_ids(real, "prompt"), 0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
