"""Every link between the pages leads somewhere, and the README leads to every page."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


class Links(unittest.TestCase):
    def test_each_has_a_target(self):
        broken = [
            f"{page.name}: {target.name}#{anchor}"
            for page in PAGES
            for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [])

    def test_each_page_is_in_an_index(self):
        for index, folder in ("README.md", "docs"), ("docs/results/README.md", "docs/results"):
            listed = {target for target, _ in links(ROOT / index)} | {ROOT / index}
            self.assertEqual(set((ROOT / folder).glob("*.md")) - listed, set(), index)


if __name__ == "__main__":
    unittest.main()
