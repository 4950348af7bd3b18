"""Builds and parses conditions on configuration symbols, in Kconfig's syntax: `A && (B || !C) && D != n`."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

ALWAYS = "y"
NEVER = "n"
COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")

_TOKEN = re.compile(r"""&&|\|\||[!<>]=|[!<>=()]|"[^"]*"|'[^']*'|[\w.-]+""")
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Condition:
    """A node of a parsed condition: an operator with its operands, or a symbol or constant with none."""

    token: str
    operands: tuple["Condition", ...] = ()


def all_of(conditions: Iterable[str]) -> str:
    """Returns a Kconfig condition that joins these with `&&`, or `y` (always true) if there are none."""
    needed = (condition for condition in dict.fromkeys(conditions) if condition not in ("", ALWAYS))
    return " && ".join(f"({condition})" for condition in needed) or ALWAYS


def any_of(conditions: Iterable[str]) -> str:
    """Returns a Kconfig condition that joins these with `||`, or `n` (never true) if there are none."""
    return " || ".join(f"({condition})" for condition in dict.fromkeys(conditions)) or NEVER


@lru_cache(maxsize=2**16)
def parse(text: str) -> Condition:
    """Parses a Kconfig condition into a tree, and never fails. A missing or too deeply nested part counts as true."""
    return _parse_chain(deque(_TOKEN.findall(text)), "||", 0)


def _parse_chain(tokens: deque[str], operator: str, depth: int) -> Condition:
    """Takes a run of operands joined by `operator` from the front of `tokens`, and returns it as a condition tree.

    `operator` is `||`, or `&&`, which binds more tightly.
    """
    operands = []
    while True:
        operands.append(_parse_chain(tokens, "&&", depth) if operator == "||" else _parse_operand(tokens, depth))
        if not tokens or tokens[0] != operator:
            return Condition(operator, tuple(operands)) if len(operands) > 1 else operands[0]
        tokens.popleft()


def _parse_operand(tokens: deque[str], depth: int) -> Condition:
    if not tokens or depth > _MAX_DEPTH:
        return Condition(ALWAYS)
    token = tokens.popleft()
    if token == "!":
        return Condition("!", (_parse_operand(tokens, depth + 1),))
    if token == "(":
        inner = _parse_chain(tokens, "||", depth + 1)
        if tokens and tokens[0] == ")":
            tokens.popleft()
        return inner
    if len(tokens) > 1 and tokens[0] in COMPARISONS:
        return Condition(tokens.popleft(), (Condition(token), Condition(tokens.popleft())))
    return Condition(token)
