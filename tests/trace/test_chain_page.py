#!/usr/bin/env python3
"""The tables of docs/results/chain.md follow from the records beside it."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools"))

from study import cli, tables


class ChainPage(unittest.TestCase):
    def test_the_tables_are_those_of_the_records(self) -> None:
        page = cli.PAGE.read_text(encoding="utf-8")
        self.assertEqual(tables.fill_in(page, cli.saved()), page)

    def test_all_is_predicted_and_each_case_accounts_for_its_time(self) -> None:
        for row in cli.saved().rows:
            self.assertEqual((row["source"], row["status"]), ("predicted", "ok"), row)
            stalls = sum(
                row[name] for name in row if name.startswith("stall_") and name != "stall_sites"
            )
            self.assertAlmostEqual(row["busy"] + stalls, 1, delta=0.01, msg=row)

    def test_a_slower_native_misses_its_targets_and_loses(self) -> None:
        results = cli.saved()
        for row in results.rows:
            row["mfu"] = 0.1 if row["provider"] == "native" else 0.4
        self.assertIn(["**task**", "≥ 2×", *["0.25× **missed**"] * 2], tables.ratios(results))
        self.assertIn(["`mlp` woi4 op", "60", "512", "40.0", "10.0"], tables.wins(results))


if __name__ == "__main__":
    unittest.main()
