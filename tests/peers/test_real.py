"""The real peers, as tools/run installs them, are right in every task and say what they ran."""

import os
import unittest
from pathlib import Path

from command import records

RUN = str(Path(__file__).resolve().parents[2] / "tools/run")
FORMATS = "--format bf16,a8w8,woi4,womxfp4"
BLOCK = "--model tiny --task block --layer task --tokens 19 --time 0.001"
THREADS = min(2, len(os.sched_getaffinity(0)))


def results(arguments):
    return records(arguments, program=RUN)


@unittest.skipUnless(os.environ.get("AMX_MFU_TEST_SLOW"), "downloads: set AMX_MFU_TEST_SLOW=1")
class Real(unittest.TestCase):
    def assert_right(self, arguments, least):
        rows = results(arguments)
        self.assertGreaterEqual(len(rows), least)
        self.assertEqual([(r["note"], r["repro"]) for r in rows if r["status"] != "ok"], [])
        return rows

    def test_openvino_in_every_task(self):
        check = "check --provider openvino --model tiny --layer op,task"
        formats = "--format bf16,a8w8,woi4-zp,womxfp4"
        for row in self.assert_right(f"{check} --threads {THREADS} {formats}", 100):
            if row["layer"] == "op" and row["task"] not in ("sdpa", "block"):
                self.assertNotIn("Subgraph", row["note"])
                self.assertEqual(row["format"] == "a8w8", row["impl"].lower().endswith("i8"), row)
        rows = self.assert_right(f"{check} --threads 1 --task block --isa avx2 {FORMATS}", 4)
        for row in rows:
            self.assertNotRegex(row["impl"], "avx512|amx")
            self.assertIn("precision f32", row["note"])

    def test_openvino_in_other_formats(self):
        flags = "--model tiny --task mlp --phase prefill --threads 1 --format fp16,wofp8,woi8,a8w4"
        self.assert_right(f"check --provider openvino {flags}", 4)

    def test_openvino_in_other_families(self):
        block = "check --provider openvino --task block --phase prefill --format bf16 --threads 1"
        self.assert_right(f"{block} --model vit-tiny --tokens 9 --context 0,3", 2)
        rows = results(f"{block} --model vim-tiny --tokens 9")
        self.assertEqual({row["status"] for row in rows}, {"unsupported"})

    def test_openvino_is_timed_and_described(self):
        found = records(
            f"{BLOCK} --provider openvino {FORMATS} --threads {THREADS}", None, program=RUN
        )
        self.assertRegex(found[0]["peers"], r"openvino 20\d\d\.\d")
        rows = [row for row in found if row["type"] == "result"]
        self.assertEqual([row["status"] for row in rows], ["ok"] * 4)
        for row in rows:
            self.assertGreater(row["seconds"], 0)
            self.assertRegex(row["note"], "precision (bf16|f32), dynamic quantisation (off|per)")
            self.assertRegex(row["note"], "fused: .*RoPE, PagedAttention")
            if row["format"].startswith("wo"):
                self.assertIn("FullyConnectedCompressed", row["impl"])
                self.assertIn("dynamic quantisation off", row["note"])

    def test_kernel_libraries(self):
        for name in ("libxsmm", "onednn-ukernel"):
            for cap in ("auto", "avx2"):
                # oneDNN has no INT8 ukernel without VNNI.
                flags = f"--provider {name} --isa {cap} --threads {THREADS} --format bf16,woi4"
                flags += ",a8w8" if name == "libxsmm" else ""
                with self.subTest(flags):
                    self.assert_right(f"check {flags} --model tiny --layer kernel", 20)
            timed = f"gemm --provider {name} --m 70 --n 90 --k 1100 --time 0.001 --layer kernel,op"
            kernel, op, int8, _ = results(f"{timed} --format bf16,a8w8 --threads {THREADS}")
            self.assertEqual((kernel["status"], op["status"]), ("ok", "unsupported"))
            self.assertGreater(kernel["mfu"], 0)
            self.assertIn(int8["status"], ("ok", "unsupported"))


if __name__ == "__main__":
    unittest.main()
