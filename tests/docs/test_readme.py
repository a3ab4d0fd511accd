"""Runs the README's commands, with flags added that make each one short."""

import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

import command

ROOT = Path(__file__).resolve().parents[2]
BLOCKS = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
LINES = [
    shlex.split(line, comments=True)
    for language, block in BLOCKS
    if language == "sh"
    for line in block.splitlines()
]

# For each command: the added flags, and words that it must print.
SHORT = {
    "chain": ("--rehearse --task proj_k", "proj_k"),
    "explain": ("--rehearse", "native ran"),
    "predict": ("--task proj_k --format bf16 --threads 1", "predicted"),
    "check": ("--m 5 --n 19 --k 33", " 0 wrong"),
    "selftest": ("--rehearse", "selftest.html"),
    "sweep": ("--rehearse --task proj_k --format bf16", " 0 failed"),
    "infer": ("--sizes layers=1,vocab=512 --tokens 4 --generate 2 --time 0.001", "tokens/s"),
    "import": ("", "256x4096x2048"),
}
# .ci/run calls the first, and tests/emulated/run the second.
ELSEWHERE = (["tools/test"], ["tools/emulate", "check"])

LOG = (
    "onednn_verbose,exec,cpu,matmul,brg:avx512_core_amx,undef,src_bf16::blocked:ab:f0 "
    "wei_bf16::blocked:ab:f0 dst_bf16::blocked:ab:f0,,,256x2048:2048x4096:256x4096,1.5\n"
)


class Readme(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        (self.folder / "onednn.log").write_text(LOG)
        (self.folder / "config.json").write_text('{"model_type": "llama"}')

    def test_it_starts_with_the_two_commands(self):
        self.assertEqual(LINES[:2], [["tools/run"], ["tools/test"]])

    def test_every_command_runs(self):
        for words in (words for words in LINES if words not in ELSEWHERE):
            with self.subTest(shlex.join(words)):
                self.assertEqual(words[0], "tools/run")
                flags, expected = SHORT[next((w for w in words[1:2] if w[0] != "-"), "chain")]
                done = command.run(f"{shlex.join(words[1:])} {flags}", cwd=self.folder)
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertIn(expected, done.stdout + done.stderr)

    def test_the_sample_output_has_the_real_columns(self):
        sample = next(block for language, block in BLOCKS if language == "text")
        real = command.run("--tokens 8 --format bf16 --task proj_k --time 0.001 --threads 1")
        heads = [re.search(r"^task .*", text, re.M)[0].split() for text in (sample, real.stdout)]
        self.assertEqual(*heads)


if __name__ == "__main__":
    unittest.main()
