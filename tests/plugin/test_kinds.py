"""Each kind of plug-in, built against the frozen headers of the interface's first version."""

import unittest

from workshop import ROOT, Workshop

FROZEN = ROOT / "tests/compat/plugin-v1"
SHAPE = "--m 6 --n 51 --k 135 --threads 2"
FORMATS = "--format bf16,a8w8,woi4-zp,womxfp4"


class Kinds(Workshop):
    def gemm(self, types: str, layout: str) -> str:
        name = f"{layout}.so"
        self.compile(FROZEN / "gemm.c", name, f"-DTYPES={types} -DLAYOUT=AMX_MFU_B_{layout}")
        return name

    def test_gemm_in_every_type_and_layout(self) -> None:
        every = "AMX_MFU_BF16|AMX_MFU_U8S8|AMX_MFU_INT4|AMX_MFU_MXFP4"
        names = [self.gemm(every, "KN"), self.gemm(every, "VNNI")]
        rows = self.records(f"check --provider {','.join(names)} {SHAPE} {FORMATS}")
        self.assert_all_ok(rows)
        self.assertEqual((len(rows), rows[0]["impl"]), (16, "frozen"))

        other = self.gemm("AMX_MFU_F32|AMX_MFU_S8S8", "NK")
        rows = self.records(f"check --provider {other} {SHAPE} {FORMATS}")
        refused = [(r["format"], r["layer"]) for r in rows if r["status"] != "ok"]
        self.assertEqual(refused, [("woi4-zp", "op"), ("womxfp4", "op")])

        rows = self.records(
            "check --provider NK.so --format bf16 --layer op --m 1,2 --n 3,4 --k 5,6 --threads 1"
        )
        self.assertEqual(
            [(r["m"], r["n"], r["k"]) for r in rows if r["status"] == "ok"], [(2, 3, 5)]
        )
        self.assertEqual(rows[0]["note"], "it needs M to be a multiple of 2")
        self.assertEqual({r["status"] for r in rows}, {"ok", "unsupported"})

        # Each provider gets the parameters that it has, within the range that all of them allow.
        both = f"check --provider NK.so,native --kernel default --format bf16 --layer op {SHAPE}"
        rows = self.records(f"{both} --set refuse=0,1 --set kc=64")
        found = [(r["provider"], r["params"], r["status"]) for r in rows]
        wanted = [("NK.so", "refuse=0", "ok"), ("NK.so", "refuse=1", "unsupported")]
        self.assertEqual(found, [*wanted, ("native", "kc=64", "ok")])
        self.assertEqual(rows[1]["note"], "it was told to refuse")
        self.assertIn("4096", self.refusal(f"{both} --set prefetch=5000"))
        self.assertIn("refuse, prefetch", self.refusal("check --set kc=64 --provider NK.so"))

    def test_microkernel_in_the_driver(self) -> None:
        self.compile(FROZEN / "microkernel.c", "micro.so")
        for isa in ("auto", "generic"):
            common = f"check --provider micro.so --isa {isa} --threads 2 --format bf16,a8w8,woi4"
            self.assert_all_ok(self.records(f"{common} --m 23 --n 70 --k 131 --task sdpa,block"))
        # It really is the plug-in that multiplies, in attention too.
        rows = self.records(f"{common} --task sdpa,mlp --format bf16 --set factor=2", status=1)
        self.assertEqual({r["status"] for r in rows if r["format"] == "bf16"}, {"wrong"})
        # And in every format and shape that it is said to run. Its integer sums take no factor.
        every = "check --provider micro.so --threads 1 --m 1,9 --layer op --set factor=2"
        for isa in ("auto", "model"):
            rows = self.records(f"{every} --isa {isa}", status=1)
            self.assertEqual({r["format"] for r in rows if r["status"] == "ok"}, {"a8w8"})

    def test_whole_tasks(self) -> None:
        self.compile(FROZEN / "task.c", "task.so")
        rows = self.records(
            f"check --provider task.so --layer task --tokens 3 --threads 1 {FORMATS}"
        )
        self.assert_all_ok(rows)
        self.assertEqual(len({r["task"] for r in rows}), 8)
        rows = self.records("check --provider task.so --task mlp --layer op --format bf16")
        self.assertEqual({r["status"] for r in rows}, {"unsupported"})

    def test_library_built_for_the_tile_model(self) -> None:
        self.compile(FROZEN / "tiles.c", "tiles.so")
        rows = self.records("check --provider tiles.so --format bf16,a8w8 --m 32 --threads 1")
        self.assert_all_ok(rows)
        self.assertEqual({r["isa"] for r in rows}, {"model"})


if __name__ == "__main__":
    unittest.main()
