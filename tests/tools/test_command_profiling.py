"""--counters, --iterations and --benchdnn."""

import collections
import math
import re
import unittest

from command import FAULTY, SHAPE, TINY, parse, records, run

VERBOSE = {"ONEDNN_VERBOSE": "profile_exec"}


def executed(output: str, primitive: str) -> list[list[str]]:
    """The operands, attributes and shape of each call in oneDNN's own log."""
    lines = [line.split(",") for line in output.splitlines() if f",exec,cpu,{primitive}," in line]
    return [[fields[-5], fields[-4], fields[-2]] for fields in lines]


def layout(name: str, shape: str, spelling: str) -> str:
    """A tag or strides, as the strides of the dimensions above 1."""
    src, wei = ([int(size) for size in sizes.split("x")] for sizes in shape.split(":"))
    dims = {"src": src, "wei": wei, "dst": src[:-1] + wei[-1:]}[name]
    if spelling == "any":
        return spelling
    if spelling.isalpha():
        order = [ord(letter) - ord("a") for letter in spelling]
        strides = [math.prod(dims[i] for i in order[order.index(a) + 1 :]) for a in sorted(order)]
    else:
        strides = [int(stride) for stride in spelling.split("x")]
    return str([stride for axis, stride in enumerate(strides) if dims[axis] > 1])


def logged_problem(operands: str, attributes: str, shape: str) -> frozenset[str]:
    words = {shape}
    for operand in operands.split():
        name, kind, flags, _, tag, strides, extra = operand.split(":")[:7]
        if name == "bia":
            words.add(f"bia {kind} {extra.partition('mask')[2]}")
        else:
            spelling = "any" if "a" in flags else strides or tag
            words.add(f"{name} {kind} {layout(name, shape, spelling)}")
    return frozenset(words | set(re.sub(r"binary_|eltwise_|:abc?d?\b", "", attributes).split()))


def rounded(number: re.Match[str]) -> str:
    return f"{float(number[0]):g}"


def command_problem(arguments: str) -> frozenset[str]:
    """A benchdnn problem, in the terms of logged_problem."""
    *options, shape = arguments.split()
    flags = dict(option[2:].split("=") for option in options)
    rank = shape.count("x") // 2 + 1
    strides = flags.get("strides", "::").split(":")
    words = {shape}
    for i, name in enumerate(["src", "wei", "dst"]):
        spelling = strides[i] or flags[name[0] + "tag"]
        words.add(f"{name} {flags['dt'].split(':')[i]} {layout(name, shape, spelling)}")
    if "bia-dt" in flags:
        words.add(f"bia {flags['bia-dt']} {flags['bia_mask']}")
    for name, value in flags.items():
        value = value.replace("per_ocic", str(3 << rank - 2))
        value = value.replace("per_oc", f"{1 << rank - 1}:f32").replace(":abx", "")
        value = re.sub(r"src:common:\d+", "src0:0:s32", value)
        value = re.sub(r"(?<=linear:)[\d.]+", rounded, value)
        value = re.sub(r"((swish|linear):[\d.]+):0", r"\1", value)
        if name.startswith("attr-"):
            words.add(f"{name}:{value}")
    return frozenset(words)


def problems(record: dict[str, str]) -> list[str]:
    return record["benchdnn"].partition(" benchdnn --matmul --mode=P ")[2].split(" --reset ")


class Counters(unittest.TestCase):
    def test_rows_have_the_counts_or_one_line_says_why_not(self) -> None:
        arguments = f"{TINY} --task block --format bf16 --provider native --counters task-clock"
        done = run(f"{arguments} -o jsonl")
        reason = parse(done.stdout, "context")[0]["counters_reason"]
        self.assertEqual(done.returncode, 0)
        self.assertEqual(done.stderr.count("counters"), 1 if reason else 0)
        self.assertIn(reason or "", done.stderr)
        allowed = not reason or "PMU" in reason
        for row in parse(done.stdout, "result"):
            self.assertGreater(row["mfu"], 0)
            self.assertEqual(row["event_task-clock"] is not None, allowed)
            self.assertTrue(row["cycles"] is None or not reason)
            self.assertTrue(row["cycles"] is not None or row["counters_note"])
            self.assertIn("--counters task-clock", row["repro"])

    def test_every_csv_row_has_the_same_columns(self) -> None:
        flags = "--provider native,wrong,unsupported --kernel default --time 0.001"
        rows = records(f"gemm {SHAPE} {flags} --counters r1", status=1, program=FAULTY)
        self.assertEqual(len({tuple(row) for row in rows}), 1)
        self.assertIn("event_r1", rows[0])

    def test_emulated_and_rehearsed_runs_have_no_counts(self) -> None:
        for how in ("--isa model", "--rehearse"):
            for row in records(f"gemm {SHAPE} --kernel default --counters task-clock {how}"):
                self.assertIsNone(row.get("event_task-clock"))


