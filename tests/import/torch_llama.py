"""Runs a small Llama in PyTorch under ONEDNN_VERBOSE, and prints PyTorch's own count of its FLOPs.

tools/reference-python tests/import/torch_llama.py FOLDER    # which gets the config.json
"""

from __future__ import annotations

import json
import sys

import torch
from torch.utils.flop_counter import FlopCounterMode
from torch.utils.mkldnn import MkldnnLinear
from transformers import LlamaConfig, LlamaForCausalLM

TOKENS = 48


class OneDnnLinear(torch.nn.Module):
    def __init__(self, plain: torch.nn.Linear) -> None:
        super().__init__()
        self.inner = MkldnnLinear(plain, torch.float32)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.inner(rows)


def main() -> None:
    torch.set_num_threads(1)
    config = LlamaConfig(
        hidden_size=256,
        intermediate_size=704,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=1000,
    )
    config.save_pretrained(sys.argv[1])
    model = LlamaForCausalLM(config).eval()
    ids = torch.arange(TOKENS)[None]
    with FlopCounterMode(display=False) as counter:
        model(ids)
    linear = counter.get_flop_counts()["Global"][torch.ops.aten.mm]

    # PyTorch gives BF16 to oneDNN by itself, where the CPU suits. FP32 goes to MKL unless told.
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        model = model.bfloat16()
    else:
        for parent in list(model.modules()):
            for name, child in parent.named_children():
                if isinstance(child, torch.nn.Linear):
                    setattr(parent, name, OneDnnLinear(child))
    with torch.no_grad(), torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        model(ids)
    print(json.dumps({"tokens": TOKENS, "flops": linear}), file=sys.stderr)


if __name__ == "__main__":
    main()
