"""What `import` makes of each format, of damaged and oddly saved logs, and of its flags."""

from __future__ import annotations

import csv
import gzip
import io
import json
import tempfile
import unittest
from pathlib import Path

from command import Record, parse, records, run

SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples"
XEON = "--machine xeon-8580"
CORE_PEAK = 2.3e9 * 1024

HEAD = (
    "onednn_verbose,v1,info,oneDNN v3.7.1 (commit 0)\n"
    "onednn_verbose,v1,info,cpu,runtime:OpenMP,nthr:8\n"
    "onednn_verbose,v1,info,cpu,isa:Intel AVX-512 and Intel AMX with bfloat16\n"
)
REORDER = "onednn_verbose,v1,primitive,exec,cpu,reorder,jit:uni,undef,src:f32 dst:bf16,,,8x8,1\n"


def matmul(
    sizes: str = "64x256:256x128",
    ms: str = "0.5",
    impl: str = "brg_matmul:avx10_1_512_amx",
    types: str = "src:bf16::blocked:ab::f0 wei:bf16::blocked:ab::f0",
) -> str:
    return f"onednn_verbose,v1,primitive,exec,cpu,matmul,{impl},undef,{types},,,{sizes},{ms}\n"


def imported(log: str, flags: str = XEON) -> tuple[Record, list[Record]]:
    found = records(f"import - {flags}", None, input=log)
    return found[1], [row for row in found if row["type"] == "result"]


def llama_bench(**fields: object) -> Record:
    usual = {"model_type": "llama 1B BF16", "model_n_params": 1235814432, "n_threads": 4}
    return {**usual, "n_prompt": 0, "n_gen": 0, "avg_ns": 2 * 10**9, "samples_ns": [1], **fields}


def task_flops(flags: str) -> dict[str, int]:
    return {row["task"]: row["flops"] for row in records(f"tasks {flags}", "task")}


@unittest.skipUnless(SAMPLES.is_dir(), "the public samples are not here")
class Samples(unittest.TestCase):
    def test_each_matches_its_label(self) -> None:
        for folder in SAMPLES / "onednn-verbose", SAMPLES / "openvino":
            table = (folder / "EXPECTED.tsv").read_text().splitlines()
            for expected in csv.DictReader(table, delimiter="\t"):
                name = expected.pop("file")
                (log,) = records(f"import {name} {XEON}", "import", cwd=folder)
                log["rows"] = log["exec_lines"] + log["idle_lines"]
                log["executed_rows"] = log["exec_lines"]
                for key, value in expected.items():
                    self.assertAlmostEqual(log[key], float(value), 5, f"{name}: {key}")
                self.assertEqual(log["damaged_lines"], 0, name)


