"""Finds the lines and the syntax nodes that a commit adds to a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, AnyStr, NamedTuple

from sandboxes.recipes import syntax_trees

if TYPE_CHECKING:
    from tree_sitter import Node


class Edit(NamedTuple):
    """A replacement for a range of a file's bytes."""

    start: int
    end: int
    replacement: bytes


@dataclass(frozen=True)
class ChangedFile:
    """A file's content before and after a commit. A file that does not exist is given as empty."""

    path: str
    before: bytes
    after: bytes

    @cached_property
    def new_rows(self) -> set[int]:
        """The rows that the commit adds, counted from 0. A line that is only indented anew is not among them."""
        old, new = ([line.strip() for line in content.split(b"\n")] for content in (self.before, self.after))
        return set(added_rows(old, new))

    def is_new(self, node: Node) -> bool:
        """Tells whether the commit adds any line of a node."""
        return not self.new_rows.isdisjoint(range(node.start_point.row, node.end_point.row + 1))

    def new_nodes(self) -> Iterator[Node]:
        """Yields the named nodes of which the commit adds any line. It yields none for a language with no grammar."""
        if not syntax_trees.can_parse(self.path):
            return
        stack = [syntax_trees.parse(self.path, self.after)]
        while stack:
            node = stack.pop()
            if self.is_new(node):
                yield node
                stack.extend(reversed(node.named_children))

    def edited(self, edits: Sequence[Edit]) -> bytes:
        """Returns the file as it is after the commit, with edits that do not overlap."""
        content = self.after
        for edit in sorted(edits, reverse=True):
            content = content[: edit.start] + edit.replacement + content[edit.end :]
        return content


def added_rows(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> dict[int, int]:
    """Diffs two lists of lines, and maps the index of each added line in `new` to the index at which its hunk starts.

    This is Heckel's method, which takes linear time. A line that occurs exactly once in each list is unchanged, and so
    are equal lines next to an unchanged line. The start and the end of the lists count as unchanged lines.
    """
    old_counts = Counter(old)
    new_counts = Counter(new)
    old_row_of_line = {line: row for row, line in enumerate(old)}
    # The old row of each new row that is unchanged.
    unchanged = {
        row: old_row_of_line[line] for row, line in enumerate(new) if old_counts[line] == new_counts[line] == 1
    }
    unchanged |= {-1: -1, len(new): len(old)}
    matched_old_rows = set(unchanged.values())
    for rows, step in ((range(len(new)), 1), (range(len(new) - 1, -1, -1), -1)):
        for row in rows:
            if row not in unchanged and row - step in unchanged:
                old_row = unchanged[row - step] + step
                if old_row not in matched_old_rows and old[old_row] == new[row]:
                    unchanged[row] = old_row
                    matched_old_rows.add(old_row)
    hunks: dict[int, int] = {}
    for row in range(len(new)):
        if row not in unchanged:
            hunks[row] = hunks.get(row - 1, row)
    return hunks
