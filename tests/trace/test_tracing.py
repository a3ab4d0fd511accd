#!/usr/bin/env python3
"""The tracer and `tools/emulate predict`, end to end. The first run builds the emulator."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "emulated"))

from emulate_case import EmulateCase
from emulator.host import ROOT, set_up

TURN = """\
tileloadd tmm1  16 rows of 32 bytes, 192 apart, at 0x100000{0:02x}
tileloaddt1 tmm2  8 rows of 64 bytes, 384 apart, at 0x100100{0:02x}
tdpbssd tmm0
prefetcht1 byte  1 bytes, at 0x100040{0:02x}
add rax
dec ecx
jnz .-36
"""
KNOWN_STREAM = f"""\
tilezero tmm0
mov r8d
mov ecx
mov rax
{TURN.format(0)}{TURN.format(64)}{TURN.format(128)}\
tilestored ds  16 rows of 64 bytes, 192 apart, at 0x10020000
tilerelease
mov eax
kmovw k1
vmovups zmm1  64 bytes, at 0x10030000
vaddps zmm2  4 bytes, at 0x10030004
vmovups zmmword  64 bytes, at 0x10040000
vmovdqu xmm3  16 bytes
kxnorw k2
vgatherdps xmm4  4 bytes, at 0x10000000
vgatherdps xmm4  4 bytes, at 0x10000190
vgatherdps xmm4  4 bytes, at 0x1000001c
vgatherdps xmm4  4 bytes, at 0x10001f40
lea rsi
add rdi
movsq qword  8 bytes, at 0x10050000
movsq qword  8 bytes, at 0x10060000
ret
"""


def gist(line: str) -> str:
    """The first two words of an instruction, and its access unless that is to the program."""
    code, _, access = line.partition("  ; ")
    words = " ".join(re.findall(r"[\w.-]+", code)[:2])
    return f"{words}  {re.sub(r', at 0x[0-9a-f]{9,}', '', access)}".strip()


class Tracer(EmulateCase):
    def test_a_known_stream_is_recorded_exactly(self) -> None:
        self.assertTrue(set_up("BUILD_TARGET=tracing build_into build"))
        source = Path(__file__).with_name("known_stream.c")
        subprocess.run(["gcc", "-O2", f"-I{ROOT}", source, "-o", self.folder / "known"], check=True)
        for words, sums in (((), b"15 3\n"), (("skipping",), b"0 0\n")):
            result = self.emulate("--trace", "a trace", "--program", "./known", *words)
            self.assertEqual((result.returncode, result.stdout), (0, sums), result.stderr)
            show = [ROOT / "build/amx-mfu-show", "stream", self.folder / "a trace"]
            lines = subprocess.check_output(show, text=True).splitlines()
            first = next(i for i, line in enumerate(lines) if line.startswith("ldtilecfg")) + 1
            wanted = KNOWN_STREAM.splitlines()
            self.assertEqual([gist(line) for line in lines[first:][: len(wanted)]], wanted)
            # Only the call and the commands are around it: nothing of the kernel's page faults.
            self.assertLess(len(lines), len(wanted) + 20)
            self.assertEqual(lines[-1], "; a note of 5 bytes")


class Predict(EmulateCase):
    def setUp(self) -> None:
        super().setUp()
        own_cache = mock.patch.dict(os.environ, AMX_MFU_TRACES=str(self.folder / "traces"))
        own_cache.start()
        self.addCleanup(own_cache.stop)

    def rows(self, *words: str) -> list[dict]:
        result = self.emulate(*words, "-o", "jsonl")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.messages = result.stderr.decode()
        rows = [row for row in map(json.loads, result.stdout.splitlines()) if "layer" in row]
        for row in rows:
            self.assertEqual((row["source"], row["status"]), ("predicted", "ok"), row)
            self.assertTrue(0 < row["mfu"] <= row["busy"] + 1e-6 < 1, row)
        return rows

    def test_the_shortcuts_hardly_change_the_cycles(self) -> None:
        flags = "--model tiny --tokens 32 --task block --layer task"
        case = ["predict", *flags.split(), "--format", "a8w8,womxfp4"]
        # On a team too, where a share of the block relies on what its first thread has done.
        quick = [row for row in self.rows(*case, "--threads", "1,7") if row["threads"] == 1]
        real = self.rows("--env", "AMX_MFU_NO_SHORTCUTS=1", *case, "--threads", "1")
        self.assertEqual([row["provider"] for row in quick], ["native", "onednn"] * 2)
        for short, whole in zip(quick, real):
            # Quantising saves a division on each row of zeros, which shows in rows this short.
            allowed = 0.04 if short["format"] == "a8w8" else 0.02
            self.assertAlmostEqual(short["cycles"] / whole["cycles"], 1, delta=allowed, msg=short)

    def test_one_thread_does_its_share_and_is_recorded_once(self) -> None:
        flags = "--m 256 --n 1920 --k 256 --format bf16 --kernel default"
        case = ["--env", "ONEDNN_VERBOSE=all", "predict", *flags.split()]
        rows = self.rows(*case, "--threads", "60,1")
        self.assertIn("nthr:60", self.messages)
        if ",platform,cache," in self.messages:  # Older versions do not tell.
            self.assertIn("L1d:48KB,L2:2048KB,L3:300MB(60cores", self.messages)
        self.assertEqual(len(rows), 4)
        products = 256 * 1920 * 256 / (16 * 16 * 32)
        for row in rows:
            share = row["busy"] * row["cycles"] / 16 * row["threads"] / products
            self.assertTrue(0.99 < share < (1.01 if row["threads"] == 1 else 2.01), row)
        self.assertEqual(self.rows(*case, "--threads", "60,1"), rows)
        self.assertNotIn("onednn_verbose", self.messages)

    def test_bad_input_is_refused(self) -> None:
        for words in ("--machine nothing", "--what-if exp2", "--threads 61", "--provider none"):
            result = self.emulate("predict", *words.split())
            self.assertEqual((result.returncode, result.stdout), (2, b""), words)


if __name__ == "__main__":
    unittest.main()
