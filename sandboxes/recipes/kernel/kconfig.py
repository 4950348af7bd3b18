"""Reads a tree's Kconfig files as User-Mode Linux sees them. Nothing in them is run. Unknown lines are ignored."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sandboxes.recipes.kernel.conditions import ALWAYS, all_of
from sandboxes.recipes.project_files import read_text

_TYPES = ("bool", "boolean", "tristate", "int", "hex", "string", "prompt")
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_CODE = re.compile(rf"""(?:{_QUOTED}|[^#])*""")
_BEFORE_IF = re.compile(rf"""((?:{_QUOTED}|.)*?)(?:\sif\b(.*))?$""")
_INNERMOST_BRACKETS = re.compile(r"(\$?)\(([^()]*)\)")


@dataclass
class Symbol:
    """The ways in which it can come to be on. Each is a condition."""

    # Under any of these it can simply be set.
    prompts: list[str] = field(default_factory=list)
    defaults: list[str] = field(default_factory=list)
    selectors: list[str] = field(default_factory=list)
    selects: int = 0


@dataclass
class _Entry:
    """A symbol's definition, or a block around others."""

    name: str = ""
    depends: list[str] = field(default_factory=list)
    visible: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    defaults: list[str] = field(default_factory=list)
    selects: list[tuple[str, str]] = field(default_factory=list)
    blocks: tuple["_Entry", ...] = ()


def read_symbols(files: Mapping[str, bytes]) -> dict[str, Symbol]:
    symbols: dict[str, Symbol] = defaultdict(Symbol)
    for entry in _entries(files):
        depends = [each for owner in (*entry.blocks, entry) for each in owner.depends]
        visible = [each for block in entry.blocks for each in block.visible]
        symbol = symbols[entry.name]
        symbol.prompts += [all_of([*depends, *visible, each]) for each in entry.prompts]
        symbol.defaults += [all_of([*depends, each]) for each in entry.defaults]
        symbol.selects += len(entry.selects)
        for target, condition in entry.selects:
            symbols[target].selectors.append(all_of([entry.name, *depends, condition]))
    return dict(symbols)


def parse_config(config: str) -> dict[str, str]:
    """Those of a .config or a .kunitconfig, without their CONFIG_."""
    found = re.findall(r"(?m)^[ \t]*(?:CONFIG_(\w+)=(.*\S)|# CONFIG_(\w+) is not set)", config)
    return {name or unset: value or "n" for name, value, unset in found}


def format_config(settings: Mapping[str, str]) -> str:
    lines = (f"# CONFIG_{name} is not set" if to == "n" else f"CONFIG_{name}={to}" for name, to in settings.items())
    return "".join(f"{line}\n" for line in lines)


def _entries(files: Mapping[str, bytes]) -> list[_Entry]:
    entries, entry = [], _Entry()
    blocks: list[_Entry] = []
    for keyword, rest in _statements(files):
        match keyword:
            case "config" | "menuconfig":
                entries.append(entry := _Entry(rest, blocks=tuple(blocks)))
            case "menu" | "choice" | "if":
                blocks.append(entry := _Entry(depends=[rest] if keyword == "if" else []))
            case "endmenu" | "endchoice" | "endif":
                blocks, entry = blocks[:-1], _Entry()
            case "comment":
                entry = _Entry()
            case _:
                _add_attribute(entry, keyword, rest)
    return entries


def _add_attribute(entry: _Entry, keyword: str, rest: str) -> None:
    parts = _BEFORE_IF.match(f" {rest}")
    value, condition = (parts[1].strip(), parts[2] or ALWAYS) if parts else (rest, ALWAYS)
    if keyword == "depends":
        value = value.removeprefix("on")
        entry.depends.append(value if condition == ALWAYS else f"!({condition}) || ({value})")
    elif keyword == "visible":
        entry.visible.append(condition)
    elif keyword in _TYPES and value:
        (entry.prompts if entry.name else entry.visible).append(condition)
    elif keyword in ("default", "def_bool", "def_tristate"):
        entry.defaults.append(all_of([value, condition]))
    elif keyword == "select":
        entry.selects.append((value, condition))


def _statements(files: Mapping[str, bytes]) -> Iterator[tuple[str, str]]:
    """Each keyword with the rest of its line. A file is read where it is first named."""
    seen, open_files = {"Kconfig"}, [_lines(read_text(files, "Kconfig"))]
    while open_files:
        if (line := next(open_files[-1], None)) is None:
            open_files.pop()
        elif parts := re.match(r"([\w-]+)\s*(.*)", line):
            if parts[1] != "source":
                yield parts[1], _without_macros(parts[2])
                continue
            path = parts[2].strip("\"'").replace("$(SRCARCH)", "um").replace("$(HEADER_ARCH)", "x86")
            if path not in seen:
                seen.add(path)
                open_files.append(_lines(read_text(files, path)))


def _lines(content: str) -> Iterator[str]:
    """Without comments and help. Help lasts until a line is indented less than its first."""
    in_help, help_indent, begun = False, 0, ""
    for raw in content.expandtabs().splitlines():
        indent = len(raw) - len(line := raw.lstrip())
        if not line:
            continue
        if in_help and indent >= (help_indent := help_indent or indent or 1):
            continue
        code = _CODE.match(line) if "#" in line else None
        line = begun + (code[0] if code else line).rstrip()
        in_help, help_indent = line in ("help", "---help---"), 0
        begun = f"{line[:-1]} " if line.endswith("\\") else ""
        if not (in_help or begun):
            yield line


def _without_macros(line: str) -> str:
    """A macro mostly asks whether the compiler can do something, which is taken to be so."""
    while "$(" in line:
        line, found = _INNERMOST_BRACKETS.subn(lambda inner: ALWAYS if inner[1] else f"\0{inner[2]}\1", line)
        if not found:
            break
    return line.replace("\0", "(").replace("\1", ")")
