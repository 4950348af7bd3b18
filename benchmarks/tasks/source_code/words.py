"""Splits names and sentences into words that can be compared, so that `testParsesDates` matches "parse a date"."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ing|ed|es|s|ly|e)$")
# Words that say nothing about which behaviour is meant.
_COMMON_WORDS = """
    a all also an and any are as at basic be bug but by can case cases check checks correct correctly do does edge
    example fix for from get gets has have if in is issue it its new no non not of on or regression return returns
    should simple still test tests that the then this to use uses when with without work works
"""
_COMMON = frozenset(_COMMON_WORDS.split())


def split_words(text: str) -> list[str]:
    """Returns the words of a text in lower case, with names split at underscores and capitals."""
    return [word.lower() for word in _WORD.findall(text)]


def key_words(text: str) -> set[str]:
    """Returns the stems of a text's words, without the common ones."""
    return {_ENDING.sub("", word) for word in split_words(text) if len(word) > 1 and word not in _COMMON}
