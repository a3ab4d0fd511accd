"""Checks that each peak loop's machine code does the work that its table row claims. Every MFU is
divided by that claim.

Usage: peak_loops.py OBJDUMP PEAK_C OBJECT
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from inner_loops import Function, disassemble, inner_loops

# A product multiplies and adds each element of its destination's width; a tile's, 16 by 16 times.
WIDTH_BYTES = {"tmm": 64 * 16 * 16, "zmm": 64, "ymm": 32, "xmm": 16}
ELEMENT_BYTES = {
    **dict.fromkeys(("tdpbusd", "vpdpbusd", "vpmaddubsw"), 1),
    **dict.fromkeys(("tdpbf16ps", "vdpbf16ps", "pmaddwd"), 2),
    **dict.fromkeys(("vfmadd231ps", "mulps"), 4),
}


def faults(function: Function, mnemonic: str, operations: int, count: int) -> Iterator[str]:
    loops = inner_loops(function, (mnemonic,))
    if not loops:
        yield f"no loop of {mnemonic}"
    for loop in loops:
        targets = [each.operands.rpartition("%")[2] for each in loop if each.mnemonic == mnemonic]
        # A compiler may unroll a loop of tiles, so there each sum must come up equally often.
        is_tile = targets[0].startswith("tmm")
        found = len(targets) / (max(Counter(targets).values()) if is_tile else 1)
        if found != count:
            yield f"{found:g} products a turn, not {count}"
        if (done := 2 * WIDTH_BYTES[targets[0][:3]] // ELEMENT_BYTES[mnemonic]) != operations:
            yield f"{done} operations a product, not {operations}"


def main() -> None:
    objdump, source, path = sys.argv[1:]
    text, functions = Path(source).read_text(), disassemble(objdump, path)
    constants = dict(re.findall(r"(\w+) = (\d+)", text))
    rows = re.findall(r'LOOP\("(\w+)", \w+, (\d+), (\w+), (\w+)\)', text)
    found = [] if len(rows) == text.count('LOOP("') > 0 else [f"cannot read the table in {source}"]
    for mnemonic, operations, count, name in rows:
        claim = (mnemonic, int(operations), int(constants.get(count, count)))
        found += [f"{name}: {fault}" for fault in faults(functions[name], *claim)]
    print(f"Checked {len(rows)} peak loops")
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
