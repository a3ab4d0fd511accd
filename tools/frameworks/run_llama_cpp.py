"""llama.cpp, through its C interface. A setting is a GGUF type, and flash or no-flash."""

from __future__ import annotations

import ctypes
import subprocess
import sys
from pathlib import Path

import llama_cpp as llama
import numpy

from frameworks.job import Job, Runner, Sample, greedy

VERSION = f"of llama-cpp-python {llama.__version__}"
CONVERT = Path(llama.__file__).parents[1] / "vendor/llama.cpp/convert_hf_to_gguf.py"


def _convert(job: Job, kind: str, path: Path) -> None:
    if kind in ("BF16", "F16"):
        flags = ["--outtype", kind.lower(), "--outfile", str(path)]
        subprocess.run([sys.executable, CONVERT, job.model, *flags], check=True)
        return
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
    params.pure = True  # the head too, which would otherwise keep more bits than ours
    if llama.llama_model_quantize(bytes(_gguf(job, "BF16")), bytes(path), ctypes.byref(params)):
        raise RuntimeError(f"llama.cpp could not quantise to {kind}")


def _gguf(job: Job, kind: str) -> Path:
    return job.converted(f"{kind}.gguf", lambda path: _convert(job, kind, path))


def load(job: Job, setting: str) -> Runner:
    kind, attention = setting.split()
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(
        bytes(_gguf(job, kind)), llama.llama_model_default_params()
    )
    params = llama.llama_context_default_params()
    params.n_ctx = len(job.prompt) + job.steps
    params.n_batch = len(job.prompt)
    params.n_threads = params.n_threads_batch = job.threads
    params.flash_attn_type = int(attention == "flash")
    context = model and llama.llama_init_from_model(model, params)
    if not context:
        raise RuntimeError("llama.cpp could not load the model")
    vocab = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def follow(ids: list[int], _position: int) -> int:
        tokens = (llama.llama_token * len(ids))(*ids)
        if llama.llama_decode(context, llama.llama_batch_get_one(tokens, len(ids))):
            raise RuntimeError("llama_decode failed")
        logits = llama.llama_get_logits_ith(context, -1)
        return int(numpy.ctypeslib.as_array(logits, (vocab,)).argmax())

    def run() -> Sample:
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        return greedy(job, follow)

    return run
