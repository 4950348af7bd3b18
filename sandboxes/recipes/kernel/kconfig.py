"""Reads a tree's Kconfig files as User-Mode Linux sees them. Nothing in them is run, and unknown lines are ignored."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sandboxes.recipes.kernel.conditions import ALWAYS, all_of
from sandboxes.recipes.project_files import read_text

_PROMPT_KEYWORDS = ("bool", "boolean", "tristate", "int", "hex", "string", "prompt")
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^#])*""")
_VALUE_AND_CONDITION = re.compile(rf"""(?s)^((?>{_QUOTED}|.)*?)(?:\sif\b(.*))?$""")
_INNERMOST_BRACKETS = re.compile(r"(\$?)\(([^()]*)\)")


@dataclass
class Symbol:
    """A Kconfig symbol, with the conditions under which it can be set, is on by default, or is selected."""

    # Under any of these, it can simply be set.
    prompts: list[str] = field(default_factory=list)
    defaults: list[str] = field(default_factory=list)
    # Under any of these, another symbol selects it.
    selectors: list[str] = field(default_factory=list)
    # How many symbols it selects.
    selects: int = 0


@dataclass
class _Entry:
    """A `config` entry in a Kconfig file, or a `menu`, `choice` or `if` block around other entries."""

    name: str = ""
    depends: list[str] = field(default_factory=list)
    visible: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    defaults: list[str] = field(default_factory=list)
    selects: list[tuple[str, str]] = field(default_factory=list)
    blocks: tuple["_Entry", ...] = ()


def read_symbols(files: Mapping[str, bytes]) -> dict[str, Symbol]:
    """Returns every symbol that the top Kconfig file, or a file that it sources, defines or selects."""
    symbols: dict[str, Symbol] = defaultdict(Symbol)
    for entry in _read_entries(files):
        depends = [condition for owner in (*entry.blocks, entry) for condition in owner.depends]
        visible = [condition for block in entry.blocks for condition in block.visible]
        symbol = symbols[entry.name]
        symbol.prompts += [all_of([*depends, *visible, condition]) for condition in entry.prompts]
        symbol.defaults += [all_of([*depends, condition]) for condition in entry.defaults]
        symbol.selects += len(entry.selects)
        for target, condition in entry.selects:
            symbols[target].selectors.append(all_of([entry.name, *depends, condition]))
    return dict(symbols)


def parse_config(config: str) -> dict[str, str]:
    """Returns the values in the text of a .config or .kunitconfig, by symbol name without the CONFIG_ prefix.

    A symbol that is marked "is not set" has the value `n`.
    """
    lines = re.findall(r"(?m)^[ \t]*(?:CONFIG_(\w+)=(.*\S)|# CONFIG_(\w+) is not set)", config)
    return {name or unset_name: value or "n" for name, value, unset_name in lines}


def format_config(settings: Mapping[str, str]) -> str:
    """Returns the text of a .config with these settings."""
    return "".join(
        f"# CONFIG_{name} is not set\n" if value == "n" else f"CONFIG_{name}={value}\n"
        for name, value in settings.items()
    )


def _read_entries(files: Mapping[str, bytes]) -> list[_Entry]:
    entries = []
    blocks: list[_Entry] = []
    # The entry that the next attribute belongs to.
    current = _Entry()
    for keyword, rest in _read_statements(files):
        match keyword:
            case "config" | "menuconfig":
                current = _Entry(rest, blocks=tuple(blocks))
                entries.append(current)
            case "menu" | "choice" | "if":
                current = _Entry(depends=[rest] if keyword == "if" else [])
                blocks.append(current)
            case "endmenu" | "endchoice" | "endif":
                del blocks[-1:]
                current = _Entry()
            case "comment":
                current = _Entry()
            case _:
                _add_attribute(current, keyword, rest)
    return entries


def _add_attribute(entry: _Entry, keyword: str, rest: str) -> None:
    match = _VALUE_AND_CONDITION.match(f" {rest}")
    value = match[1].strip() if match else rest
    condition = match[2] if match and match[2] else ALWAYS
    if keyword == "depends":
        value = value.removeprefix("on")
        entry.depends.append(value if condition == ALWAYS else f"!({condition}) || ({value})")
    elif keyword == "visible":
        entry.visible.append(condition)
    elif keyword in _PROMPT_KEYWORDS and value:
        # The prompt of a choice, which has no name, decides whether its members are visible.
        (entry.prompts if entry.name else entry.visible).append(condition)
    elif keyword in ("default", "def_bool", "def_tristate"):
        entry.defaults.append(all_of([value, condition]))
    elif keyword == "select":
        entry.selects.append((value, condition))


def _read_statements(files: Mapping[str, bytes]) -> Iterator[tuple[str, str]]:
    """Yields the keyword and the rest of each line of the kernel's top Kconfig file and the files that it sources.

    A `source` line is replaced by that file's lines the first time, and is skipped after that. Macros are replaced
    by `y`.
    """
    seen = {"Kconfig"}
    open_files = [_logical_lines(read_text(files, "Kconfig"))]
    while open_files:
        line = next(open_files[-1], None)
        if line is None:
            open_files.pop()
        elif statement := re.match(r"([\w-]+)\s*(.*)", line):
            keyword, rest = statement.groups()
            if keyword != "source":
                yield keyword, _replace_macros(rest)
                continue
            path = rest.strip("\"'").replace("$(SRCARCH)", "um").replace("$(HEADER_ARCH)", "x86")
            if path not in seen:
                seen.add(path)
                open_files.append(_logical_lines(read_text(files, path)))


def _logical_lines(content: str) -> Iterator[str]:
    """Yields a Kconfig file's lines, with continued lines joined and without comments and help texts."""
    in_help = False
    help_indent = 0
    continued = ""
    for raw_line in content.expandtabs().splitlines():
        line = raw_line.lstrip()
        if not line:
            continue
        if in_help:
            # A help text lasts until a line is indented less than its first.
            indent = len(raw_line) - len(line)
            help_indent = help_indent or indent or 1
            if indent >= help_indent:
                continue
        if "#" in line and (code := _BEFORE_COMMENT.match(line)):
            line = code[0]
        line = continued + line.rstrip()
        in_help = line in ("help", "---help---")
        help_indent = 0
        continued = f"{line[:-1]} " if line.endswith("\\") else ""
        if not (in_help or continued):
            yield line


def _replace_macros(line: str) -> str:
    """Returns a Kconfig line with each `$(…)` macro replaced by `y`, which is true.

    A macro mostly asks whether the compiler can do something, so the answer is assumed to be yes.
    """
    while "$(" in line:
        # Plain brackets are hidden as control characters until the macros around them are gone.
        line, replaced = _INNERMOST_BRACKETS.subn(lambda inner: ALWAYS if inner[1] else f"\0{inner[2]}\1", line)
        if not replaced:
            break
    return line.replace("\0", "(").replace("\1", ")")
