"""Disassembles the AMX variants, and checks what their inner loops hold.

Usage: inner_loops.py OBJDUMP KERNELS_DEF OBJECT...
"""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

PRODUCTS = {"bf16": "tdpbf16ps", "u8": "tdpbusd", "s8": "tdpbssd"}
VECTOR_PRODUCTS = ("vdpbf16ps", "vpdpbusd")


class Instruction(NamedTuple):
    mnemonic: str
    operands: str


class Variant(NamedTuple):
    name: str
    code: str
    flags: str


Function = dict[int, Instruction]  # by address
Loop = list[Instruction]


def read_variants(table: Path) -> list[Variant]:
    row = r'^KERNEL\(\w+,\s*"([^"]+)",\s*AMX,\s*(\w+),\s*([^,]+),'
    return [Variant(*fields) for fields in re.findall(row, table.read_text(), re.MULTILINE)]


def disassemble(objdump: str, path: str) -> dict[str, Function]:
    command = [objdump, "-d", "--no-show-raw-insn", path]
    functions: dict[str, Function] = {}
    function: Function = {}
    for line in subprocess.check_output(command, text=True).splitlines():
        if heading := re.match(r"[0-9a-f]+ <(.+)>:", line):
            function = functions[heading[1]] = {}
        elif code := re.match(r"\s*([0-9a-f]+):\s+(?:\{\w+\} )?(\S+)\s*(.*)", line):
            function[int(code[1], 16)] = Instruction(code[2], code[3])
    return functions


def successors(function: Function) -> dict[int, list[int]]:
    addresses = list(function)
    edges: dict[int, list[int]] = {}
    for index, (address, (mnemonic, operands)) in enumerate(function.items()):
        ends = mnemonic.startswith(("jmp", "ret", "ud2"))
        edges[address] = [] if ends else addresses[index + 1 : index + 2]
        target = re.match(r"(?:0x)?([0-9a-f]+) <", operands)
        if mnemonic.startswith("j") and target and int(target[1], 16) in function:
            edges[address].append(int(target[1], 16))
    return edges


def reachable(edges: Mapping[int, list[int]], starts: Iterable[int], barrier: int) -> set[int]:
    seen = {barrier}
    pending = list(starts)
    while pending:
        if (address := pending.pop()) not in seen:
            seen.add(address)
            pending += edges[address]
    return seen


def natural_loops(function: Function) -> Iterator[set[int]]:
    """A loop's head is jumped to from code that cannot be reached without it."""
    forward = successors(function)
    entry = [min(function)]
    backward: dict[int, list[int]] = {address: [] for address in function}
    for address in reachable(forward, entry, -1) - {-1}:
        for target in forward[address]:
            backward[target].append(address)
    for head, sources in backward.items():
        if len(sources) > 1 and (latches := set(sources) - reachable(forward, entry, head)):
            yield reachable(backward, latches, head)


def inner_loops(function: Function, products: tuple[str, ...]) -> list[Loop]:
    """The loops with a product that hold no other such loop."""
    wanted = {address for address, each in function.items() if each.mnemonic.startswith(products)}
    loops = [loop for loop in natural_loops(function) if loop & wanted] if wanted else []
    inner = [loop for loop in loops if not any(other < loop for other in loops)]
    return [[function[address] for address in sorted(loop)] for loop in inner]


def stack_traffic(function: Function, loop: Loop) -> list[Instruction]:
    has_frame = any(re.fullmatch(r"%rsp, ?%rbp", each.operands) for each in function.values())
    stack = r"\(%r[sb]p" if has_frame else r"\(%rsp"
    return [
        each
        for each in loop
        if re.search(stack, each.operands) or each.mnemonic.startswith(("push", "pop", "call"))
    ]


def tile_loop_faults(variant: Variant, product: str, function: Function) -> Iterator[str]:
    loops = inner_loops(function, ("tdp",))
    if not loops:
        yield "no loop of products"
        return
    seen = {each.mnemonic for loop in loops for each in loop}
    if (used := {name for name in seen if name.startswith("tdp")}) != {product}:
        yield f"multiplies with {sorted(used)}"
    intended = {
        "tileloadd": True,
        "tileloaddt1": re.search("stream|overlap", variant.code) is not None,
        "prefetcht0": "USE_L1" in variant.flags,
        "prefetcht1": "USE_L2" in variant.flags,
        "tilestored": False,
        "tilezero": False,
        "ldtilecfg": False,
    }
    for mnemonic, wanted in intended.items():
        if (mnemonic in seen) != wanted:
            yield f"{'lacks' if wanted else 'has'} {mnemonic}"

    def loads_per_product(loop: Loop) -> float:
        names = [each.mnemonic for each in loop]
        return sum(name.startswith("tileload") for name in names) / max(names.count(product), 1)

    if (ratio := min(map(loads_per_product, loops))) > (2 if "1x1" in variant.code else 1):
        yield f"{ratio} loads a product"
    for loop in loops:
        for each in stack_traffic(function, loop):
            yield f"uses the stack: {each.mnemonic} {each.operands}"


def vector_loop_faults(by_object: Mapping[str, Mapping[str, Function]]) -> Iterator[str]:
    """The thin variant multiplies in vector registers, which must not spill."""
    seen: set[str] = set()
    named = [
        (f"{path}, {name}", code) for path, each in by_object.items() for name, code in each.items()
    ]
    for name, function in named:
        for loop in inner_loops(function, VECTOR_PRODUCTS):
            seen |= {each.mnemonic for each in loop}
            spills = [
                each
                for each in stack_traffic(function, loop)
                if re.match(r"%zmm\d+,.*\(", each.operands)
            ]
            if spills:
                yield f"{name}: a loop of products stores {len(spills)} vectors on the stack"
    yield from (f"no loop has {name}" for name in VECTOR_PRODUCTS if name not in seen)


def main() -> None:
    objdump, table, *objects = sys.argv[1:]
    by_object = {Path(path).name: disassemble(objdump, path) for path in objects}
    functions = {name: code for each in by_object.values() for name, code in each.items()}
    variants = [each for each in read_variants(Path(table)) if each.code != "vector"]
    faults = [] if variants else [f"{table} has no tile variant"]
    for variant in variants:
        for suffix, product in PRODUCTS.items():
            name = f"{variant.code}_{suffix}"
            found = tile_loop_faults(variant, product, functions[name])
            faults += [f"{variant.name}, {name}: {fault}" for fault in found]
    faults += vector_loop_faults(by_object)
    print(f"Checked {len(variants)} tile variants")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
