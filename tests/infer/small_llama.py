"""A small Qwen2-like checkpoint and its logits in FP64, with the standard library alone."""

from __future__ import annotations

import json
import math
import random
import struct
from array import array
from operator import mul
from pathlib import Path

HIDDEN, HEADS, KV_HEADS, HEAD, INNER, VOCAB, LAYERS = 64, 4, 2, 16, 96, 75, 2
CONFIG = {
    "model_type": "qwen2",
    "hidden_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "intermediate_size": INNER,
    "vocab_size": VOCAB,
    "num_hidden_layers": LAYERS,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-6,
    "rope_theta": 100.0,
    "tie_word_embeddings": False,
}
Vector = list[float]
Tensors = dict[str, list]


def draw() -> Tensors:
    """Values have 7 bits, so that every dtype holds them exactly."""
    rng = random.Random(1)

    def vector(count: int, step: float, middle: float = 0) -> Vector:
        return [middle + step * rng.randint(-32, 32) for _ in range(count)]

    def matrix(rows: int, columns: int, step: float = 2**-7) -> list[Vector]:
        return [vector(columns, step) for _ in range(rows)]

    tensors: Tensors = {
        "model.embed_tokens.weight": matrix(VOCAB, HIDDEN, 2**-4),
        "model.norm.weight": vector(HIDDEN, 2**-6, 1),
        "lm_head.weight": matrix(VOCAB, HIDDEN),
    }
    for layer in range(LAYERS):
        own: Tensors = {
            "input_layernorm.weight": vector(HIDDEN, 2**-6, 1),
            "post_attention_layernorm.weight": vector(HIDDEN, 2**-6, 1),
            "self_attn.o_proj.weight": matrix(HIDDEN, HEADS * HEAD),
            "mlp.gate_proj.weight": matrix(INNER, HIDDEN),
            "mlp.up_proj.weight": matrix(INNER, HIDDEN),
            "mlp.down_proj.weight": matrix(HIDDEN, INNER),
        }
        for name, heads in (("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS)):
            own[f"self_attn.{name}_proj.weight"] = matrix(heads * HEAD, HIDDEN)
            own[f"self_attn.{name}_proj.bias"] = vector(heads * HEAD, 2**-5)
        tensors.update({f"model.layers.{layer}.{name}": own[name] for name in own})
    return tensors


def encode(values: Vector, dtype: str) -> bytes:
    if dtype == "BF16":
        return array("H", array("f", values).tobytes())[1::2].tobytes()
    return struct.pack(f"<{len(values)}{dict(F16='e', F32='f', F64='d')[dtype]}", *values)


def safetensors(tensors: Tensors, dtype: str = "BF16") -> bytes:
    header, data = {}, b""
    for name, values in tensors.items():
        rows = isinstance(values[0], list)
        stored = encode([x for row in values for x in row] if rows else values, dtype)
        header[name] = {
            "dtype": dtype,
            "shape": [len(values), len(values[0])] if rows else [len(values)],
            "data_offsets": [len(data), len(data) + len(stored)],
        }
        data += stored
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def shards(tensors: Tensors, dtype: str = "BF16") -> dict[str, bytes]:
    where = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(tensors)}
    files = {
        file: safetensors({name: tensors[name] for name in where if where[name] == file}, dtype)
        for file in set(where.values())
    }
    return {**files, "model.safetensors.index.json": json.dumps({"weight_map": where}).encode()}


def write(folder: Path, files: dict[str, bytes], **changes: object) -> Path:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({**CONFIG, **changes}))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def dot(left: Vector, right: Vector) -> float:
    return sum(map(mul, left, right))


def softmax(values: Vector) -> Vector:
    most = max(values)
    weights = [math.exp(value - most) for value in values]
    total = sum(weights)
    return [weight / total for weight in weights]


def heads_of(row: Vector) -> list[Vector]:
    return [row[i : i + HEAD] for i in range(0, len(row), HEAD)]


def rotate(head: Vector, position: int) -> Vector:
    half = HEAD // 2
    angles = [position * 100.0 ** (-i / half) for i in range(half)] * 2
    turned = [-x for x in head[half:]] + head[:half]
    return [x * math.cos(a) + y * math.sin(a) for x, y, a in zip(head, turned, angles)]


def logits(tensors: Tensors, ids: list[int]) -> list[Vector]:
    def norm(name: str, row: Vector) -> Vector:
        rms = math.sqrt(dot(row, row) / HIDDEN + 1e-6)
        return [x / rms * w for x, w in zip(row, tensors[f"{name}.weight"])]

    def linear(name: str, row: Vector, onto: Vector | None = None) -> Vector:
        weights = tensors[f"{name}.weight"]
        start = onto or tensors.get(f"{name}.bias", [0] * len(weights))
        return [first + dot(row, channel) for first, channel in zip(start, weights)]

    rows = [tensors["model.embed_tokens.weight"][token] for token in ids]
    for layer in range(LAYERS):
        at, keys, values = f"model.layers.{layer}.", [], []
        for position, row in enumerate(rows):
            normed = norm(at + "input_layernorm", row)
            q, k, v = (heads_of(linear(f"{at}self_attn.{name}_proj", normed)) for name in "qkv")
            keys.append([rotate(head, position) for head in k])
            values.append(v)
            merged = []
            for index, head in enumerate(q):
                shared, query = index * KV_HEADS // HEADS, rotate(head, position)
                weights = softmax([dot(query, key[shared]) / math.sqrt(HEAD) for key in keys])
                merged += [dot(weights, [v[shared][i] for v in values]) for i in range(HEAD)]
            attended = linear(at + "self_attn.o_proj", merged, row)
            normed = norm(at + "post_attention_layernorm", attended)
            gate, up = (linear(f"{at}mlp.{name}_proj", normed) for name in ("gate", "up"))
            hidden = [g / (1 + math.exp(-g)) * u for g, u in zip(gate, up)]
            rows[position] = linear(at + "mlp.down_proj", hidden, attended)
    return [linear("lm_head", norm("model.norm", row)) for row in rows]
