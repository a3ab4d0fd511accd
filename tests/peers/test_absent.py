"""A peer that cannot be loaded is refused, with the way to get it."""

import subprocess
import unittest
from pathlib import Path

from command import run

ROOT = Path(__file__).resolve().parents[2]


class Absent(unittest.TestCase):
    def test_a_wrong_library_is_named(self):
        for name in ("openvino", "libxsmm"):
            variable = f"AMX_MFU_{name.upper()}"
            for library, cause in (("/no/such.so", "/no/such.so"), ("libm.so.6", "symbol")):
                done = run(f"check --provider {name}", env={variable: library})
                self.assertEqual(done.returncode, 2, done.stderr)
                self.assertIn(variable, done.stderr)
                self.assertIn(cause, done.stderr)

    def test_ukernel_runs_or_says_how_to_get_it(self):
        done = run("check --provider onednn-ukernel --m 4 --n 4 --k 4 --format bf16")
        if done.returncode != 0:
            self.assertEqual(done.returncode, 2)
            self.assertIn("tools/run", done.stderr)

    def test_only_named_peers_are_installed(self):
        script = """source tools/setup/common.sh; source tools/setup/peers.sh
            ensure_openvino() { echo openvino; }; ensure_libxsmm() { echo libxsmm; }
            unset AMX_MFU_OPENVINO AMX_MFU_LIBXSMM; ensure_named_peers "$@"
        """
        for words, installed in {
            "--provider native,openvino": ["openvino"],
            "gemm --provider=libxsmm,openvino --m 1": ["openvino", "libxsmm"],
            "import openvino --provider ./libxsmm.so": [],
        }.items():
            command = ["bash", "-euc", script, "run", *words.split()]
            self.assertEqual(
                subprocess.check_output(command, cwd=ROOT, text=True).split(), installed
            )


if __name__ == "__main__":
    unittest.main()
