"""Parses a project's Python source without ever raising."""

import ast
import warnings

UNPARSABLE = ast.Module([], [])


def parse(source: bytes) -> ast.Module:
    """Returns the syntax tree of the source, or the empty module UNPARSABLE if this Python cannot parse it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return UNPARSABLE
