"""`infer` beside transformers in FP32: a real model, and small random ones for other features."""

from __future__ import annotations

import tempfile
import unittest
from pathlib import Path

import torch
import transformers
from frameworks.fidelity import compare
from frameworks.ours import SMALL_MODEL, infer, model_folder, token_ids, write_ids

SIZES = {
    "hidden_size": 96,
    "intermediate_size": 200,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "vocab_size": 301,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
LINEAR = {"rope_type": "linear", "rope_theta": 500.0, "factor": 4.0}
CASES = {
    "Llama 3's RoPE, tied": (
        "llama",
        torch.bfloat16,
        {"rope_parameters": LLAMA3, "tie_word_embeddings": True},
    ),
    "every bias, wide heads": (
        "llama",
        torch.float32,
        {"attention_bias": True, "mlp_bias": True, "head_dim": 40},
    ),
    "Qwen2": ("qwen2", torch.float16, {}),
    "Mistral, linear RoPE": ("mistral", torch.bfloat16, {"rope_parameters": LINEAR}),
}


class SmallModels(unittest.TestCase):
    def test_each_feature(self) -> None:
        torch.manual_seed(1)
        for name, (family, dtype, features) in CASES.items():
            config = transformers.AutoConfig.for_model(family, **SIZES, **features)
            model = transformers.AutoModelForCausalLM.from_config(config)
            # Initial weights are so small, and biases so plain, that a step could go missing.
            for key, values in model.named_parameters():
                spread = values.shape[-1] ** -0.5 if values.dim() == 2 else 0.3
                values.data.normal_(float("norm" in key), 1 if "embed" in key else spread)
            prompt = torch.randint(config.vocab_size, (70,)).tolist()
            with tempfile.TemporaryDirectory() as folder:
                model.to(dtype).save_pretrained(folder, max_shard_size="200KB")
                for isa in ("auto", "model"):
                    with self.subTest(name, isa=isa):
                        found = compare(Path(folder), prompt, 5, "--isa", isa)
                        self.assertLess(found["worst_row_error"], 0.03)


class RealModel(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = model_folder(SMALL_MODEL)
        cls.prompt = token_ids(cls.folder, "prompt")

    def test_bf16_over_512_positions(self) -> None:
        found = compare(self.folder, self.prompt, 2)
        self.assertGreaterEqual(found["top1_agreement"], 0.97)
        self.assertAlmostEqual(found["perplexity"] / found["their_perplexity"], 1, delta=0.01)

    def test_the_amx_path(self) -> None:
        found = compare(self.folder, self.prompt[:20], 1, "--isa", "model")
        self.assertGreaterEqual(found["top1_agreement"], 0.9)
        self.assertAlmostEqual(found["perplexity"] / found["their_perplexity"], 1, delta=0.03)

    def test_smoothquant_beats_plain_a8w8(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            other = token_ids(self.folder, "calibration", 128)
            _, plain, smooth = infer(
                *("--model", self.folder, "--format", "a8w8", "--alpha", "off,0.5"),
                *("--prompt", write_ids(Path(scratch, "prompt"), self.prompt[:96])),
                *("--calibration", write_ids(Path(scratch, "calibration"), other)),
                *("--generate", 0, "--time", 0.001),
            )
        self.assertLess(smooth["kl_divergence"], 0.7 * plain["kl_divergence"])


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    unittest.main()
