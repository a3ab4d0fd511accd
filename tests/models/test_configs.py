"""--model with a config.json, and --sizes."""

import csv
import json
import re
import shlex
import tempfile
import unittest
from pathlib import Path

from command import records, run

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT.parent / "shared/samples/configs"
SMALL = {
    "hidden_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 6,
    "intermediate_size": 160,
    "vocab_size": 50,
}
LLAMA = {"model_type": "llama", **SMALL}


class Configs(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def saved(self, config, encoding="utf-8"):
        content = config if isinstance(config, str) else json.dumps(config, indent=1)
        (self.folder / "config.json").write_text(content, encoding)
        return self.folder

    def assert_model(self, arguments, **wanted):
        (model,) = records(f"tasks --model {arguments}", "model")
        self.assertEqual({key: model[key] for key in wanted}, wanted)

    def tasks(self, config, flags=""):
        found = records(f"tasks --model {self.saved(config)} {flags}", "task")
        return {task["task"]: task for task in found}

    @unittest.skipUnless(SAMPLES.is_dir(), "no samples")
    def test_samples(self):
        with (SAMPLES / "EXPECTED.tsv").open() as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        self.assertTrue(rows)
        for row in rows:
            name, kind, _ = row.pop("file"), row.pop("kind"), row.pop("note")
            sizes = {key: None if value == "-" else int(value) for key, value in row.items()}
            with self.subTest(name):
                self.assert_model(SAMPLES / name, kind=kind, **sizes)

    def test_types_with_their_own_code(self):
        glm = {
            "num_layers": 4,
            "ffn_hidden_size": 72,
            "kv_channels": 32,
            "padded_vocab_size": 64,
            "multi_query_attention": True,
            "multi_query_group_num": 2,
        }
        latent = {
            "q_lora_rank": 24,
            "kv_lora_rank": 8,
            "qk_nope_head_dim": 8,
            "qk_rope_head_dim": 4,
        }
        for name, keys, wanted in (
            ("chatglm", glm, {"intermediate": 72, "kv_heads": 2, "head_dim": 32, "vocab": 64}),
            ("chatglm", glm | {"multi_query_attention": False}, {"kv_heads": 6, "gated": True}),
            ("internlm2", {"num_key_value_heads": 3}, {"kv_heads": 3, "head_dim": 16}),
            (None, {"architectures": ["MiniCPMForCausalLM"]}, {"model_type": "minicpm"}),
            ("minicpm3", latent, {"kind": "mla", "head_dim": 12}),
            ("qwen", {}, {"intermediate": 80, "gated": True}),
            ("exaone", {"intermediate_size": None}, {"intermediate": 384}),
            ("phi3small", {"ff_intermediate_size": 40}, {"intermediate": 40}),
            ("deepseek_v2", {"use_mla": False, "num_experts_per_tok": 2}, {"head_dim": 16}),
            ("falcon", {"multi_query": True}, {"kv_heads": 1, "gated": False}),
        ):
            with self.subTest(name):
                self.assert_model(self.saved({"model_type": name, **SMALL, **keys}), **wanted)

    def test_a_null_takes_no_default(self):
        mistral = LLAMA | {"model_type": "mistral", "num_attention_heads": 16}
        self.assert_model(self.saved(mistral), kv_heads=8, window=4096)
        nulls = {"num_key_value_heads": None, "sliding_window": None, "head_dim": None}
        self.assert_model(self.saved(mistral | nulls), kv_heads=16, window=None, head_dim=6)

    def test_only_active_experts_count_at_the_rows_that_each_sees(self):
        config = LLAMA | {"model_type": "mixtral", "num_key_value_heads": 2}
        for flags, rows, tokens in (("--tokens 32", 8, 32), ("--phase decode", 1, 1)):
            mlp = self.tasks(config, flags)["mlp"]
            self.assertEqual(mlp["gemms"], f"{rows}x160x96, {rows}x160x96, {rows}x96x160")
            self.assertEqual(mlp["flops"], 2 * tokens * 2 * 3 * 96 * 160)

    def test_a_hybrid_runs_what_it_can_and_lists_the_rest(self):
        config = LLAMA | {"model_type": "lfm2", "num_key_value_heads": 2, "full_attn_idxs": [1]}
        listed = self.tasks(config, "--tokens 8")
        self.assertEqual((listed["sdpa"]["layers"], listed["mixer"]["layers"]), (1, 3))
        rows = records(
            f"chain --model {self.folder} --tokens 8 --format bf16 --time 0.001 --threads 1"
        )
        for row in rows:
            task = listed[row["task"]]
            self.assertEqual(row["status"], "unsupported" if row["task"] == "mixer" else "ok")
            self.assertEqual((row["status"], row["flops"]), (task["status"], task["flops"]))

    def test_sizes_supply_what_a_file_lacks_and_are_repeated(self):
        self.saved({"model_type": "new", "width": 64, "num_hidden_layers": 3, "vocab_size": 9})
        sizes = "--sizes type=llama,hidden=64 --sizes heads=4,intermediate=48,gated=0"
        self.assert_model(f"{self.folder} {sizes}", layers=3, head_dim=16, gated=False, vocab=9)
        self.assert_model("tiny --sizes kv_heads=1", kv_heads=1, hidden=96)
        case = "--task mlp --layer op --provider native --format bf16 --tokens 2 --time 0.001"
        (row,) = records(f"chain {sizes} --model {self.folder} {case} --threads 1")
        (again,) = records(shlex.join(shlex.split(row["repro"])[1:]))
        self.assertEqual((row["flops"], again["flops"]), (2 * 2 * 2 * 64 * 48,) * 2)

    def test_files_as_people_save_them(self):
        content = json.dumps(LLAMA | {"hidden_size": 96.0, "limit": float("inf")}, indent=1)
        for encoding in ("utf-8-sig", "utf-16"):
            self.assert_model(self.saved(content.replace("\n", "\r\n"), encoding), hidden=96)

    def test_bad_input_names_its_cause(self):
        lacking = {key: value for key, value in LLAMA.items() if key != "intermediate_size"}
        for config, flags, cause in (
            (LLAMA | {"model_type": "rwkv9"}, "", "unknown model_type 'rwkv9'"),
            (SMALL, "", '"model_type" is missing'),
            (lacking, "", '"intermediate_size"'),
            (LLAMA | {"hidden_size": "96"}, "", '"hidden_size" must be a whole number'),
            (LLAMA | {"hidden_size": -1}, "", '"hidden_size" must be a whole number'),
            (LLAMA | {"num_attention_heads": 0}, "", '"num_attention_heads" is 0'),
            (LLAMA | {"num_key_value_heads": 4}, "", "no multiple of its 4 KV heads"),
            (LLAMA | {"num_hidden_layers": 5000}, "", "more than 4096 layers"),
            (LLAMA, "--sizes experts=4", "--sizes active_experts=N"),
            (LLAMA, "--sizes width=4", "unknown name 'width'"),
            (LLAMA, "--sizes heads=x", "heads needs a number"),
            ('{"model_type": "llama"', "", "cut short"),
            ("[1]", "", "one JSON object"),
            ("[" * 1000, "", "too deep"),
            ("version https://git-lfs.github.com/spec/v1\n", "", "Git LFS"),
        ):
            with self.subTest(cause):
                done = run(f"tasks --model {self.saved(config)} {flags}")
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(cause, done.stderr)
        self.assertIn("nothing is downloaded", run("tasks --model owner/model").stderr)
        self.assertIn("larger than", run("tasks --model /dev/zero").stderr)

    def test_the_manual_lists_every_type(self):
        types = re.findall(r'\.type = "(.+?)"', (ROOT / "tools/models/families.c").read_text())
        listed = (ROOT / "docs/models.md").read_text().split("## Types")[1].split("\n## ")[0]
        self.assertEqual(set(types) - set(re.findall(r"[\w-]+", listed)), set())


if __name__ == "__main__":
    unittest.main()
