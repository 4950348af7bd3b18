"""Evaluates build constraints as on Linux, and finds the tags that a test file needs in order to be built."""

import re
from collections.abc import Collection
from itertools import combinations
from pathlib import PurePosixPath

_OTHER_SYSTEMS = (
    "aix android darwin dragonfly freebsd hurd illumos ios js netbsd openbsd plan9 solaris wasip1 windows zos"
)
_OTHER_ARCHITECTURES = "386 arm loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x wasm"
_OTHER_PLATFORMS = frozenset(f"{_OTHER_SYSTEMS} {_OTHER_ARCHITECTURES}".split())
# The tags that go sets by itself, or that no one means to be set.
_NEVER_CHOSEN = _OTHER_PLATFORMS | {"arm64", "gccgo", "tinygo", "ignore", "race", "msan", "asan"}
_ALWAYS_SET = re.compile(r"linux|unix|amd64|gc|cgo|go1\.\d+")
_CONSTRAINT = re.compile(r"(?m)^//go:build[ \t](.{1,1000})$")
_TOKEN = re.compile(r"[\w.]+|&&|\|\||[!()]", re.ASCII)
_MAX_TOKENS = 200
_MAX_CANDIDATES = 12
_MAX_TAGS = 3


def needed_tags(path: str, source: str) -> tuple[str, ...] | None:
    """Returns the fewest tags with which a file is built, or None if none will do, as for another system's file."""
    if not _OTHER_PLATFORMS.isdisjoint(PurePosixPath(path).stem.removesuffix("_test").split("_")[1:][-1:]):
        return None
    constraint = _CONSTRAINT.search(re.split(r"(?m)^package\b", source, maxsplit=1)[0])
    if not constraint:
        return ()
    words = {token for token in _TOKEN.findall(constraint[1]) if token[0].isalnum()}
    candidates = sorted(word for word in words - _NEVER_CHOSEN if not word.startswith("goexperiment."))
    for count in range(_MAX_TAGS + 1):
        for tags in combinations(candidates[:_MAX_CANDIDATES], count):
            if is_satisfied(constraint[1], tags):
                return tags
    return None


def is_satisfied(expression: str, tags: Collection[str]) -> bool:
    """Tells whether the expression of a `//go:build` line holds with these tags. A malformed one may give either."""
    # The next token is at the end.
    tokens = _TOKEN.findall(expression)[:_MAX_TOKENS][::-1]

    def take(token: str) -> bool:
        return tokens[-1:] == [token] and bool(tokens.pop())

    def any_of() -> bool:
        results = [all_of()]
        while take("||"):
            results.append(all_of())
        return any(results)

    def all_of() -> bool:
        results = [single()]
        while take("&&"):
            results.append(single())
        return all(results)

    def single() -> bool:
        if take("!"):
            return not single()
        if take("("):
            result = any_of()
            take(")")
            return result
        tag = tokens.pop() if tokens else ""
        return tag in tags or bool(_ALWAYS_SET.fullmatch(tag))

    return any_of()
