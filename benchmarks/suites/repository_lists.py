"""Reads a list of repositories as people paste or save it: one a line, or a column of a table."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from fullbench.error_codes import Code
from fullbench.errors import Refusal

T = TypeVar("T")

MAX_ENTRIES = 500
MAX_CHARACTERS = 10**6

# The headings of a table's column of repositories, the likeliest first.
_HEADINGS = [
    re.compile(pattern)
    for pattern in (
        r"(repo(sitory)?|git(hub)?|clone|html)[ _-]?(url|address|link)",
        r"repo(s|sitory|sitories)?",
        r"url|address|link|full[ _]name",
    )
]
# A comment, a Markdown fence, or the line in which Excel names the separator.
_IGNORED_LINE = re.compile(r"\s*(?:#|```|sep=)")
_LIST_MARK = re.compile(r"(?:[-*+•]|\d+[.)])\s+")
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\(([^)\s]+)\)")
_ADDRESS = re.compile(r"[\w.~@:-]*/\S*[A-Za-z]\S*")


class Entry(NamedTuple):
    """A repository's address, a path or a benchmark's name, as it was typed."""

    text: str
    # Where it was typed, for a message: "Line 3 of repos.txt", or empty for an argument.
    place: str = ""


def parse_list(text: str, name: str = "the list") -> list[Entry]:
    """Returns the entries of a list. Blank lines, comments, and a table's title and heading are skipped.

    Refuses a line of a table in which it cannot tell the repository from the other cells.
    """
    if len(text) > MAX_CHARACTERS:
        raise Refusal(Code.FILE_TOO_LARGE, f"There are over {MAX_CHARACTERS:,} characters in {name}.")
    rows = list(_rows(text, name))
    column = None
    for index, (_, cells) in enumerate(rows):
        if (column := _repository_column(cells)) is not None:
            rows = rows[index + 1 :]
        # Only a title may stand above the heading.
        if column is not None or any(map(_ADDRESS.fullmatch, cells)):
            break
    entries = []
    for number, cells in rows:
        place = f"Line {number} of {name}"
        entries += [Entry(cell, place) for cell in _repository_cells(cells, column, place)]
    return entries


def resolve_each(entries: list[Entry], resolve: Callable[[str], T]) -> list[T]:
    """Returns what `resolve` makes of each entry, without repeats. If it refuses one, the refusal names the line."""
    resolved = []
    for entry in entries:
        try:
            resolved.append(resolve(entry.text))
        except Refusal as refusal:
            message = f"{entry.place}: {refusal.message}" if entry.place else refusal.message
            raise Refusal(refusal.code, message, *refusal.next_steps) from None
    return list(dict.fromkeys(resolved))


def _rows(text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and the cells of each row that has any."""
    content = (line for line in text.splitlines() if line.strip() and not _IGNORED_LINE.match(line))
    first_lines = [re.sub(r'"[^"]*"', "", line) for line in islice(content, 5)]
    separator = max(",;\t", key=lambda sign: sum(sign in line for line in first_lines))
    reader = csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [_clean(cell) for cell in row]
            if any(cells) and not _IGNORED_LINE.match(row[0]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise Refusal(Code.BAD_REPOSITORY, f"Line {reader.line_num} of {name} cannot be read: {error}.") from None


def _clean(cell: str) -> str:
    """Returns a cell without the list marks, quotes, link syntax and comment around its address."""
    cell = cell.strip()
    if mark := _LIST_MARK.match(cell):
        cell = cell[mark.end() :]
    if link := _MARKDOWN_LINK.match(cell):
        return link[1]
    return re.split(r"\s#", cell)[0].strip().strip("<>'\"`“”‘’")


def _repository_column(cells: list[str]) -> int | None:
    """Returns the position of the column of repositories, if these cells are a table's headings."""
    matches = (at for heading in _HEADINGS for at, cell in enumerate(cells) if heading.fullmatch(cell.lower()))
    return next(matches, None)


def _repository_cells(cells: list[str], column: int | None, place: str) -> list[str]:
    if column is not None:
        if len(cells) <= column or not cells[column]:
            message = f"{place} has nothing in the column of repositories."
            raise Refusal(Code.BAD_REPOSITORY, message, "Nothing was made. Fill it in, or delete the line.")
        return [cells[column]]
    filled = list(filter(None, cells))
    addresses = [cell for cell in filled if _ADDRESS.fullmatch(cell)]
    if len(filled) == 1 or len(addresses) == len(filled):
        return filled
    if len(addresses) != 1:
        step = "Give one repository on each line, or a first line that names the column `repository`."
        raise Refusal(
            Code.BAD_REPOSITORY, f"{place} has several cells, and it is not clear which is the repository.", step
        )
    return addresses
