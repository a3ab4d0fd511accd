"""Runs the commands of docs/plugins.md, and the examples, with no checkout in reach."""

import os
import re
import shlex
import shutil
import subprocess
import unittest

import command
from workshop import ROOT, Workshop

PAGE = (ROOT / "docs/plugins.md").read_text()
SLOW = os.environ.get("AMX_MFU_TEST_SLOW") == "1"


def blocks(language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


class WithExamples(Workshop):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        shutil.copytree(ROOT / "examples", cls.folder / "examples")


class Examples(WithExamples):
    def test_the_smallest_plugin_is_the_example(self) -> None:
        source = (ROOT / "examples/plain.c").read_text()
        self.assertEqual(blocks("c")[0], source)
        self.assertLess(len(source.splitlines()), 20)

    def test_every_layer_beside_the_others(self) -> None:
        rows = self.records(
            "chain --provider examples/plain.c,native,onednn --format bf16 --rehearse --threads 1"
        )
        mine = [r for r in rows if r["provider"] == "examples/plain.c"]
        self.assert_all_ok(mine)
        self.assertEqual((len(mine), len(rows)), (21, 63))

    def test_other_families_of_model(self) -> None:
        rows = self.records(
            "check --provider examples/plain.c --model vit-tiny,vim-tiny --format bf16 --tokens 3"
            " --phase prefill --threads 1 --layer task"
        )
        declined = [(r["model"], r["task"]) for r in rows if r["status"] != "ok"]
        self.assertEqual(declined, [("vim-tiny", "ssm_conv"), ("vim-tiny", "block")])
        notes = {r["task"]: r["note"] for r in rows}
        self.assertIn("the scan is native's", notes["ssm_scan"])

    def test_the_tile_example(self) -> None:
        given = "--provider examples/tiles.c --format bf16,a8w8 --threads 2"
        found = self.records(f"check --isa model {given} --m 64 --n 96 --k 128", kind=None)
        self.assert_all_ok([r for r in found if r["type"] != "context"])
        rows = self.records(f"predict {given} --m 64 --n 256 --k 128 --layer all")
        self.assert_all_ok(rows)
        self.assertTrue(1 > rows[0]["mfu"] > rows[1]["mfu"] > 0, "the op adds a pass")


@unittest.skipUnless(SLOW, "set AMX_MFU_TEST_SLOW=1")
class Commands(WithExamples):
    def test_commands(self) -> None:
        lines = [line for block in blocks("sh") for line in block.splitlines()]
        # tests/emulated runs that one.
        lines = [line for line in lines if "tools/emulate" not in line]
        self.assertGreater(len(lines), 5)
        for line in lines:
            done = subprocess.run(
                line.replace("tools/run", shlex.quote(command.PROGRAM)),
                shell=True,
                cwd=self.folder,
                env={**os.environ, **self.env},
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(done.returncode, 0, f"{line}\n{done.stdout}{done.stderr}")
            if " check " in line:
                self.assertRegex(done.stdout, r"[1-9]\d* right, 0 wrong")
            elif "--provider" in line:
                self.assertRegex(done.stdout, r"\.(c|cpp|so) ran: ")


if __name__ == "__main__":
    unittest.main()
