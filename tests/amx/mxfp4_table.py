"""Checks mxfp4_table.inc against ml_dtypes, or with --write writes it."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

TABLE = Path(__file__).with_name("mxfp4_table.inc")
HEADING = (
    "/* Every MXFP4 value as BF16, which holds each finite one exactly: a row for each E8M0\n"
    " * scale, a column for each E2M1 code. Written by mxfp4_table.py. */\n"
)


def table_text() -> str:
    codes = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float64)
    scales = np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(np.float64)
    with np.errstate(over="ignore"):
        values = np.outer(scales, codes).astype(np.float32)
    rounded = values.astype(ml_dtypes.bfloat16)
    if not np.array_equal(rounded.astype(np.float32), values, equal_nan=True):
        sys.exit("BF16 does not hold every value")
    bits = np.where(np.isnan(values), 0x7FC0, rounded.view(np.uint16))
    rows = (",".join(f"{value:#06x}" for value in row) for row in bits)
    return HEADING + "".join(f"{{{row}}},\n" for row in rows)


def main() -> None:
    if sys.argv[1:] == ["--write"]:
        TABLE.write_text(table_text())
    elif TABLE.read_text() != table_text():
        sys.exit(f"{TABLE.name} differs from ml_dtypes {ml_dtypes.__version__}")


if __name__ == "__main__":
    main()
