"""Reads go.mod and go.work, which share one syntax. A malformed line is skipped, and left for go to report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(r'//.*|"([^"]*)"?|`([^`]*)`?|([()]|(?:[^\s()"`/]|/(?!/))++)')


@dataclass
class GoMod:
    """The directives of a go.mod or a go.work that the recipe needs."""

    module: str = ""
    go: str = ""
    toolchain: str = ""
    # Each required version, by module path.
    requires: dict[str, str] = field(default_factory=dict)
    # The folder that replaces a module, relative to the file's own, by module path.
    local_replacements: dict[str, str] = field(default_factory=dict)
    # The folders of a workspace's members.
    uses: list[str] = field(default_factory=list)


def parse(text: str) -> GoMod:
    """Returns the directives in the text of a go.mod or a go.work."""
    parsed = GoMod()
    for directive in _directives(text):
        match directive:
            case ["module", path]:
                parsed.module = path
            case ["go", version]:
                parsed.go = version
            case ["toolchain", name]:
                parsed.toolchain = name.removeprefix("go")
            case ["require", path, version]:
                parsed.requires[path] = version
            case ["replace", path, *_, "=>", folder] if folder.startswith("."):
                parsed.local_replacements[path] = folder
            case ["use", folder]:
                parsed.uses.append(folder)
    return parsed


def _directives(text: str) -> Iterator[list[str]]:
    """Yields the words of each directive. A line in a block gets the block's verb in front."""
    block: list[str] = []
    for line in text.split("\n"):
        words = [word for groups in _TOKEN.findall(line) if (word := "".join(groups))]
        if words[-1:] == ["("]:
            block = words[:-1]
        elif words == [")"]:
            block = []
        elif words:
            yield block + words
