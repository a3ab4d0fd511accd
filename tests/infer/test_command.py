"""`infer` on a small checkpoint, beside a plain FP64 decoder; and on broken ones."""

from __future__ import annotations

import copy
import math
import os
import shlex
import tempfile
import unittest
from array import array
from pathlib import Path

import small_llama as llama
from command import Record, records, run

TENSORS = llama.draw()
WHOLE = "model.safetensors"
INDEX = WHOLE + ".index.json"
STORED = llama.safetensors(TENSORS)
PROMPT = [(7 * i * i + 3) % llama.VOCAB for i in range(35)]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 269060552\n"


def likeliest(row: list[float]) -> int:
    return row.index(max(row))


class Infer(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.prompt = self.root / "prompt.txt"
        self.prompt.write_text(" ".join(map(str, PROMPT)))
        self.model = self.folder({WHOLE: STORED})

    def folder(self, files: dict[str, bytes], **changes: object) -> Path:
        return llama.write(self.root / f"model-{len(list(self.root.iterdir()))}", files, **changes)

    def flags(self, model: Path) -> str:
        return f"infer --model {model} --prompt {self.prompt} --generate 3 --time 0.001"

    def infer(self, model: Path, flags: str = "--isa model --threads 1") -> list[Record]:
        return records(f"{self.flags(model)} {flags}", "inference")

    def logits(self, model: Path, flags: str) -> tuple[list[list[float]], list[int]]:
        path = self.root / "logits.npy"
        decode = self.infer(model, f"{flags} --logits {path}")[1]
        flat = array("f", path.read_bytes()[128:]).tolist()
        rows = [flat[i : i + llama.VOCAB] for i in range(0, len(flat), llama.VOCAB)]
        return rows, [int(word) for word in decode["generated"].split()]

    def refuses(self, arguments: str, cause: str) -> None:
        done = run(arguments)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertIn(cause, done.stderr)

    def test_prefill_and_decode_follow_the_reference(self) -> None:
        threads = min(2, len(os.sched_getaffinity(0)))
        for flags in ("--threads 1", f"--isa model --threads {threads}"):
            with self.subTest(flags):
                rows, generated = self.logits(self.model, flags)
                self.assertEqual(generated, [likeliest(row) for row in rows[len(PROMPT) - 1 :]])
                exact = llama.logits(TENSORS, PROMPT + generated[:-1])
                self.assertEqual(len(rows), len(exact))
                for row, wanted in zip(rows, exact):
                    self.assertLess(math.dist(row, wanted), 0.03 * math.hypot(*wanted))

    def test_every_way_of_storing_gives_the_same_logits(self) -> None:
        flags = "--isa model --threads 1"
        wanted = self.logits(self.model, flags)
        bare = {name.removeprefix("model."): values for name, values in TENSORS.items()}
        for files in (llama.shards(TENSORS, "F16"), {WHOLE: llama.safetensors(bare, "F32")}):
            self.assertEqual(self.logits(self.folder(files), flags), wanted)

    def test_accuracy_is_that_of_the_logits(self) -> None:
        flags = "--isa model --threads 1 --format"
        p, q = (
            list(map(llama.softmax, self.logits(self.model, f"{flags} {name}")[0][: len(PROMPT)]))
            for name in ("bf16", "woi4-g32")
        )
        row = self.infer(self.model, f"{flags} woi4-g32")[0]
        divergence = sum(a * math.log(a / b) for x, y in zip(p, q) for a, b in zip(x, y))
        self.assertAlmostEqual(row["kl_divergence"], divergence / len(p), 4)
        agreed = sum(likeliest(x) == likeliest(y) for x, y in zip(p, q))
        self.assertAlmostEqual(row["top1_agreement"], agreed / len(p), 4)
        for key, odds in (("perplexity", q), ("bf16_perplexity", p)):
            surprise = -sum(math.log(x[token]) for x, token in zip(odds, PROMPT[1:]))
            self.assertAlmostEqual(math.log(row[key]), surprise / (len(p) - 1), 4)

    def test_smoothquant_tames_an_outlier_before_each_matrix(self) -> None:
        """Each change makes one channel 256 times larger, and leaves the model's function alone."""
        layer = "model.layers.0."
        places = {
            layer + "input_layernorm": [f"{layer}self_attn.{name}_proj" for name in "qkv"],
            layer + "self_attn.v_proj": [layer + "self_attn.o_proj"],
            layer + "post_attention_layernorm": [layer + "mlp.gate_proj", layer + "mlp.up_proj"],
            layer + "mlp.up_proj": [layer + "mlp.down_proj"],
            "model.norm": ["lm_head"],
        }
        for maker, users in places.items():
            tensors = copy.deepcopy(TENSORS)
            for values in (tensors.get(f"{maker}.{kind}") for kind in ("weight", "bias")):
                if values:
                    was = values[5]
                    values[5] = [256 * x for x in was] if isinstance(was, list) else 256 * was
            for user in users:
                for row in tensors[f"{user}.weight"]:
                    for column in (5, 5 + llama.HEAD) if "o_proj" in user else (5,):
                        row[column] /= 256
            model = self.folder({WHOLE: llama.safetensors(tensors)})
            flags = (
                f"--isa model --threads 1 --format a8w8 --alpha off,0.5 --calibration {self.prompt}"
            )
            plain, smooth = (row["kl_divergence"] for row in self.infer(model, flags)[::2])
            with self.subTest(maker):
                self.assertLess(smooth, 0.003)
                self.assertGreater(plain, 10 * smooth)

    def test_times_and_flops_add_up(self) -> None:
        saved = self.root / "saved.jsonl"
        prefill, decode = self.infer(self.model, f"--threads 1 --out {saved}")
        matrices = [v for name, v in TENSORS.items() if "proj.weight" in name]
        weights, count = sum(len(m) * len(m[0]) for m in matrices), len(PROMPT)
        head, pair = 2 * llama.HIDDEN * llama.VOCAB, 4 * llama.HEADS * llama.HEAD * llama.LAYERS
        pairs = count * (count + 1) // 2
        self.assertEqual(prefill["flops"], 2 * weights * count + pair * pairs + head)
        self.assertEqual(decode["flops"], 2 * weights + pair * (count + 2) + head)
        for row in (prefill, decode):
            parts = ("embedding", "projections", "sdpa", "mlp", "lm_head", "argmax")
            total = sum(row[f"{part}_seconds"] for part in parts)
            self.assertAlmostEqual(total / row["seconds"], 1, 3)
            self.assertAlmostEqual(row["tokens_per_second"] * row["seconds"] / row["tokens"], 1, 3)
            self.assertAlmostEqual(
                row["mfu"] * row["peak_gflops"] * row["seconds"] / row["flops"] * 1e9, 1, 3
            )
        again = records(shlex.join(shlex.split(decode["repro"])[1:]), "inference")[1]
        self.assertEqual(again["generated"], decode["generated"])
        self.assertIn("Time by op type", run(f"report {saved}").stdout)

    def test_a_config_alone_gets_random_weights(self) -> None:
        for model in (self.folder({}), self.model / "config.json", "tiny:layers=1"):
            self.assertEqual(self.infer(model)[0]["weights"], "random")

    def test_every_format_stays_near_bf16(self) -> None:
        rows = self.infer(self.model, "--isa model --threads 1 --format all")
        self.assertGreater(len(rows), 8)
        for row in rows[::2]:
            self.assertLess(row["kl_divergence"], 0.15 if "4" in row["format"] else 0.02, row)

    def test_broken_checkpoints_are_refused(self) -> None:
        parts = llama.shards(TENSORS)
        headless = {name: TENSORS[name] for name in TENSORS if name != "lm_head.weight"}
        cases = [
            ({WHOLE: POINTER}, {}, "Git LFS pointer"),
            ({**parts, "part-1.safetensors": POINTER}, {}, "part-1.safetensors: it is a Git LFS"),
            ({WHOLE: b""}, {}, "is empty"),
            *(({WHOLE: STORED[:size]}, {}, "truncated") for size in (5, 100, 9000, -1)),
            ({WHOLE: STORED + b"x"}, {}, "belong to no tensor"),
            ({WHOLE: b"<!DOCTYPE html><title>404</title>"}, {}, "not a safetensors file"),
            ({WHOLE: b"\xff" * 8 + STORED[8:]}, {}, "the limit is"),
            ({WHOLE: STORED.replace(b'"BF16"', b'"F32" ', 1)}, {}, "do not fit its shape"),
            ({WHOLE: llama.safetensors(TENSORS, "F64")}, {}, "is F64"),
            ({WHOLE: llama.safetensors(headless)}, {}, "'lm_head.weight', which is missing"),
            ({WHOLE: STORED}, {"intermediate_size": 128}, "[96, 64], but its config gives [128"),
            ({WHOLE: STORED}, {"num_hidden_layers": 1}, "no place for tensor 'model.layers.1"),
            ({WHOLE: STORED}, {"rope_scaling": {"type": "yarn", "factor": 4}}, "RoPE scaling"),
            ({INDEX: parts[INDEX]}, {}, "part-0.safetensors: No such file"),
            ({**parts, INDEX: parts[INDEX][:50]}, {}, "not valid JSON"),
            ({**parts, INDEX: b'{"weight_map": {"a": "../x"}}'}, {}, "a file in this folder"),
            ({**parts, "part-1.safetensors": STORED}, {}, "two shards hold"),
            ({"pytorch_model.bin": b"PK"}, {}, "has pytorch_model.bin"),
        ]
        for files, changes, cause in cases:
            with self.subTest(cause):
                self.refuses(self.flags(self.folder(files, **changes)), cause)

    def test_a_weight_that_is_not_finite_fails_the_case(self) -> None:
        model = self.folder({WHOLE: STORED[:-2] + b"\xc0\x7f"})
        row = records(f"{self.flags(model)} --isa model", "inference", status=1)[0]
        self.assertIn("v_proj.bias' holds a value that is not finite", row["note"])

    def test_files_as_people_save_them(self) -> None:
        wanted = self.infer(self.model)[1]["generated"]
        parts = llama.shards(TENSORS)
        for encoding in ("utf-8-sig", "utf-16"):
            self.prompt.write_bytes(str(PROMPT).replace(" ", "\r\n").encode(encoding))
            model = self.folder({**parts, INDEX: (parts[INDEX].decode() + "\r\n").encode(encoding)})
            self.assertEqual(self.infer(model)[1]["generated"], wanted)

    def test_bad_flags_are_refused(self) -> None:
        for flags, cause in (
            ("--alpha 1.5", "from 0 to 1"),
            ("--tokens 36", "has only 35"),
            (f"--logits {self.prompt}", "would be lost"),
            (f"--logits {self.root}/new --format bf16,a8w8", "one case"),
        ):
            self.refuses(f"{self.flags(self.model)} {flags}", cause)
        for text, cause in (("1 75", "end at 74"), ("Hello", "not a token id"), ("1 -2", "item 2")):
            self.prompt.write_text(text)
            self.refuses(self.flags(self.model), cause)


if __name__ == "__main__":
    unittest.main()
