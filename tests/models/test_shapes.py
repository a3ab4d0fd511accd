"""--shapes: benchdnn's problem lists, and tables of M, N and K."""

import tempfile
import unittest
from pathlib import Path

from command import records, run

SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples/benchdnn"
CHECK = "check --format bf16 --kernel default --layer kernel --threads 1"


class Shapes(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def saved(self, content, name="list", encoding="utf-8"):
        (self.folder / name).write_bytes(content.encode(encoding))
        return self.folder / name

    def shapes(self, content, **saving):
        rows = records(f"{CHECK} --shapes {self.saved(content, **saving)}")
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        return [(row["m"], row["n"], row["k"], row["listed_as"]) for row in rows]

    def test_tables_as_people_save_them(self):
        wanted = [(4, 32, 64, ""), (1, 7, 1000, "")]
        for content in (
            "4,32,64\n1,7,1000",
            "M,N,K\r\n4,32,64\r\n\r\n1,7,1000\r\n4,32,64\r\n",
            "\ufeffMy shapes\n\nk;m;n;why\n64;4;32;mb1ic2oc3\n1000,0;1;7;\n",
            "# k m n\n 64   4  32\n1000   1   7\n",
            "# sizes, in order\n4\t32\t64\n1\t7\t1E+03\n",
            "| M | N | K |\n|---|--:|---|\n| 4 | 32 | 64 |\n| 1 | 7 | 1000 |\n",
            '"","M","N","K"\n"1",4,32,64\nK,N,M\n1000,7,1\n',
            "4x32x64\n1x7x1000\n",
        ):
            with self.subTest(content):
                self.assertEqual(self.shapes(content), wanted)
        self.assertEqual(self.shapes("4,32,64\r\n1,7,1000\r\n", encoding="utf-16"), wanted)
        self.assertEqual(
            self.shapes("name,batch,m,n,k\nup,,1,2,3\nqk,8,4,5,6\nTotal,8,5,7,9\n"),
            [(1, 2, 3, "up"), (4, 5, 6, "qk, one matrix of a batch of 8")],
        )

    def test_benchdnn_problems(self):
        self.saved("m9n8k7 mb2m3n2k1\n", name="more")
        listed = """# 1x1:1x1, left out
            ./benchdnn --matmul --dt=u8:s8:u8,f32 \\
                3x5:5x7n"a b*2" 2x3x6:1x6x7:2x3x7_n"shared"  # one taller matrix
            2x4x3x8:2x1x8x9 mb5ic2ih3oc4n"ip" ic3oc4 --batch=more"""
        self.assertEqual(
            self.shapes(listed),
            [
                (3, 7, 5, "a b*2"),
                (6, 7, 6, "shared"),
                (12, 9, 8, "one matrix of a batch of 2"),
                (5, 4, 18, "ip"),
                (2, 4, 3, ""),
                (9, 8, 7, ""),
                (3, 2, 1, "one matrix of a batch of 2"),
            ],
        )

    def test_gemm_times_each_shape_in_each_format(self):
        listed = self.saved('--dt=f32 3x5:5x7n"first" 2x9:9x4')
        command = f"gemm --shapes {listed} --provider native --kernel default --threads 1"
        rows = records(f"{command} --time 0.001")
        self.assertEqual(
            [(row["format"], row["flops"]) for row in rows if row["seconds"] > 0],
            [("bf16", 210), ("bf16", 144), ("a8w8", 210), ("a8w8", 144)],
        )
        done = run(f"{command} --time 0.001 --format bf16")
        self.assertIn("first", done.stdout)
        self.assertIn("options are not applied", done.stderr)

    def test_bad_input_names_its_cause(self):
        for content, cause in (
            ("", "no shapes"),
            ("--reset\n# 1x2:2x3\n", "no shapes"),
            ("1,2,3\n1,2,3,4\n", "line 2: a row must be just M, N and K"),
            ("m,n\n1,2\n", "no column K"),
            ("m,n,k,K\n1,2,3,4\n", "two columns"),
            ("m,n,k\n1,0,3\n", "line 2: N is '0'"),
            ("m,n,k\n1,2.5,3\n", "N is '2.5'"),
            ("m;n;k\n1;4.000;3\n", "thousands"),
            ("m,n,k\n1,4,096,3\n", "4 cells"),
            ("\n2x3:4x5\n", "line 2: '2x3:4x5': the tensors must be"),
            ("2x3x4:3x4x5", "batch sizes"),
            ("2x3:3x99999999999999999999", "from 1 to"),
            ("mb1ic3ih8oc4oh8kh3", "may follow"),
            ("--batch=list", "nested more than 8"),
            ("--batch=absent", "absent: No such file"),
            ("1,2,3\n" * 10001, "more than 10000"),
            ("1,2,3\0", "not text"),
        ):
            with self.subTest(content[:40]):
                done = run(f"gemm --shapes {self.saved(content)}")
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(cause, done.stderr)
        self.assertIn("does not go with --m", run("gemm --shapes list --m 1").stderr)

    @unittest.skipUnless(SAMPLES.is_dir(), "no samples")
    def test_onednn_lists(self):
        # No peer runs on the tile model, so these large shapes are only listed.
        command = "gemm --format bf16 --provider onednn --isa model --threads 1 --shapes"
        for name, wanted in (
            (
                "shapes_llama3_8b.txt",
                "4x1x128 30x4096x14336 30x28672x4096 30x32000x4096 30x4096x4096 30x6144x4096 "
                "4x128x1",
            ),
            (
                "harness_matmul_bert_inf_lb_bfloat16.txt",
                "21504x1024x1024 384x384x64 384x64x384 21504x4096x1024 21504x1024x4096",
            ),
        ):
            rows = records(f"{command} {SAMPLES / name}")
            self.assertEqual(" ".join("{m}x{n}x{k}".format(**row) for row in rows), wanted)


if __name__ == "__main__":
    unittest.main()
