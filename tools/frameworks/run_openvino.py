"""OpenVINO GenAI's pipeline, on Optimum's export as NNCF compresses it.

A setting is 16-bit, int8, int4-g64 or a8w8, and then any of OPTIONS.
"""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy
import openvino
import openvino_genai

from frameworks.job import Job, Runner, Sample

VERSION = openvino.__version__.split("-")[0]
MODEL = "openvino_model.xml"
OPTIONS = {
    "sdpa": {"ATTENTION_BACKEND": "SDPA"},  # in place of paged attention
    "wide-cache": {"KV_CACHE_PRECISION": "bf16"},  # in place of 8 bits
    "f32": {"INFERENCE_PRECISION_HINT": "f32"},
    "group-64": {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 64},
}


def _export(job: Job, path: Path) -> None:
    from optimum.exporters.openvino import main_export
    from optimum.intel import OVConfig

    main_export(job.model, path, task="text-generation-with-past", ov_config=OVConfig(dtype="fp16"))


def _compress(job: Job, weights: str, path: Path) -> None:
    import nncf

    whole = _folder(job, "16-bit")
    model = openvino.Core().read_model(whole / MODEL)
    if weights == "a8w8":
        ids = numpy.array([job.prompt[:64]])
        inputs = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "position_ids": numpy.arange(ids.size)[None],
            "beam_idx": numpy.zeros(1, numpy.int32),
        }
        # Attention stays in floats, as ours does. Only the speed of this model is of use.
        model = nncf.quantize(
            model,
            nncf.Dataset([{port.any_name: inputs[port.any_name] for port in model.inputs}]),
            subset_size=1,
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.IgnoredScope(
                types=["ScaledDotProductAttention"], patterns=[".*rotary_emb.*"], validate=False
            ),
        )
    elif weights == "int8":
        model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_ASYM)
    else:
        mode = nncf.CompressWeightsMode.INT4_SYM
        model = nncf.compress_weights(model, mode=mode, group_size=64, all_layers=True)
    shutil.copytree(whole, path, ignore=shutil.ignore_patterns("openvino_model.*"))
    openvino.save_model(model, path / MODEL, compress_to_fp16=False)


def _folder(job: Job, weights: str) -> Path:
    if weights == "16-bit":
        return job.converted("openvino-16-bit", lambda path: _export(job, path))
    return job.converted(f"openvino-{weights}", lambda path: _compress(job, weights, path))


def load(job: Job, setting: str) -> Runner:
    weights, *options = setting.split()
    properties: dict[str, object] = {"INFERENCE_NUM_THREADS": job.threads}
    for option in options:
        properties.update(OPTIONS[option])  # type: ignore[call-overload]
    if "sdpa" not in options:
        # A prefix cache would answer a repeated prompt without a prefill.
        scheduler = openvino_genai.SchedulerConfig()
        scheduler.enable_prefix_caching = False
        scheduler.max_num_batched_tokens = len(job.prompt) + job.steps
        properties["scheduler_config"] = scheduler
    pipeline = openvino_genai.LLMPipeline(str(_folder(job, weights)), "CPU", **properties)
    config = openvino_genai.GenerationConfig(max_new_tokens=job.steps + 1, ignore_eos=True)
    prompt = openvino.Tensor(numpy.array([job.prompt]))

    def run() -> Sample:
        out = pipeline.generate(prompt, config)
        times = out.perf_metrics
        return Sample(times.get_ttft().mean / 1e3, times.get_tpot().mean / 1e3, out.tokens[0])

    return run
