"""The settings that are tried, for each framework and number of bits in a weight."""

from __future__ import annotations

OURS = "amx-mfu"
# The module that runs each of the others.
MODULES = {"OpenVINO": "run_openvino", "PyTorch": "run_pytorch", "llama.cpp": "run_llama_cpp"}


def _openvino(*weights: str) -> list[str]:
    changes = ["", " sdpa", " sdpa wide-cache", " sdpa f32"]
    if weights[0] != "16-bit":
        changes += [change + " group-64" for change in changes]
    return [name + change for name in weights for change in changes]


def _llama_cpp(*weights: str) -> list[str]:
    return [name + change for name in weights for change in (" flash", " no-flash")]


SETTINGS = {
    16: {
        OURS: ["bf16"],
        "OpenVINO": _openvino("16-bit"),
        "PyTorch": ["bf16", "f32"],
        "llama.cpp": _llama_cpp("BF16", "F16"),
    },
    8: {
        OURS: ["a8w8", "woi8"],
        "OpenVINO": [*_openvino("int8"), "a8w8 sdpa", "a8w8 sdpa wide-cache", "a8w8 sdpa f32"],
        "PyTorch": ["dynamic-int8"],
        "llama.cpp": _llama_cpp("Q8_0"),
    },
    4: {
        OURS: ["woi4-g64", "a8w4-g32"],
        "OpenVINO": _openvino("int4-g64"),
        "PyTorch": ["int4-g64"],
        "llama.cpp": _llama_cpp("Q4_0"),
    },
}