class OneDnn(unittest.TestCase):
    def test_mfu_is_of_the_median_call(self) -> None:
        log, (row,) = imported(HEAD + matmul(ms="9") + 2 * matmul() + REORDER)
        flops = 2 * 64 * 128 * 256
        self.assertEqual((row["m"], row["n"], row["k"], row["calls"]), (64, 128, 256, 3))
        self.assertAlmostEqual(row["mfu"], flops / 0.5e-3 / (8 * CORE_PEAK))
        self.assertEqual((log["gemm_flops"], log["total_ms"]), (3 * flops, 11))
        self.assertAlmostEqual(log["reorder_share"], 1 / 11)
        self.assertEqual((row["source"], row["warning"]), ("imported", None))

    def test_the_peak_follows_the_type_and_threads(self) -> None:
        for types, factor in ("src:u8 wei:s8", 2), ("src:bf16 wei:u4", 1), ("src:f32", 1 / 16):
            line = matmul(types=types, impl="brg:avx512_core")
            _, (row,) = imported(HEAD + line, f"{XEON} --threads 3")
            self.assertAlmostEqual(row["peak_gflops"], 3 * factor * CORE_PEAK / 1e9)

    def test_batches_broadcast_and_unknown_sizes_count_nothing(self) -> None:
        for sizes, flops in {
            "2x1x3x4:1x5x4x6": 2 * 10 * 3 * 4 * 6,
            "46341x46341:46341x46341": 2 * 46341**3,
            "*x4:4x6": 0,
            "3x4:5x6": 0,
            "9999999999x9999999999:9999999999x9": 0,
        }.items():
            log, _ = imported(matmul(sizes))
            self.assertEqual((log["gemm_flops"], log["unsized_lines"]), (flops, not flops), sizes)

    def test_a_decimal_comma_is_read_and_a_missing_field_is_flagged(self) -> None:
        log, _ = imported(HEAD + matmul(ms="1,25"))
        self.assertEqual((log["total_ms"], log["gemm_flops"]), (1.25, 2 * 64 * 128 * 256))
        log, _ = imported(HEAD + REORDER + matmul(sizes=""))
        self.assertEqual((log["gemm_flops"], log["unsized_lines"] + log["damaged_lines"]), (0, 1))

    def test_each_matmul_off_amx_is_warned_of(self) -> None:
        lines = HEAD + matmul() + matmul(ms="2", impl="ref:any") + matmul(ms="1", impl="brg:avx2")
        _, rows = imported(lines)
        marks = [(row["missed_amx"], row["reference"]) for row in rows]
        self.assertEqual(marks, [(True, True), (True, False), (False, False)])
        shown = run(f"import - {XEON}", input=lines).stdout
        self.assertIn("fell to a reference implementation: ref:any", shown)
        self.assertIn("missed AMX: brg:avx2", shown)

    def test_every_line_is_accounted_for(self) -> None:
        torn = matmul()[:90] + "\n"
        lines = f"{HEAD}loading\n\n[rank0] {matmul()}{torn}{matmul(ms='nan')}50%\r{matmul()}"
        log, _ = imported(lines)
        counts = [log[f"{kind}_lines"] for kind in ("exec", "untimed", "skipped", "damaged")]
        self.assertEqual(counts, [2, 3, 4, 2])
        self.assertIn("line 7", log["warnings"])
        noted = run(f"import - {XEON} -o csv", input=lines).stderr
        self.assertIn("4 lines skipped (2 damaged)", noted)

    def test_a_huge_line_hides_nothing_after_it(self) -> None:
        log, _ = imported("x" * 10**6 + "\n" + matmul())
        self.assertEqual((log["exec_lines"], log["skipped_lines"]), (1, 1))

    def test_more_shapes_than_are_listed_still_add_up(self) -> None:
        lines = "".join(matmul(f"{m}x2:2x2", str(m)) for m in range(1, 9001))
        (log,) = records(f"import - {XEON}", "import", input=lines)
        self.assertEqual((log["gemm_flops"], log["total_ms"]), (8 * 40504500, 40504500))
        self.assertIn("4904 calls", log["warnings"])

    def test_another_machines_log_gets_no_mfu_from_this_one(self) -> None:
        log, (row,) = imported(HEAD + matmul(), "--isa generic")
        self.assertIsNone(row["mfu"])
        self.assertIn("--machine", log["warnings"])
        log, (row,) = imported(matmul(impl="brg:avx2"), "--isa generic --threads 1")
        self.assertGreater(row["mfu"], 0)
        self.assertIn("this machine", log["peak"])

    def test_replay_measures_the_heaviest_shapes(self) -> None:
        lines = matmul("2x5x33:1x33x19", "3") + matmul("4x8:8x4", "1") + matmul("3x9:9x7", "2")
        flags = f"{XEON} --replay --heaviest 2 --time 0.001"
        shown = run(f"import - {flags} -o csv", input=lines).stdout
        rows = [row for row in csv.DictReader(io.StringIO(shown)) if row["source"] == "measured"]
        self.assertEqual(
            [(row["m"], row["provider"], row["status"], row["log_seconds"]) for row in rows],
            [
                (m, provider, "ok", seconds)
                for m, seconds in (("10", "0.003"), ("3", "0.002"))
                for provider in ("native", "onednn")
            ],
        )
        self.assertIn(" gemm --m 10 --n 19 --k 33 ", rows[0]["repro"])
        self.assertNotIn("--machine", rows[0]["repro"])


