"""What a user is told of a plug-in that is wrong, crashes, hangs, or is none at all."""

import os
import shlex
import shutil
import unittest

from workshop import HAS_AMX, HERE, ROOT, Workshop

INCLUDE = f"-I{ROOT}/tools/plugin/include"
SHAPE = "--m 37 --n 51 --k 40 --format bf16 --threads 1"
HEAD = "#include <amx_mfu_plugin.h>\n#include <stdlib.h>\n"
EMPTY = "static void gemm(const amx_mfu_gemm *g) { (void)g; }\n"


class Faults(Workshop):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.compile(HERE / "faulty.c", "faulty.so", f"{INCLUDE} -D_GNU_SOURCE -pthread")

    def test_patterns(self) -> None:
        patterns = [
            "the tail of N, columns 48 to 50: never written",
            "the tail of M, rows 32 to 36: never written",
            "the tails of M and N, from row 32 and column 48: never written",
            ": a tail of K is left out, from 32 on",
            ": only K from 32 on counts",
            "one tile, at row 16 and column 32$",
            "the lower left tile of blocks of 32 x 32$",
            ": B is transposed: it is K x N, and is read as N x K",
            ": B is in the layout K x N, and is read as VNNI",
            ": A is read transposed",
            ": the result is transposed",
            "nearly all of it: never written, or added to",
        ]
        rows = self.records(f"check --provider faulty.so {SHAPE} --set fault=1-12", status=1)
        self.assertEqual(len(rows), 2 * len(patterns))
        for row, pattern in zip(rows, 2 * patterns):
            self.assertEqual(row["status"], "wrong")
            self.assertRegex(row["note"], r"row \d+, column \d+: .*" + pattern)
        self.assertIn("row 0, column 48", rows[0]["note"])

    def test_only_its_own_case_fails(self) -> None:
        rows = self.records(
            f"check --provider faulty.so,native --kernel default {SHAPE} --layer kernel "
            "--set fault=20,22-24,0",
            status=1,
        )
        self.assertEqual([r["status"] for r in rows], 3 * ["failed"] + 3 * ["ok"])
        self.assertIn("SIGABRT", rows[0]["note"])
        self.assertIn("exited", rows[1]["note"])
        hang = f"check --provider faulty.so {SHAPE} --layer kernel --set fault=21 --timeout 0.2"
        self.assertEqual([r["status"] for r in self.records(hang, status=1)], ["timeout"])

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "it needs two CPUs")
    def test_its_threads_get_the_cpus_of_the_team(self) -> None:
        done = self.run_command(
            "check --provider faulty.so --m 1 --format bf16 --threads 2 --set fault=25 -o csv"
        )
        self.assertIn("a new thread has 2 CPUs", done.stderr)
        self.assertNotIn("a new thread", done.stdout)

    def test_tile_hazards(self) -> None:
        source = shutil.copy(HERE / "faulty_tiles.c", self.folder)
        # A user's flags for the Xeon must not stop it from running here.
        given = "--provider faulty_tiles.c --cflags -march=sapphirerapids --m 32 --n 32 --k 64"
        given += " --format bf16 --layer kernel --threads 1"
        found = self.records(f"check --isa model {given} --set fault=0-3", kind=None, status=1)
        rows = [r for r in found if r["type"] == "result"]
        self.assertEqual([r["status"] for r in rows], ["ok", "failed", "wrong", "wrong"])
        hazards = {r["hazard"]: r for r in found if r.get("severity") == "error"}
        lines = (self.folder / source).read_text().splitlines()
        self.assertEqual(set(hazards), {"no-config", "unset-tile", "out-of-bounds"})
        for name, hazard in hazards.items():
            self.assertEqual(hazard["file"], "faulty_tiles.c")
            self.assertIn(f"/* {name} */", lines[hazard["line"] - 1])
        self.assertIn("past the 4096 bytes of A", hazards["out-of-bounds"]["cause"])

        again = self.records(shlex.join(shlex.split(rows[2]["repro"])[1:]), status=1)
        self.assertEqual([r["note"] for r in again], [rows[2]["note"]])

        rows = self.records(f"predict {given} --set fault=4,0 --threads 2", status=1)
        self.assertEqual([r["status"] for r in rows], ["failed", "ok", *2 * ["unsupported"]])
        # One accumulator takes two loads for each product.
        self.assertTrue(0 < rows[1]["mfu"] < 0.5, rows[1]["mfu"])
        rows = self.records(f"predict {given} --set fault=5 --timeout 0.1", status=1)
        self.assertEqual([r["status"] for r in rows], ["timeout"])

        if not HAS_AMX:
            (row,) = self.records(f"gemm {given} --rehearse")
            self.assertEqual(row["status"], "unsupported")
            self.assertIn("it uses AMX", row["note"])

    def test_what_is_no_plugin_is_refused(self) -> None:
        sources = {
            "did not compile": "int x = ;",
            "it is no plug-in": "int x;",
            "none of gemm, microkernel and task": "AMX_MFU_PLUGIN(p) { (void)p; }",
            "as it was loaded, it crashed": "AMX_MFU_PLUGIN(p) { (void)p; abort(); }",
            "undefined symbol: lost": "void lost(void);\nAMX_MFU_PLUGIN(p) { lost(); (void)p; }",
            "is not from 1 to 2": EMPTY
            + 'AMX_MFU_PLUGIN(p) { p->gemm = gemm; amx_mfu_add_param(p, "x", 1, 2, 3); }',
            "built for version 99": "#undef AMX_MFU_PLUGIN_VERSION\n"
            "#define AMX_MFU_PLUGIN_VERSION 99\nAMX_MFU_PLUGIN(p) { (void)p; }",
        }
        for words, source in sources.items():
            (self.folder / "bad.c").write_text(f"{HEAD}{source}\n")
            self.assertIn(words, self.refusal("gemm --provider bad.c"))
        (self.folder / "text.so").write_text("words")
        self.assertIn("text.so", self.refusal("gemm --provider text.so"))
        self.assertIn("cannot read absent.c", self.refusal("gemm --provider absent.c"))
        self.assertIn("is no file", self.refusal("gemm --provider ./"))
        self.assertIn("--cflags needs a source", self.refusal("gemm --cflags -O3"))
        self.assertIn("quote", self.refusal('gemm --provider bad.c --cflags "-D\'"'))
        self.assertIn("name it in CC", self.refusal("gemm --provider bad.c", CC="no-such-cc"))

    def test_a_build_follows_its_headers_and_flags(self) -> None:
        name = "my $(kernel) 'é'.c"
        (self.folder / name).write_text(
            f'\ufeff{HEAD}#include "name.h"\n{EMPTY}'
            "AMX_MFU_PLUGIN(p) { p->gemm = gemm; p->name = NAME MORE; }\n".replace("\n", "\r\n"),
            encoding="utf-8",
        )
        flags = shlex.quote("""-DMORE='" $HOME"'""")
        line = f"check --provider {shlex.quote(name)} {SHAPE} --layer op --cflags {flags}"
        for word in ("first", "second"):
            (self.folder / "name.h").write_text(f'#define NAME "{word}"\n')
            (row,) = self.records(line, status=1)
            self.assertEqual(row["impl"], f"{word} $HOME")
        self.assertIn("wrong in nearly all of it", row["note"])


if __name__ == "__main__":
    unittest.main()
