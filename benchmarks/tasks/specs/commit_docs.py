"""Collects what a commit itself says about behaviour: its changelog entry, and the docs that it adds."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from benchmarks.tasks.source_code import doc_comments
from benchmarks.tasks.source_code.changed_files import ChangedFile
from benchmarks.tasks.specs import leaks, statement_text
from fullbench.util.text import sanitize

_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:change(?:s|log|set)|history|news|release[-_]?notes)[^/]*(?:/|$)|\.changeset/")
_PROSE_FILE = re.compile(r"(?i)\.(?:md|mdx|rst|adoc|txt)$|(?:^|/)(?:changes|changelog|news|readme)$|changes\.xml$")
_NOT_DOCS = re.compile(r"(?i)requirements|constraints|cmakelists|licen[cs]e|authors|contribut|testdata|fixtures")
# Links to issues and people, XML's tags, and the front matter of a changeset.
_MARKUP = re.compile(
    r":(?:issue|pr|user|gh\w*):`[^`]*`[.,]?|\[#?\d+\]\([^)]*\),?|</?(?:action|release)\b[^>]*>|\A---\n[^-]*?\n---"
)
# A heading of a release or of a kind of change, or its underline.
_RELEASE_HEADING = re.compile(r"(?im)^(?:#+ .*|[-=~^]{3,}|(?:version |v)?\d+\.\d+\S*|unreleased|released .*)$")
_MAX_SECTION_LENGTH = 3000


def write_sections(solution: leaks.Solution, changed_paths: Sequence[str]) -> list[str]:
    """Returns sections of Markdown for a spec. A passage that would give the fix or a hidden test away is left out."""
    changelog: list[str] = []
    docs: list[str] = []
    for path in changed_paths:
        if _PROSE_FILE.search(path) and not _NOT_DOCS.search(path) and path not in solution.test_files:
            passages = [_MARKUP.sub("", passage) for passage in _added_passages(solution.changed_file(path))]
            if _CHANGELOG.search(path):
                changelog += [_RELEASE_HEADING.sub("", passage) for passage in passages]
            else:
                docs += passages
    for path in solution.code_files:
        added = doc_comments.added_documentation(solution.changed_file(path))
        docs += [f"`{name}`: {text}" for name, text in added]
    # A heading of the docs must not end the spec's own section.
    docs = [re.sub(r"(?m)(?:^|(?<=`: ))#{1,2} (?=[A-Z])", "### ", passage) for passage in docs]
    sections = {"## Changelog entry": changelog, "## Documentation": docs}
    return [f"{heading}\n\n{text}" for heading, passages in sections.items() if (text := _join(passages, solution))]


def _added_passages(file: ChangedFile) -> Iterator[str]:
    """Yields each run of lines that a commit adds to a file."""
    lines = file.after.decode(errors="replace").split("\n")
    rows = (row for row, line in enumerate(lines) if row in file.new_rows or not line.strip())
    for _, run in groupby(enumerate(rows), key=lambda pair: pair[1] - pair[0]):
        if passage := textwrap.dedent("\n".join(lines[row] for _, row in run)).strip():
            yield passage


def _join(passages: Sequence[str], solution: leaks.Solution) -> str:
    """Joins as many of the passages as fit in a section, without their references and without those that leak."""
    text = ""
    for passage in dict.fromkeys(statement_text.strip_references(sanitize(each)) for each in passages):
        longer = f"{text}\n\n{passage}".strip()
        is_whole = passage.count("```") % 2 == 0 and len(passage.split()) > 2
        if is_whole and len(longer) <= _MAX_SECTION_LENGTH and not leaks.find_leaks(longer, solution):
            text = longer
    return text
