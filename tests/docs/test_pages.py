"""The docs' links lead somewhere, every page can be reached from the index, and the lists of names are complete."""

import pkgutil
import re

from fullbench.error_codes import Code
from tests.support.users import ROOT

DOCS = ROOT / "docs"
PYTHON_NAMES = ["fullbench.asgi.application", "fullbench.cli.main.main"]


def without_code_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", without_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Returns the file and the anchor of each link from a page to a file of this repository."""
    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", without_code_blocks(page))
    return [((page.parent / (name or page.name)).resolve(), anchor) for name, anchor in links]


def first_column(page):
    return re.findall(r"(?m)^\| `([\w.]+)`", page.read_text())


def test_every_link_leads_somewhere():
    links = [link for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")] for link in links_of(page)]
    assert len(links) > 100
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path, anchor) for path, anchor in links if anchor and anchor not in anchors_of(path)] == []


def test_the_index_lists_every_page():
    listed = {path for path, _ in links_of(DOCS / "README.md")}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


def test_every_error_code_is_documented():
    assert sorted(first_column(DOCS / "reference/error-codes.md")) == sorted(Code)


def test_the_python_names_that_are_promised_exist():
    assert first_column(DOCS / "reference/compatibility.md") == PYTHON_NAMES
    for name in PYTHON_NAMES:
        assert callable(pkgutil.resolve_name(name))
