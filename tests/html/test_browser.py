"""The page in headless Chromium: one launch, for a page of every figure and a page of many rows."""

from __future__ import annotations

import csv
import os
import sys
import tempfile
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

import samples
from browser import PROGRAM, Browser

OVERLAPS = (Path(__file__).parent / "overlaps.js").read_text()


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        cls.browser = Browser(cls.folder)
        cls.addClassCleanup(cls.browser.close)
        cls.browser.call(
            "Page.setDownloadBehavior", behavior="allow", downloadPath=str(cls.folder / "saved")
        )

    def show(self, records: list[samples.Record]) -> None:
        page = self.folder / f"{self.id()}.html"
        samples.output("report", samples.save(self.folder / "in.jsonl", records), "--html", page)
        self.browser.open(page)
        requests = self.browser.seen("Network.requestWillBeSent")
        urls = {each["request"]["url"] for each in requests} - {"data:,"}
        self.assertEqual(urls, {page.as_uri()})
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(self.browser.seen("Log.entryAdded"), [])

    def download(self, section: str, name: str) -> str:
        self.browser.events.clear()
        self.browser.value(f"document.querySelector('#{section} .save').click()")
        self.browser.wait_for("Page.downloadProgress", state="completed")
        path = self.folder / "saved" / name
        saved = path.read_text(encoding="utf-8")
        path.unlink()
        return saved

    def overlaps(self, font: str = "") -> list[str]:
        found = self.browser.value(f"{OVERLAPS} overlaps({font!r})")
        self.assertGreater(found["labels"], 1000)
        return found["faults"]

    def column(self, index: int) -> list[str]:
        rows = "[...document.querySelectorAll('tbody tr')]"
        return self.browser.value(f"{rows}.map(row => row.cells[{index}].textContent)")

    def test_every_figure_with_hostile_names(self) -> None:
        predicted = samples.everything(source="predicted", machine="xeon-test", threads=60)
        self.show([*samples.hostile(), *samples.mangled(200), *predicted])
        value = self.browser.value
        self.assertIsNone(value("window.broken"))
        self.assertEqual(value("document.querySelectorAll('script, img').length"), 1)
        self.assertIn(samples.HOSTILE[0], value("document.body.innerText"))
        self.assertTrue(value("document.documentElement.scrollWidth <= innerWidth"))

        table = list(csv.DictReader(self.download("cases", "cases.csv").splitlines()))
        providers = {row["provider"] for row in table}
        self.assertLessEqual({"'=1+1", samples.HOSTILE[1]}, providers)
        self.assertFalse([name for name in providers if name.startswith(("=", "@"))])

        name = value("""{
            const chooser = document.querySelector('#waterfall select');
            chooser.selectedIndex = [...chooser].findIndex(each => each.text.includes('xeon-test'));
            chooser.dispatchEvent(new Event('change'));
            document.querySelector('#waterfall figure:not([hidden])').dataset.name }""")
        words = list(ET.fromstring(self.download("waterfall", f"{name}.svg")).itertext())
        self.assertIn("PREDICTED", words)
        self.assertIn("40.0%", words)

        self.assertEqual(self.overlaps(), [])
        self.assertEqual(self.overlaps("monospace"), [])
        value("document.querySelector('figure text').setAttribute('y', 58)")
        self.assertEqual(len(self.overlaps()), 1, "a planted overlap must be found")

    def test_many_rows(self) -> None:
        records = samples.sweep(4999)
        self.show([samples.context(), *records, samples.result(2.5, task="needle")])
        value = self.browser.value
        self.assertEqual(len(self.column(0)), 25)
        self.assertEqual(value("document.querySelectorAll('#roofline .point title').length"), 5000)

        sort = "document.querySelector('th[data-number=mfu]').click()"
        value(sort)
        self.assertEqual(set(self.column(9)), {"0.0%"})
        value(sort)
        self.assertEqual(self.column(9)[:2], ["250.0%", "130.0%"])
        value("document.querySelector('#cases [aria-label=Next]').click()")
        self.assertEqual(value("document.querySelector('#cases span').innerText"), "26–50 of 5000")
        value("""{ const filter = document.querySelector('#cases input');
                   filter.value = 'NEEDLE bf16';
                   filter.dispatchEvent(new Event('input')) }""")
        self.assertEqual(self.column(3), ["needle"])
        value("document.querySelector('tbody td').click()")
        self.assertIn("Measured on Test CPU", self.column(0)[1])
        self.assertEqual(self.overlaps(), [])


if __name__ == "__main__":
    if not PROGRAM:
        print("Chromium is not installed")
        sys.exit(1 if os.environ.get("CI") else 77)
    unittest.main()
