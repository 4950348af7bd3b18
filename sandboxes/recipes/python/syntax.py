import ast
import warnings

UNREADABLE = ast.Module([], [])


def parse(source: bytes) -> ast.Module:
    """UNREADABLE, which is empty, for what this Python cannot parse."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return UNREADABLE
