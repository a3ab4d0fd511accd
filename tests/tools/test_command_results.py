"""What the commands report, on tiny cases. Nothing here depends on how long anything takes."""

import csv
import ctypes.util
import io
import itertools
import math
import os
import re
import shlex
import unittest
from pathlib import Path

from command import FAULTY, SHAPE, TINY, Record, records, run

IDENTITY = (
    "model task format phase tokens context batch m n k layer provider kernel params sparsity "
    "impl isa threads cache source status flops bytes error repro"
)
FIGURES = "seconds seconds_low seconds_high peak_gflops mfu mfu_nominal clock_ghz bandwidth_util"
PARTS = ["proj_q", "proj_k", "proj_v", "sdpa", "proj_o", "mlp"]
LAYERS = ["kernel", "op", "task"]
MANUAL = Path(__file__).parents[2] / "docs"


def pick(row: Record, keys: str) -> Record:
    return {key: row[key] for key in keys.split()}


class Chain(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.context, *cls.rows = records(f"{TINY} --format bf16,a8w8", kind=None)

    def test_covers_every_task_layer_and_provider(self) -> None:
        found = [(r["format"], r["task"], r["layer"], r["provider"]) for r in self.rows]
        wanted = itertools.product(
            ["bf16", "a8w8"], [*PARTS, "block"], LAYERS, ["native", "onednn"]
        )
        self.assertEqual(found, list(wanted))
        self.assertEqual({(r["status"], r["source"]) for r in self.rows}, {("ok", "measured")})
        self.assertEqual(pick(self.context, "type schema"), {"type": "context", "schema": 1})

    def test_figures_follow_from_one_another(self) -> None:
        for row in self.rows:
            self.assertTrue(0 < row["seconds_low"] <= row["seconds"] <= row["seconds_high"])
            rate = row["flops"] / row["seconds"] / 1e9
            self.assertAlmostEqual(row["mfu"] * row["peak_gflops"] / rate, 1)
            self.assertAlmostEqual(row["mfu_nominal"] * row["nominal_gflops"] / rate, 1)
            traffic = row["bytes"] / row["seconds"] / 1e9
            self.assertAlmostEqual(row["bandwidth_util"] * row["bandwidth_gbs"] / traffic, 1)
            self.assertEqual(row["cache"], "hot" if row["layer"] == "kernel" else "cold")

    def test_a_task_has_one_peak_and_one_count(self) -> None:
        for _, rows in itertools.groupby(self.rows, lambda r: (r["format"], r["task"])):
            self.assertEqual(len({(r["peak_gflops"], r["flops"]) for r in rows}), 1)

    def test_a_block_below_the_task_layer_is_a_sum(self) -> None:
        for block in self.rows:
            if block["task"] == "block" and block["layer"] != "task":
                same = "format layer provider"
                rows = [r for r in self.rows if pick(r, same) == pick(block, same)]
                for key in ("seconds", "flops", "bytes"):
                    total = sum(r[key] for r in rows if r["task"] in PARTS)
                    self.assertTrue(math.isclose(block[key], total, rel_tol=1e-6))

    def test_the_manual_has_every_field(self) -> None:
        others = records("machine", kind=None) + records("tasks", kind=None)
        others += records("kernels", kind=None)
        manual = (MANUAL / "records.md").read_text()
        for key in {key for record in [self.context, *self.rows, *others] for key in record}:
            self.assertIn(f"`{key}`", manual)


class Cases(unittest.TestCase):
    def assert_reproduces(self, row: Record) -> None:
        program, *arguments = shlex.split(row["repro"])
        (again,) = records(shlex.join(arguments), program=program)
        self.assertEqual(pick(again, IDENTITY), pick(row, IDENTITY))

    def test_repro_gives_the_same_row_alone(self) -> None:
        for arguments in (
            f"{TINY} --task block --format woi4 --layer op --cache hot --seed 9 --pages 4k",
            "--isa model --model tiny --task sdpa --phase decode --context 9 --batch 2",
            f"gemm {SHAPE} --provider native --set kc=32,64 --time 0.001",
            f"check {SHAPE}",
            "check --task mlp --kernel default --format a8w8",
        ):
            with self.subTest(arguments):
                self.assert_reproduces(records(arguments)[-1])

    def test_settings_multiply_variants_and_not_peers(self) -> None:
        rows = records(
            f"gemm {SHAPE} --kernel default,generic --set mc=8,16 --set kc=32 --rehearse"
        )
        names = ["native"] * 2 + ["native generic"] * 2 + ["onednn"]
        settings = ["mc=8 kc=32", "mc=16 kc=32"] * 2 + [""]
        self.assertEqual([(r["label"], r["params"]) for r in rows], list(zip(names, settings)))

    def test_gemm_shows_every_variant_of_the_unit(self) -> None:
        *ours, peer = records(f"gemm {SHAPE} --rehearse")
        variants = [k["kernel"] for k in records("kernels", "kernel") if k["isa"] == peer["isa"]]
        self.assertEqual([row["kernel"] for row in ours], variants)

    def test_a_provider_can_face_itself(self) -> None:
        rows = records(f"{TINY} --task mlp --format bf16 --layer op --provider native,native")
        self.assertEqual([row["label"] for row in rows], ["native", "native#2"])

    def test_full_adds_decode_the_head_and_the_fused_peer(self) -> None:
        rows = records("--full --rehearse --format bf16 --layer task --threads 1")
        self.assertEqual(len(rows), 2 * 8 * 3)
        self.assertEqual({r["tokens"] for r in rows if r["phase"] == "decode"}, {1})

    def test_nothing_emulated_has_a_figure(self) -> None:
        guest = {"AMX_MFU_EMULATED": "1"}
        for flags, env in (("--isa model", {}), ("", guest), ("--rehearse", guest)):
            context, *rows = records(f"{TINY} --format bf16 {flags}", kind=None, env=env)
            self.assertEqual({(r["status"], r["source"]) for r in rows}, {("ok", "emulated")})
            self.assertEqual({v for r in rows for v in pick(r, FIGURES).values()}, {None})
            roofs = pick(context, "bf16_peak_gflops bandwidth_gbs nominal_ghz region_seconds")
            self.assertEqual(set(roofs.values()), {None})
            self.assertNotRegex(run(f"machine {flags}", env=env).stdout, "GFLOP|GB/s|nominal")

    def test_threads_are_placed_whatever_openmp_did_first(self) -> None:
        keys = "threads cpus pinned"
        (usual,) = records("machine --rehearse", "context")
        (bound,) = records("machine --rehearse", "context", env={"OMP_PROC_BIND": "true"})
        self.assertEqual(pick(bound, keys), pick(usual, keys))
        cpu = max(os.sched_getaffinity(0))
        (crowded,) = records(
            "machine --threads 3", "context", preexec_fn=lambda: os.sched_setaffinity(0, {cpu})
        )
        self.assertEqual(pick(crowded, keys), {"threads": 3, "cpus": str(cpu), "pinned": True})
        self.assertIn("take turns on 1 CPU", crowded["warnings"])

    def test_a_second_openmp_runtime_is_reported(self) -> None:
        (context,) = records("machine --rehearse", "context")
        self.assertNotIn("OpenMP", context["warnings"])
        other = ctypes.util.find_library("omp" if "gomp" in context["openmp"] else "gomp")
        env = {"LD_PRELOAD": other or "", "ASAN_OPTIONS": "verify_asan_link_order=0"}
        (doubled,) = records("machine --rehearse", "context", env=env)
        if not other or (other == "libgomp.so.1" and doubled["openmp"] == context["openmp"]):
            self.skipTest("there is no other runtime to load")
        self.assertIn("two OpenMP runtimes", doubled["warnings"])

    def test_tasks_counts_as_by_hand(self) -> None:
        model, *tasks = records("tasks", kind=None)
        self.assertEqual(pick(model, "kind hidden"), {"kind": "dense", "hidden": 2048})
        flops = {task["task"]: task["flops"] for task in tasks}
        self.assertEqual(flops["mlp"], 3 * 2 * 512 * 2048 * 8192)
        self.assertEqual(flops["sdpa"], 4 * 32 * 64 * 512 * 513 // 2)


class Faults(unittest.TestCase):
    def test_a_bad_case_gets_no_mfu_and_fails_the_run(self) -> None:
        flags = f"gemm {SHAPE} --kernel default --time 0.001 --provider native,"
        context, *rows = records(f"{flags}wrong,failing", None, 1, program=FAULTY)
        self.assertEqual([r["status"] for r in rows], ["ok", "wrong", "failed"])
        self.assertEqual([r["mfu"] is None for r in rows], [False, True, True])
        self.assertEqual(rows[2]["note"], "gave up")
        self.assertIn("this peer is old", context["warnings"])
        _, skipped = records(f"{flags}unsupported", program=FAULTY)
        self.assertEqual(skipped["status"], "unsupported")

    def test_check_covers_every_variant_that_runs(self) -> None:
        for isa in ("auto", "model"):
            rows = records(f"check --isa {isa} --format a8w8 --layer op")
            listed = [k for k in records(f"kernels --isa {isa}", "kernel") if k["runs"]]
            names = {"native"} | {f"native {k['kernel']}" for k in listed}
            self.assertEqual({r["label"] for r in rows}, names)
            self.assertEqual({r["threads"] for r in rows}, {1, 2})
            self.assertLessEqual({1, 31, 33}, {r["k"] for r in rows})

    def test_the_default_kernels_draw_no_warning(self) -> None:
        found = records("check --isa model --kernel default", None)
        self.assertEqual([r for r in found if r["type"] == "hazard"], [])
        self.assertTrue(any(":tdp" in r["impl"] for r in found if r["type"] == "result"))

    def test_check_names_what_is_wrong(self) -> None:
        done = run(f"check {SHAPE} --provider wrong --seed 5", program=FAULTY)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"(?s)seed 5.*BAD.*Rerun: .* --provider wrong")

    def test_check_names_a_case_that_overruns_its_buffer(self) -> None:
        done = run(f"check {SHAPE} --provider overrunning", program=FAULTY)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "out of bounds in: .* check --m 5 .* --provider overrunning")

    def test_a_hazard_fails_the_check_even_with_right_results(self) -> None:
        flags = f"check {SHAPE} --isa model --provider hazard"
        (found,) = [h for h in records(flags, "hazard", 1, program=FAULTY) if h["file"] == "mine.c"]
        self.assertEqual(pick(found, "line severity"), {"line": 7, "severity": "error"})
        self.assertRegex(run(flags, program=FAULTY).stdout, r"Error: +mine\.c:7")


