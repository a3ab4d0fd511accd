"""What the tests of tools/emulate share."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"
EMULATE = TOOLS / "emulate"
sys.path.insert(0, str(TOOLS))


class EmulateCase(unittest.TestCase):
    """Each test has an empty folder, with an awkward name, as its working folder."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="it's $a test ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
        return path

    def emulate(self, *words: str | Path) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([EMULATE, *words], cwd=self.folder, capture_output=True, check=False)
