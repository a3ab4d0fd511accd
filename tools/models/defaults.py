"""Writes defaults.json: the defaults that transformers gives each model type in families.c.

    tools/reference-python tools/models/defaults.py > tools/models/defaults.json

Only the keys that the reader's source names are kept.
"""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import transformers  # type: ignore[import-not-found,unused-ignore]

HERE = Path(__file__).parent


def model_types() -> list[str]:
    rows = (HERE / "families.c").read_text().split("Those that bring their own code")[0]
    return re.findall(r'\.type = "([^"]+)"', rows)


def keys_read() -> set[str]:
    source = "".join((HERE / name).read_text() for name in ("families.c", "layers.c", "mixers.c"))
    return {word for quoted in re.findall(r'"([a-z0-9_ ]+)"', source) for word in quoted.split()}


def rope_defaults(config: type) -> dict[str, Any]:
    rope = getattr(config(), "rope_parameters", None) or {}
    rope = rope.get("full_attention", rope)
    return {key: rope[key] for key in ("rope_theta", "partial_rotary_factor") if key in rope}


def defaults_of(model_type: str, wanted: set[str]) -> dict[str, Any]:
    config = transformers.CONFIG_MAPPING[model_type]
    found = {
        field.name: None if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(config)
    }
    for alias, key in config.attribute_map.items():
        found.setdefault(alias, found.setdefault(key, None))
    found |= rope_defaults(config)
    return {key: found[key] for key in sorted(wanted & set(found))}


def as_text() -> str:
    wanted = keys_read()
    lines = [f'"{name}": {json.dumps(defaults_of(name, wanted))}' for name in model_types()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    print(as_text(), end="")
