"""tools/emulate as a user runs it. Each test boots the emulator, building it on first use."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from emulate_case import EMULATE, EmulateCase


def setUpModule() -> None:
    # Keeps the messages of a first build out of the tests' standard error.
    subprocess.run([EMULATE, "--program", "true"], check=True)


def processes() -> list[str]:
    return [entry.name for entry in Path("/proc").glob("[0-9]*")]


def status_of(pid: str) -> str:
    try:
        return Path(f"/proc/{pid}/status").read_text(errors="replace")
    except OSError:
        return ""


def is_running(pid: str) -> bool:
    status = status_of(pid)
    return bool(status) and "State:\tZ" not in status


class Guest(EmulateCase):
    def test_bytes_arguments_environment_and_status(self) -> None:
        data = bytes(range(256)) * 500
        (self.folder / "data").write_bytes(data)
        script = """#!/usr/bin/env bash
            cat data
            printf '[%s]' "$@" "$NAME" "$AMX_MFU_EMULATED" "$PWD" $(ls /sys/class/net) >&2
            sleep 1000 &
            exit 37
        """
        words = ["data", "a b", "", "'\"", "$HOME `id` *", "two\nlines", "é", "--cpu"]
        variables = ["--env", "NAME=a '$b'=c", "--env", "AMX_MFU_EMULATED=0"]
        result = self.emulate(*variables, "--program", self.write("a=b", script), *words)
        printed = [*words, "a '$b'=c", "1", self.folder.resolve(), "lo"]
        self.assertEqual(result.stderr.decode(), "".join(f"[{word}]" for word in printed))
        self.assertEqual((result.returncode, result.stdout), (37, data))

    def test_files_go_in_and_come_back(self) -> None:
        self.write("in/deep/one", "1")
        self.write("old rows", "old ")
        script = """#!/bin/sh
            cat in/deep/one "$TWO" >>"$2"
            echo page >page; echo stray >stray
            mkdir -p tree/sub; echo leaf >tree/sub/leaf
        """
        two = self.write("two", "2")
        result = self.emulate(
            *("--file", "in", "--file", two, "--env", f"TWO={two}", "--fetch", "tree"),
            *("--fetch", "absent", "--program", self.write("run", script)),
            *("--out", "old rows", "--out=page", "--out=unwritten"),
        )
        self.assertEqual(result.stderr, b"emulate: --fetch: the guest has no absent\n")
        self.assertEqual(result.returncode, 125)
        for name, text in (("old rows", "old 12"), ("page", "page\n"), ("tree/sub/leaf", "leaf\n")):
            self.assertEqual((self.folder / name).read_text(), text)
        self.assertFalse((self.folder / "stray").exists() or (self.folder / "unwritten").exists())

    def test_two_names_for_a_library_give_one_copy(self) -> None:
        self.write("count.c", "int count(void) { static int calls; return ++calls; }")
        self.write("user.c", "int count(void); int use(void) { return count(); }")
        self.write("main.c", "int count(void), use(void); int main() { use(); return count(); }")
        recipe = """mkdir -p lib real bin
            gcc -shared -fPIC count.c -o lib/libalias.so
            gcc -shared -fPIC user.c -o lib/libuser.so -Llib -lalias -Wl,-rpath,'$ORIGIN'
            gcc -shared -fPIC count.c -o real/libcount.so
            ln -sf ../real/libcount.so lib/libalias.so
            gcc main.c -o bin/main -Lreal -Llib -lcount -luser \
                -Wl,-rpath,'$ORIGIN/../real:$ORIGIN/../lib'
        """
        subprocess.run(["sh", "-ec", recipe], cwd=self.folder, check=True)
        script = 'bin/main; echo $?; [ lib/libalias.so -ef real/libcount.so ] && kill -ILL "$$"'
        result = self.emulate("--file", "bin", "--program", "sh", "-c", script)
        self.assertEqual((result.stdout, result.stderr), (b"2\n", b""))
        self.assertEqual(result.returncode, 128 + signal.SIGILL)

    def test_each_cpu_at_the_same_time(self) -> None:
        probe = """#include <cpuid.h>
            #include <stdio.h>
            int main(void) {
                unsigned a, b, c, d, a1, unused;
                __cpuid_count(7, 0, a, b, c, d);
                __cpuid_count(7, 1, a1, unused, unused, unused);
                printf("[%u, %u, %u]", a1 >> 5 & 1, d >> 24 & 1, a1 >> 21 & 1);
            }
        """
        source = self.write("probe.c", probe)
        subprocess.run(["gcc", source, "-o", self.folder / "probe"], check=True)
        bf16_tiles_fp16 = {"spr": [1, 1, 0], "spr-fp16": [1, 1, 1], "avx512": [1, 0, 0]}
        with ThreadPoolExecutor() as pool:
            runs = {
                cpu: pool.submit(self.emulate, "--cpu", cpu, "--program", "probe")
                for cpu in bf16_tiles_fp16
            }
        found = {cpu: json.loads(run.result().stdout) for cpu, run in runs.items()}
        self.assertEqual(found, bf16_tiles_fp16)

    def test_a_hang_times_out_with_its_output(self) -> None:
        hang = "echo so far; while :; do :; done"
        result = self.emulate("--timeout", "15", "--program", "sh", "-c", hang)
        self.assertEqual((result.returncode, result.stdout), (124, b"so far\n"))
        self.assertIn(b"timed out after 15 s", result.stderr)

    def test_a_guest_without_a_status_fails(self) -> None:
        result = self.emulate("--program", "sh", "-c", "/.emulator/bin/reboot -f")
        self.assertEqual(result.returncode, 125)
        self.assertIn(b"without an exit status", result.stderr)

    def test_files_must_fit_in_memory(self) -> None:
        os.truncate(self.write("large", ""), 100 << 20)
        result = self.emulate("--memory", "256", "--program", "true", "large")
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"need --memory", result.stderr)

    def test_output_streams_and_signals_leave_no_emulator(self) -> None:
        command = [EMULATE, "--program", "sh", "-c", "echo up; while :; do :; done"]
        # A background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        environment = {**os.environ, "TMPDIR": str(self.folder)}
        for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
            self.assertEqual(list(self.folder.iterdir()), [])
            with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as run:
                assert run.stdout is not None
                self.assertEqual(run.stdout.readline(), b"up\n")
                (bochs,) = (pid for pid in processes() if f"PPid:\t{run.pid}\n" in status_of(pid))
                run.send_signal(number)
            self.assertEqual(run.returncode, status)
            deadline = time.monotonic() + 5
            while is_running(bochs) and time.monotonic() < deadline:
                time.sleep(0.05)
            self.assertFalse(is_running(bochs))


if __name__ == "__main__":
    unittest.main()
