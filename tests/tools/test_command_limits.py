"""Every reader refuses a file past its limits quickly, in a gigabyte of address space."""

from __future__ import annotations

import json
import resource
import struct
import tempfile
import unittest
from pathlib import Path

from command import SHAPE, run

MIB = 1 << 20
MOST_CPU_SECONDS = 20  # a reader that goes on is killed; each takes a fraction of one

CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "vocab_size": 10,
}

# The command, and the name of the file in FOLDER.
READERS = {
    "machine": ("predict --machine {file}", "mine.json"),
    "points": ("predict --validate {file}", "points.csv"),
    "config": ("tasks --model {file}", "other.json"),
    "shapes": ("gemm --shapes {file}", "shapes.csv"),
    "tuning": (f"gemm {SHAPE} --tuning {{file}}", "mine.tuning"),
    "grid": ("sweep --dry-run {file}", "grid.txt"),
    "report": ("report {file}", "rows.jsonl"),
    "compare": ("compare {file} {file}", "rows.jsonl"),
    "against": ("predict --against {file}", "rows.jsonl"),
    "tokens": ("infer --model {folder} --prompt {file}", "tokens.txt"),
    "index": ("infer --model {folder}", "model.safetensors.index.json"),
    "weights": ("infer --model {folder}", "model.safetensors"),
    "log": ("import {file}", "run.log"),
}
RESULTS = ("report", "compare", "against")


def limit_time() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


def limit_both() -> None:
    limit_time()
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))


class Limits(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        sanitized = run("--version", preexec_fn=limit_both).returncode != 0
        cls.limit = staticmethod(limit_time if sanitized else limit_both)

    def assert_refused(self, reader: str, data: bytes, words: str = "", size: int = 0) -> None:
        command, name = READERS[reader]
        with self.subTest(reader), tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(CONFIG))
            if reader == "weights":
                data = struct.pack("<Q", size - 8 if size else len(data)) + data
            with Path(folder, name).open("wb") as file:
                file.write(data)
                file.truncate(size or len(data))
            done = run(command.format(file=file.name, folder=folder), preexec_fn=self.limit)
            self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stderr)
            self.assertIn(name, done.stderr)
            self.assertIn(words, done.stderr)

    def test_a_huge_file(self) -> None:
        # A log may have any size. Weights are mapped, so they must fit the address space.
        for reader in READERS.keys() - {"log"}:
            self.assert_refused(reader, b"{", "iB", (256 if reader == "weights" else 1 << 16) * MIB)

    def test_deep_nesting(self) -> None:
        for reader in READERS:
            self.assert_refused(reader, b'{"type":"result","a":' + b"[" * 50000)

    def test_json_that_grows_when_it_is_parsed(self) -> None:
        start, many = b'{"type":"result","a":[\n', b"{}," * 2000 + b"\n"
        for reader in ("config", "index", "weights", *RESULTS):
            self.assert_refused(reader, start + many * 1000 + b"{}]}", "values")
        self.assert_refused("log", b"[\n" + start + many * 1000 + b"{}]}]")

    def test_a_record_that_never_ends(self) -> None:
        data = b'{"type":"result","a":"\n' + (b"x" * 1000 + b"\n") * 2000
        self.assert_refused("report", data, "1 MiB")

    def test_too_many_items(self) -> None:
        self.assert_refused("report", b'{"type":"x"}\n' * 1000001, "1000000 records")
        self.assert_refused("tokens", b"1 " * (4 * MIB + 1), "4194304 token ids")
        self.assert_refused("grid", b"tokens 1\n" * 1001, "1000 lines")
        self.assert_refused("shapes", b"M,N,K\n" + b"1,1,1\n" * 200000, "more than")


if __name__ == "__main__":
    unittest.main()
