"""Finds the texts that a fix adds to catalogues of translations, which its tests may insist on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.tasks.source_code import variants
from benchmarks.tasks.source_code.changed_files import ChangedFile
from fullbench.util.text import has_whole_words

_KEY_AND_VALUE = re.compile(r"[\w.-]+[ \t]*[=:][ \t]*(.+)")
# By a catalogue's suffix: a line that holds one text. They are gettext's, Java's and Fluent's.
_LINES = {".po": re.compile(r'msgstr(?:\[\d+\])? "(.+)"'), ".properties": _KEY_AND_VALUE, ".ftl": _KEY_AND_VALUE}
_MAX_LINE_LENGTH = 400

SUFFIXES = tuple(_LINES)


class NewTranslation(NamedTuple):
    """A text that a fix adds to a catalogue."""

    # Its text, with each placeholder as {}.
    text: str
    # The parts of it that the tests have.
    phrases: list[str]
    # The catalogue with other words in place of this text's.
    reworded: bytes


def find_quoted_translations(file: ChangedFile, test_text: str) -> Iterator[NewTranslation]:
    """Yields the new texts of a catalogue that the tests seem to expect."""
    pattern = _LINES[f".{file.path.rpartition('.')[2]}"]
    old_text = file.before.decode(errors="replace")
    lines = file.after.decode(errors="replace").split("\n")
    for row in sorted(file.new_rows):
        match = pattern.fullmatch(lines[row].strip()) if len(lines[row]) <= _MAX_LINE_LENGTH else None
        if not match:
            continue
        text = variants.without_placeholders(match[1])
        pieces = (piece.strip() for piece in text.split("{}") if re.search(r"[^\W\d]", piece))
        quoted = (piece for piece in pieces if has_whole_words(test_text, piece))
        if phrases := [piece for piece in quoted if not has_whole_words(old_text, piece)]:
            other = match.string[: match.start(1)] + variants.other_words(match[1]) + match.string[match.end(1) :]
            reworded = file.after.split(b"\n")
            reworded[row] = other.encode()
            yield NewTranslation(text, phrases, b"\n".join(reworded))
