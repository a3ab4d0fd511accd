"""transformers on PyTorch. A setting is bf16, f32, dynamic-int8 or int4-g64, then `compiled`."""

from __future__ import annotations

from typing import Any

import torch
import transformers

from frameworks.job import Job, Runner, Sample, greedy

VERSION = torch.__version__
GROUP = 64


def _use_int4(linear: Any) -> None:  # noqa: ANN401
    """Gives a layer the kernel that torchao's 4-bit CPU layout calls."""
    groups = linear.weight.float().unflatten(1, (-1, GROUP))
    scales = (groups.abs().amax(-1) / 7).clamp_min(1e-12).bfloat16()
    codes = (groups / scales[..., None]).round().clamp(-8, 7).flatten(1).int() + 8
    packed = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes, 1)
    both = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()

    def forward(x: Any) -> Any:  # noqa: ANN401
        y = torch.ops.aten._weight_int4pack_mm_for_cpu(x[0].contiguous(), packed, GROUP, both)
        return y[None] if linear.bias is None else y[None] + linear.bias

    linear.forward = forward


def load(job: Job, setting: str) -> Runner:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    weights, *options = setting.split()
    dtype = torch.float32 if weights in ("f32", "dynamic-int8") else torch.bfloat16
    model = transformers.AutoModelForCausalLM.from_pretrained(
        job.model, dtype=dtype, attn_implementation="sdpa"
    )
    if weights == "dynamic-int8":
        layers = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        torch.ao.quantization.quantize_dynamic(model, layers, inplace=True)
    elif weights == "int4-g64":
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                _use_int4(module)
    forward = model.forward
    if "compiled" in options:
        forward = torch.compile(forward, options={"freezing": True})

    def run() -> Sample:
        cache = transformers.DynamicCache(config=model.config)

        def follow(ids: list[int], _position: int) -> int:
            out = forward(torch.tensor([ids]), past_key_values=cache, logits_to_keep=1)
            return int(out.logits[0, -1].argmax())

        with torch.inference_mode("compiled" not in options), torch.no_grad():
            return greedy(job, follow)

    return run
