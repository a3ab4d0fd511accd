"""Each model type has the layers that transformers' own class builds."""

import os
import subprocess
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


@unittest.skipUnless(os.environ.get("AMX_MFU_TEST_SLOW"), "needs PyTorch: set AMX_MFU_TEST_SLOW=1")
class Transformers(unittest.TestCase):
    def test_every_type(self):
        python = HERE.parents[1] / "tools/reference-python"
        subprocess.run(
            [python, HERE / "against_transformers.py", os.environ["AMX_MFU"]], check=True
        )


if __name__ == "__main__":
    unittest.main()
