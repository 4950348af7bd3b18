"""Finds the tests and the imports in Go source. The recipe uses it on the host too."""

import re

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_LITERAL = r"""`[^`]*`?|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_COMMENT_OR_LITERAL = re.compile(f"({_COMMENT})|{_LITERAL}", re.DOTALL)
_TEST_FUNCTION = re.compile(r"\bfunc\s++(Test|Fuzz|Example)(\w*+)\s*+\(")
_FIRST_DECLARATION = re.compile(r"(?m)^(?:func|type|var|const)\b")
_IMPORT = re.compile(r'(?:(?<![\w.])(?!import\b)([\w.]++)[ \t]*+)?["`]([^"`\s]++)["`]')


def without_comments(source: str) -> str:
    """Returns source with each comment replaced by its line breaks, or by a space if it has none."""
    return _COMMENT_OR_LITERAL.sub(lambda match: _blank(match[0]) if match[1] else match[0], source)


def only_code(source: str) -> str:
    """Returns source without its comments, strings and characters."""
    return _COMMENT_OR_LITERAL.sub(lambda match: _blank(match[0]), source)


def find_tests(source: str) -> list[str]:
    """Returns the names of a test file's tests, fuzz tests and examples, in order."""
    found = _TEST_FUNCTION.findall(only_code(source))
    return [prefix + rest for prefix, rest in found if not rest[:1].islower() and prefix + rest != "TestMain"]


def find_imports(source: str) -> dict[str, str]:
    """Returns the name that a file gives each package that it imports, by import path. It is empty if it gives none."""
    header = _FIRST_DECLARATION.split(without_comments(source), maxsplit=1)[0]
    return {path: name for name, path in _IMPORT.findall(header)}


def find_package_name(source: str) -> str:
    """Returns the name in a file's package clause, or an empty string."""
    clause = re.match(r"\s*+package\s++(\w+)", without_comments(source))
    return clause[1] if clause else ""


def _blank(text: str) -> str:
    return "\n" * text.count("\n") or " "
