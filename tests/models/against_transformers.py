"""Builds each model type with transformers, without weights, and compares `amx-mfu tasks` with it.

tools/reference-python tests/models/against_transformers.py AMX_MFU [TYPE | CONFIG.json]...
"""

import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/models"))
import defaults

# Sizes that are no type's defaults, so that a key which is not read shows.
SIZES = {
    "hidden_size n_embd d_model dim": 768,
    "num_hidden_layers n_layer n_layers num_layers": 8,
    "num_attention_heads n_head n_heads num_heads attention_heads": 6,
    "num_key_value_heads": 2,
    "intermediate_size ffn_dim hidden_dim": 1120,
    "num_experts num_local_experts n_routed_experts moe_num_experts": 24,
    "num_experts_per_tok num_experts_per_token moe_k moe_topk": 3,
    "moe_intermediate_size": 208,
    "sliding_window": 100,
    "attention_bias": True,
}
# What some types need besides, or in place of those.
OWN = json.loads((Path(__file__).parent / "own_keys.json").read_text())
# Matrices that are no GEMM of a layer, or that the reader says it leaves out.
LEFT_OUT = re.compile(
    r"pooler|shared_expert_gate|indexer|per_layer|altup|laurel|cross_attn|embed|project_(in|out)"
    r"|rg_lru|^head\.|pos_(key|query)_proj"
)


def ours(program, file):
    command = [program, "tasks", "--model", file, "-o", "jsonl"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(done.stderr.strip())
    found = [json.loads(line) | {"model": ""} for line in done.stdout.splitlines()]
    (model,) = (record for record in found if record["type"] == "model")
    return model, {record["task"]: record for record in found if record["type"] == "task"}


def our_facts(model, tasks):
    weights = 0
    for name, task in tasks.items():
        sizes = re.findall(r"\d+x(\d+)x(\d+)", task["gemms"])
        times = task["layers"] * (name != "block" and name != "lm_head")
        times *= (model["active_experts"] or 1) if name == "mlp" else 1
        weights += times * sum(int(n) * int(k) for n, k in sizes)
    windowed = [task["layers"] for task in tasks.values() if "window" in task["summary"]]
    facts = {key: model[key] for key in ("layers", "hidden", "heads", "vocab")}
    facts |= {"weights": weights, "windowed": sum(windowed), "head_dim": model["head_dim"]}
    if "proj_o" in tasks and model["kind"] != "mla":
        facts |= {f"{name} bias": "bias" in tasks[name]["summary"] for name in ("proj_v", "proj_o")}
    return facts


def first(source, names):
    return next(filter(None, (getattr(source, name, None) for name in names.split())), None)


def weights_per_token(network, config):
    """The weights that a token is multiplied by, in all layers."""
    routing = getattr(config, "ffn_config", config)
    count = first(routing, "num_experts num_local_experts n_routed_experts moe_num_experts")
    active = first(
        routing, "num_experts_per_tok num_experts_per_token top_k_experts moe_top_k moe_topk"
    )
    total = 0
    for name, module in network.named_modules():
        if isinstance(module, (torch.nn.Embedding, torch.nn.Conv1d, torch.nn.Conv2d)):
            continue
        for own, weight in module.named_parameters(prefix=name, recurse=False):
            if (
                weight.dim() < 2
                or LEFT_OUT.search(own)
                or re.search(r"bias|A_log|norm\.weight", own)
            ):
                continue
            routed = re.search(r"\.experts\.", own)
            total += weight.numel() * active // count if routed else weight.numel()
    # ALBERT's layers share one set.
    return total * (config.num_hidden_layers if config.model_type == "albert" else 1)


def attention_facts(network):
    """From the first layer with attention, for whichever of these it has a plain name."""
    facts = {}
    ends = {
        "proj_v bias": r"v_proj|qkv_proj|query_key_value|c_attn|Wqkv|value(_proj)?|v_lin|v",
        "proj_o bias": r"o_proj|out_proj|c_proj|dense|Wo|out_lin|o",
    }
    for name, module in network.named_modules():
        if "linear_attn" in name or "Lightning" in type(module).__name__:
            continue
        if re.search("Attention$", type(module).__name__):
            size = first(module, "qk_head_dim head_dim head_size attention_head_size")
            facts |= {"head_dim": size} if size and "head_dim" not in facts else {}
            for fact, end in ends.items():
                for part, layer in module.named_modules():
                    if re.fullmatch(rf"(.*\.)?({end})", part):
                        facts.setdefault(fact, layer.bias is not None)
    return facts


def build(config):
    module = importlib.import_module(type(config).__module__.replace("configuration", "modeling"))
    name = type(config).__name__.replace("Config", "Model")
    names = [name, name.replace("TextModel", "ThinkerTextModel"), name.replace("Text", "")]
    with torch.device("meta"):
        return first(module, " ".join(names))(config)


def their_facts(config):
    network = build(config)
    facts = attention_facts(network) | {
        "weights": weights_per_token(network, config),
        "layers": config.num_hidden_layers,
        "hidden": config.hidden_size,
        "vocab": None if hasattr(config, "patch_size") else config.vocab_size,
    }
    if "head_dim" in facts:
        facts["heads"] = config.num_attention_heads
    kinds = getattr(config, "layer_types", None)
    if kinds and getattr(config, "sliding_window", None):
        facts["windowed"] = kinds.count("sliding_attention")
    return facts


def differences(program, file, config):
    mine, theirs = our_facts(*ours(program, file)), their_facts(config)
    return [
        f"{key} is {mine[key]}, not {value}"
        for key, value in theirs.items()
        if mine.get(key, value) != value
    ]


def check_type(program, name, file):
    kind = transformers.CONFIG_MAPPING[name]
    known = kind.__dataclass_fields__
    keys = {key: size for names, size in SIZES.items() for key in names.split() if key in known}
    keys |= OWN.get(name, {})
    # As a person would write it, with every other key left to its default.
    file.write_text(json.dumps({"text_config": {"model_type": name, **keys}}))
    config, written = kind(**keys), ours(program, file)
    faults = differences(program, file, config)
    config.to_json_file(file)
    if ours(program, file) != written:
        faults.append("it differs once transformers has saved it")
    return faults


def main(program, *names):
    transformers.logging.set_verbosity_error()
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names or defaults.model_types():
            try:
                if name.endswith(".json"):
                    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
                    config = config.get_text_config()
                    found = differences(program, name, config)
                else:
                    found = check_type(program, name, Path(folder) / "config.json")
            except Exception as error:  # one type must not hide the others
                found = [repr(error)[:300]]
            faults += [f"{name}: {fault}" for fault in found]
    if defaults.as_text() != (defaults.HERE / "defaults.json").read_text():
        faults.append("defaults.json is out of date: run tools/models/defaults.py")
    print("\n".join(faults) or f"{len(names or defaults.model_types())} models agree")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