class Forms(unittest.TestCase):
    def test_everything_for_people_fits_the_page(self) -> None:
        names = ["chain", "gemm", "check", "machine", "kernels", "tasks"]
        for arguments in (
            f"{TINY} --full --format a8w8 --task sdpa,block --context 8",
            f"{TINY} --task mlp --format bf16 --layer op --cache all --tokens 1-2 --kernel all",
            f"{TINY} --isa model --task block",
            f"gemm {SHAPE} --m 1-2 --n 8 --k 8 --layer all --time 0.001 --set mc=8",
            "machine",
            "kernels",
            "tasks --model all --phase all",
            "--help",
            *(f"{name} --help" for name in names),
        ):
            done = run(arguments)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertLessEqual(max(map(len, done.stdout.splitlines())), 100, done.stdout)
            self.assertNotRegex(done.stdout, r"\bnan\b|\binf\b")
            self.assertNotIn("\r", done.stderr)

    def test_the_manual_has_every_flag(self) -> None:
        manual = (MANUAL / "commands.md").read_text()
        helps = run("chain --help").stdout + run("gemm --help").stdout
        for flag in re.findall(r"^  (-[-a-z]+)", helps, re.MULTILINE):
            self.assertRegex(manual, f"`{flag}[` ]")

    def test_csv_has_the_same_rows_as_jsonl(self) -> None:
        flags = f"gemm {SHAPE} --isa model"
        rows = list(csv.DictReader(io.StringIO(run(f"{flags} -o csv").stdout)))
        wanted = records(flags)
        self.assertEqual([list(row) for row in rows], [list(row) for row in wanted])
        self.assertEqual([row["impl"] for row in rows], [row["impl"] for row in wanted])


if __name__ == "__main__":
    unittest.main()