class Iterations(unittest.TestCase):
    def test_one_checked_call_then_that_many_and_no_roofs(self) -> None:
        done = run(f"gemm {SHAPE} --provider onednn --iterations 1234 -o jsonl", env=VERBOSE)
        self.assertEqual(len(executed(done.stdout, "matmul")), 1 + 1234)
        context, row = parse("\n".join(re.findall(r"^\{.*", done.stdout, re.MULTILINE)))
        self.assertEqual(context["iterations"], 1234)
        self.assertGreater(row["seconds"], 0)
        for figure in (row["mfu"], row["bandwidth_gbs"], context["bf16_peak_gflops"]):
            self.assertIsNone(figure)

    def test_defaults_narrow_to_one_case(self) -> None:
        done = run(f"{TINY} --task block --iterations 7")
        self.assertRegex(done.stdout, r"\nblock +task +native +7 ")
        (row,) = records("gemm --m 3 --n 4 --k 5 --iterations 2 --isa model")
        self.assertEqual((row["status"], row["seconds"]), ("ok", None))

    def test_more_than_one_case_is_refused_with_the_cause(self) -> None:
        for arguments, words in {
            "": "give 7; give one value for --task$",
            "gemm --m 1,2 --provider native,onednn": "give 4; .* --m, --provider$",
            "gemm --set mc=8,16": "--set mc$",
            "gemm --kernel all --isa model": "--kernel$",
            "--task block --layer op": "sum of six",
            "gemm --counters": "leave out --counters",
        }.items():
            done = run(f"{arguments} --iterations 3")
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertRegex(done.stderr, rf"\Aamx-mfu: --iterations .*{words}")


class Benchdnn(unittest.TestCase):
    def test_commands_agree_with_onednns_log_of_what_ran(self) -> None:
        peers = records("gemm --m 1 --n 1 --k 1 --iterations 1", "context")[0]["peers"]
        if int(re.search(r"onednn 3\.(\d+)", peers)[1]) < 10:
            self.skipTest("an older oneDNN words its log differently")
        calls = 100  # more than the trials of set-up make
        shape, tiny = "gemm --m 6 --n 64 --k 256", "--model tiny --tokens 40 --context 3"
        for arguments in [
            f"{shape} --format a8w8",
            *(f"{shape} --layer op --format {name}" for name in ("woi4", "woi4-zp", "womxfp4")),
            f"{tiny} --task proj_k --format a8w8",
            f"{tiny} --task proj_q --format bf16",
            f"{tiny} --task sdpa --layer kernel",
            f"{tiny} --task block --format a8w8",
            "--model tiny --tokens 70 --task sdpa --layer op",
        ]:
            provider = "onednn-fused" if "block" in arguments else "onednn"
            flags = f"--provider {provider} --threads 1 --cache hot --iterations {calls} -o jsonl"
            output = run(f"{arguments} {flags}", env=VERBOSE).stdout
            (row,) = parse(re.search(r'^\{"type":"result".*', output, re.MULTILINE)[0])
            log = collections.Counter(logged_problem(*call) for call in executed(output, "matmul"))
            ran = {problem for problem, count in log.items() if count >= calls}
            printed = {command_problem(problem) for problem in problems(row)}
            with self.subTest(arguments):
                # The matmuls inside a graph are logged, but are no primitives of ours.
                self.assertEqual(printed, printed & ran if "graph" in row["impl"] else ran)

    def test_cache_threads_cap_and_sums(self) -> None:
        flags = f"{TINY} --format bf16 --layer kernel,op --isa generic"
        rows = records(f"{flags} --task proj_q,proj_k,proj_v,sdpa,proj_o,mlp,block")
        self.assertEqual({row["benchdnn"] for row in rows if row["provider"] == "native"}, {None})
        for layer in ("kernel", "op"):
            *parts, block = [r for r in rows if (r["provider"], r["layer"]) == ("onednn", layer)]
            self.assertRegex(block["benchdnn"], "^ONEDNN_MAX_CPU_ISA=SSE41 OMP_NUM_THREADS=1 ")
            self.assertCountEqual(problems(block), {p for part in parts for p in problems(part)})
            self.assertEqual(block["benchdnn_omits"], sum(p["benchdnn_omits"] for p in parts))
            self.assertEqual(parts[0]["benchdnn_omits"] == 0, layer == "kernel")
            for problem in problems(block):
                self.assertEqual(problem.startswith("--cold-cache=wei "), layer == "op")

    def test_freshly_dequantised_weights_are_not_cold(self) -> None:
        (row,) = records(
            f"gemm {SHAPE} --provider onednn --layer op --iterations 1".replace("bf16", "woi4")
        )
        self.assertIn("dequantises", row["note"])
        self.assertTrue(problems(row)[0].startswith("--cold-cache=none "))

    def test_the_flag_shows_it(self) -> None:
        arguments = f"gemm {SHAPE} --provider onednn --iterations 1"
        self.assertIn(
            f"\n{records(arguments)[0]['benchdnn']}\n", run(f"{arguments} --benchdnn").stdout
        )
        self.assertNotIn("benchdnn", run(arguments).stdout)


if __name__ == "__main__":
    unittest.main()
