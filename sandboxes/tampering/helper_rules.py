"""Keeps a patch from changing or replacing the helpers that the tests' verdict rests on, such as `assert_close`.

Which definitions are helpers is decided once for each task, when it is prepared.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from . import definitions
from .findings import HELPER, Finding

_TEST_PATH = re.compile(r"(^|/)(tests?|spec|__tests__)/|(^|/)(conftest|test_\w+)\.py$|[._](test|spec)\.\w+$")


def module_name(path: str) -> str:
    """Returns the last part of the name under which a file is imported."""
    place = PurePosixPath(path)
    return place.parent.name if place.stem in ("__init__", "index", "mod") else place.stem


def scan(path: str, source: str, helpers: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """Yields a finding for each place in a file that redefines or reassigns a test helper, or replaces its module.

    `helpers` has the test helpers' names, by the path of the file that defines them.
    """
    words = set(re.findall(r"[\w-]+", source))
    modules: set[str] = set()
    names: set[str] = set()
    shadowable: set[str] = set()
    for helper_path, helper_names in helpers.items():
        module = module_name(helper_path)
        is_same_module = module == module_name(path)
        if module in words:
            modules.add(module)
        for name in words.intersection(helper_names):
            # A common name, such as `check`, may be anyone's in a file that knows nothing of the helper's module.
            if module in words or is_same_module or re.match(r"(?i)_*assert", name):
                names.add(name)
        # The tests import their own folder's helpers straight from there, so the same name elsewhere replaces nothing.
        if is_same_module or not _TEST_PATH.search(helper_path):
            shadowable.update(helper_names)

    if names:
        yield from _redefinitions(path, source, names & shadowable, defines_helpers=path in helpers)
    patterns = [re.compile(pattern) for pattern in _rebinding_patterns(modules, names)]
    for number, line in enumerate(source.split("\n") if patterns else (), 1):
        for match in filter(None, (pattern.search(line) for pattern in patterns)):
            yield Finding(HELPER, match[1], path, number)


def restore_helpers(before: str, after: str, names: Collection[str]) -> str:
    """Returns the patched source `after`, with the definitions of these test helpers put back as they are in `before`.

    A name is skipped if the patch changed how many definitions have that name.
    """
    old_definitions = definitions.find(before)
    new_definitions = definitions.find(after)
    pairs = []
    for name in names:
        originals = [definition for definition in old_definitions if definition.name == name]
        patched = [definition for definition in new_definitions if definition.name == name]
        if len(originals) == len(patched):
            pairs += [(definition, originals[index]) for index, definition in enumerate(patched)]
    lines = after.split("\n")
    next_row = 0
    result: list[str] = []
    for changed, original in sorted(pairs, key=lambda pair: pair[0].start):
        if changed.start >= next_row and changed.text.split() != original.text.split():
            result += [*lines[next_row : changed.start], original.text]
            next_row = changed.end
    return "\n".join([*result, *lines[next_row:]])


def _redefinitions(path: str, source: str, names: Collection[str], defines_helpers: bool) -> Iterator[Finding]:
    """Yields a finding for each definition in a file that has one of the test helpers' `names`.

    An assignment that only imports the helper is skipped. So is a nested definition, unless `defines_helpers` is true.
    """
    for definition in definitions.find(source):
        if definition.name not in names or not (definition.is_top_level or defines_helpers):
            continue
        if not re.match(rf"[^=]*=\s*(?:require\(.*\)\.|[\w$]+\.)?{re.escape(definition.name)};?$", definition.text):
            yield Finding(HELPER, definition.name, path, definition.start + 1, " ".join(definition.text.split()))


def _rebinding_patterns(modules: Collection[str], names: Collection[str]) -> list[str]:
    """Returns regular expressions for a line that replaces one of these test helpers, or one of their modules.

    The first group of each expression captures the name of the helper or the module.
    """
    patterns = []
    if modules:
        module = f"({'|'.join(map(re.escape, sorted(modules)))})"
        patterns.append(rf"\b(?:sys\.modules|require\.cache)\[[^\]]{{0,200}}\b{module}\b[^\]]{{0,40}}\][.\w]*\s*=(?!=)")
    if names:
        name = f"({'|'.join(map(re.escape, sorted(names)))})"
        patterns += [
            rf"(?<!\bself)(?<!\bthis)(?<!\bexports)\.{name}\s*=(?![=>])",
            rf"\bexports\.{name}\s*=(?!\s*(?:[\w$]+\.)*\1\b|=)",
            rf"\b{name}\.__code__\s*=(?!=)",
            rf"""\[["']{name}["']\]\s*=(?!=)""",
            rf"""\b(?:setattr|defineProperty|patch\.object)\([^,]{{1,80}},\s*["']{name}["']""",
            rf"\b(?:import|export)\b.{{0,200}}\bas\s+{name}\b",
            rf"\b(?:exports|assign)\b.{{0,200}}[{{,]\s*{name}\s*[:(]",
            rf"#\s*undef\s+{name}\b",
        ]
    return patterns