class WithoutShapes(unittest.TestCase):
    COUNTERS = (
        "layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms)\n"
        "m.layers.0.self_attn.k_proj/MatMul;EXECUTED;FullyConnected;brgemm_avx512_amx_bf16;2;2\n"
        "m.layers.0.mlp.down_proj/MatMul;EXECUTED;LLMMLP;ref_any_bf16;8;8\n"
        "r;EXECUTED;Reorder;jit_uni_bf16;1;1\n"
    )

    def test_openvino_has_no_mfu_until_it_has_sizes(self) -> None:
        for flags in XEON, f"{XEON} --model llama-3.2-1b":
            log, rows = imported(self.COUNTERS, flags)
            self.assertEqual([(row["flops"], row["mfu"]) for row in rows], [(None, None)] * 2)
        log, (mlp, key) = imported(self.COUNTERS, f"{XEON} --model llama-3.2-1b --tokens 10")
        self.assertEqual((key["m"], key["n"], key["k"]), (10, 512, 2048))
        self.assertEqual((mlp["flops"], mlp["warning"]), (2 * 10 * 3 * 2048 * 8192, None))
        self.assertEqual(log["gemm_flops"], mlp["flops"] + key["flops"])

    def test_openvino_json(self) -> None:
        node = {"name": "a", "status": "EXECUTED", "node_type": "MatMul", "real_time": "1.500"}
        log, _ = imported(json.dumps({"avg_performance": {"nodes": [node, node]}}, indent=4))
        self.assertEqual((log["exec_lines"], log["total_ms"]), (2, 3))

    def test_llama_bench_counts_the_whole_model(self) -> None:
        tests = [llama_bench(n_prompt=512), llama_bench(n_gen=2.0, n_depth=7, avg_ns=10**9)]
        first = task_flops("--tokens 512")
        steps = [task_flops(f"--phase decode --context {context}") for context in (7, 8)]
        expected = [
            sum(16 * step["block"] + step["lm_head"] for step in some) for some in ([first], steps)
        ]
        for log in json.dumps(tests, indent=2), "\n".join(map(json.dumps, tests)):
            summary, rows = imported(log, f"{XEON} --model llama-3.2-1b")
            self.assertEqual([row["flops"] for row in rows], expected)
            self.assertAlmostEqual(rows[0]["mfu"], expected[0] / 2 / (4 * CORE_PEAK))
            self.assertEqual((rows[0]["tokens_per_second"], summary["skipped_lines"]), (256, 0))

    def test_a_config_gives_each_kind_of_layer_its_own_count(self) -> None:
        sizes = {"hidden_size": 8, "intermediate_size": 16, "head_dim": 4, "vocab_size": 10}
        heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "sliding_window": 2}
        config = {"model_type": "gemma2", "num_hidden_layers": 2, **sizes, **heads}
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "config.json").write_text(json.dumps(config))
            test = json.dumps(llama_bench(n_prompt=4, model_n_params=0))
            _, (row,) = imported(test, f"{XEON} --model {folder}")
        weights, pairs = 8 * (8 + 4 + 4 + 8 + 3 * 16), (1 + 2 + 3 + 4) + (1 + 2 + 2 + 2)
        self.assertEqual(row["flops"], 2 * 2 * 4 * weights + 4 * 8 * pairs + 2 * 8 * 10)

    def test_llama_bench_of_another_model_or_a_gpu_has_no_mfu(self) -> None:
        on_gpu = llama_bench(n_prompt=8, backends="CUDA", n_gpu_layers=99)
        for test, model in (llama_bench(n_prompt=8), "llama-3.2-3b"), (on_gpu, "llama-3.2-1b"):
            _, (row,) = imported(json.dumps(test), f"{XEON} --model {model}")
            self.assertIsNone(row["mfu"])
            self.assertTrue(row["note"])


class Files(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "a.log"

    def test_any_way_of_saving_reads_the_same(self) -> None:
        for log in HEAD + 700 * matmul(), WithoutShapes.COUNTERS:
            seen = []
            for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-be":
                self.path.write_bytes(log.replace("\n", "\r\n").encode(encoding))
                seen.append(records(f"import {self.path} {XEON}", None)[1:])
            self.assertEqual(seen, [seen[0]] * 4)
            self.assertEqual(seen[0][0]["skipped_lines"], 0)

    def test_report_shows_what_import_showed(self) -> None:
        done = run(f"import - {XEON} --out {self.path}", input=HEAD + matmul() + REORDER)
        self.assertEqual(run(f"report {self.path}").stdout, done.stdout)
        self.assertEqual(len(parse(self.path.read_text(), "op_time")), 2)

    def test_bad_input_is_named(self) -> None:
        line = matmul().encode()
        for content, flags, cause in [
            (b"", "", "empty"),
            (b"just some words\n", "", "no line has a time"),
            (HEAD.encode(), "", "ONEDNN_VERBOSE=1"),
            (gzip.compress(line), "", "zcat"),
            (line, "--machine xeon-1", "xeon-8580"),
            (line, "--threads 1,2", "one value"),
            (line, "--heaviest 2", "--replay"),
            (line, f"--out {self.path}", str(self.path)),
            (line, f"--html {self.path}", str(self.path)),
            (REORDER.encode(), "--replay", "no matmul"),
        ]:
            self.path.write_bytes(content)
            done = run(f"import {self.path} {flags}")
            self.assertEqual((done.returncode, done.stdout), (2, ""), cause)
            self.assertIn(cause, done.stderr)
            self.assertEqual(self.path.read_bytes(), content)


if __name__ == "__main__":
    unittest.main()
