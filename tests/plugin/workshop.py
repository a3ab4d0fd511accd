"""A folder in which the tests write, build and run plug-ins, with a cache of its own."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import command

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
HAS_AMX = "amx_tile" in Path("/proc/cpuinfo").read_text()


class Workshop(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.env = {"XDG_CACHE_HOME": str(cls.folder / "cache"), "OMP_WAIT_POLICY": "passive"}

    def run_command(self, arguments: str, **env: str) -> subprocess.CompletedProcess[str]:
        return command.run(arguments, env={**self.env, **env}, cwd=self.folder)

    def records(
        self, arguments: str, kind: str | None = "result", status: int = 0
    ) -> list[command.Record]:
        return command.records(arguments, kind, status, env=self.env, cwd=self.folder)

    def refusal(self, arguments: str, **env: str) -> str:
        done = self.run_command(arguments, **env)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        return done.stderr

    @classmethod
    def compile(cls, source: Path, library: str, flags: str = "") -> None:
        words = [os.environ.get("CC", "cc"), "-O1", "-shared", "-fPIC", str(source), "-o", library]
        subprocess.run([*words, *shlex.split(flags), "-lm"], cwd=cls.folder, check=True)

    def assert_all_ok(self, rows: list[command.Record]) -> None:
        self.assertTrue(rows)
        self.assertEqual([(r["repro"], r["note"]) for r in rows if r["status"] != "ok"], [])
