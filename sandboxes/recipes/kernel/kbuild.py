"""Works out the condition under which a source file is compiled, from the makefiles and the `#if` lines around it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from sandboxes.recipes.kernel import layout
from sandboxes.recipes.kernel.conditions import ALWAYS, NEVER, all_of, any_of
from sandboxes.recipes.project_files import read_text

_ASSIGNMENT = re.compile(r"([\w.-]+?)(?:-(y|m|objs|\$[({].*[)}]))?\s*[+:?]?=(.*)")
_SYMBOL = re.compile(r"\bCONFIG_(\w+)")
# The lists whose members go into the kernel. Any other list is the parts of one object, or a plain variable.
_LINKED_LISTS = ("obj", "lib", "core", "drivers", "libs", "net", "virt", "init")
_MAKE_CONDITIONAL = re.compile(r"if(n?)(def|eq)\(?(y,|,)?(?:\$\()?CONFIG_(\w+)\)?(,y|,)?\)?")
_DIRECTIVE = re.compile(r"\s*#\s*(ifn?def|if|elif|else|endif)\b(.*)")
_C_CONFIG_TEST = re.compile(r"(?:defined|IS_ENABLED|IS_BUILTIN|IS_REACHABLE)\s*(?:\(\s*CONFIG_(\w+)\s*\)|CONFIG_(\w+))")
_MAX_INCLUDE_DEPTH = 3


@dataclass(frozen=True)
class _Assignment:
    """A makefile line such as `obj-$(CONFIG_A) += a.o`, whose variable is `obj` and whose condition is `A`."""

    variable: str
    condition: str
    words: tuple[str, ...]


class Kbuild:
    """Works out the Kconfig condition under which a kernel file is built, by reading makefiles and `#if` lines.

    It runs no makefile.
    """

    def __init__(self, tree: layout.Tree) -> None:
        self._tree = tree
        self._assignments = cache(lambda folder: list(_parse_makefile(_read_makefile(tree.files, folder))))

    def suites_condition(self, path: str) -> str:
        """Returns the Kconfig condition under which a file's KUnit suites are built, or NEVER if nothing builds it."""
        compiled = self._compile_condition(path, ())
        if compiled == NEVER:
            return NEVER
        guards = _preprocessor_guards(read_text(self._tree.files, path), layout.SUITE_REGISTRATION)
        return all_of([compiled, any_of(guards)])

    def _compile_condition(self, path: str, included: tuple[str, ...]) -> str:
        """Returns the Kconfig condition under which a source file is compiled.

        If no makefile lists the file, the condition comes from the nearby source files that `#include` it.
        """
        conditions = self._listing_conditions(PurePosixPath(path).with_suffix(".o"), "") if path.endswith(".c") else []
        if conditions or len(included) >= _MAX_INCLUDE_DEPTH:
            return any_of(conditions)
        for includer in self._tree.nearby_sources(path):
            if includer in included:
                continue
            source = read_text(self._tree.files, includer)
            for name in re.findall(r'(?m)^[ \t]*#\s*include\s*"([^"]+)"', source):
                if posixpath.normpath(posixpath.join(posixpath.dirname(includer), name)) != path:
                    continue
                for guard in _preprocessor_guards(source, re.compile(rf'\s*#\s*include\s*"{re.escape(name)}"')):
                    conditions.append(all_of([self._compile_condition(includer, (*included, path)), guard]))
        return any_of(conditions)

    def _listing_conditions(self, path: PurePosixPath, suffix: str) -> list[str]:
        """Returns the conditions under which an object file or a folder is built: one for each makefile that lists it.

        The makefiles of all the folders above `path` are searched.
        """
        conditions = []
        for folder in path.parents:
            if listings := self._link_conditions(folder, f"{path.relative_to(folder)}{suffix}", ()):
                conditions.append(all_of([self._folder_condition(folder), any_of(listings)]))
        return conditions

    def _folder_condition(self, folder: PurePosixPath) -> str:
        """Returns the Kconfig condition under which the kernel's build enters a folder.

        A folder that no makefile lists has its parent's condition, or `!UML` if it belongs to another architecture
        than User-Mode Linux.
        """
        if not folder.parts:
            return ALWAYS
        if conditions := self._listing_conditions(folder, "/"):
            return any_of(conditions)
        is_uml = folder.parts[1:2] == ("um",) or folder.parts[1:3] == ("x86", "um")
        if folder.parts[0] == "arch" and not is_uml:
            return "!UML"
        return self._folder_condition(folder.parent)

    def _link_conditions(self, folder: PurePosixPath, word: str, seen: tuple[str, ...]) -> list[str]:
        """Returns the Kconfig conditions under which a folder's makefile links an object or subfolder into the kernel.

        `word` is the name as a makefile writes it, such as `a.o`. The makefile may list it directly, or through other
        variables. `seen` holds the variables already followed, to avoid loops.
        """
        conditions = []
        for assignment in self._assignments(folder):
            variable = assignment.variable
            if word not in assignment.words or variable in seen:
                continue
            if variable in _LINKED_LISTS:
                conditions.append(assignment.condition)
                continue
            for reference in (f"{variable}.o", f"$({variable})", f"$({variable}-y)"):
                for outer in self._link_conditions(folder, reference, (*seen, variable)):
                    conditions.append(all_of([assignment.condition, outer]))
        return conditions


def _read_makefile(files: Mapping[str, bytes], folder: PurePosixPath) -> str:
    return "\n".join(read_text(files, str(folder / name)) for name in ("Kbuild", "Makefile"))


def _parse_makefile(makefile: str) -> Iterator[_Assignment]:
    enclosing: list[str] = []
    for raw_line in _join_continued_lines(makefile):
        line = raw_line.partition("#")[0].strip()
        if re.match(r"if(n?def|n?eq)\b", line):
            enclosing.append(_make_condition(line))
        elif re.match(r"else\b", line) and enclosing:
            enclosing[-1] = all_of([_negate(enclosing[-1]), _make_condition(line.removeprefix("else").strip())])
        elif line == "endif":
            del enclosing[-1:]
        elif match := _ASSIGNMENT.fullmatch(line):
            variable, suffix, value = match.groups()
            symbols = ["m"] if suffix == "m" else _SYMBOL.findall(suffix or "")
            words = tuple(word.removeprefix("./") for word in value.split())
            yield _Assignment(variable, all_of([*enclosing, *symbols]), words)


def _make_condition(line: str) -> str:
    """Converts a makefile's `ifdef` or `ifeq` line, or its negated form, to a Kconfig condition.

    A line that is not a simple test of one CONFIG_ symbol gives ALWAYS, the condition that is always true.
    """
    match = _MAKE_CONDITIONAL.fullmatch("".join(line.split()))
    if not match:
        return ALWAYS
    negation, keyword, left, symbol, right = match.groups()
    tests_for_on = keyword == "def" or "y" in (left or right or "")
    return symbol if tests_for_on != bool(negation) else f"!{symbol}"


def _preprocessor_guards(source: str, pattern: re.Pattern[str]) -> Iterator[str]:
    """Yields, for each line of C source that starts with `pattern`, the Kconfig condition of the `#if`s around it."""
    enclosing: list[str] = []
    for line in _join_continued_lines(source):
        if pattern.match(line):
            yield all_of(enclosing)
        elif directive := _DIRECTIVE.match(line):
            keyword = directive[1]
            condition = _c_condition(keyword, re.split(r"/[*/]", directive[2])[0].strip())
            if keyword.startswith("if"):
                enclosing.append(condition)
            elif keyword == "endif":
                del enclosing[-1:]
            elif enclosing:
                enclosing[-1] = all_of([_negate(enclosing[-1]), condition])


def _c_condition(keyword: str, expression: str) -> str:
    """Converts a C preprocessor test, such as `#if` or `#ifdef` with its expression, to a Kconfig condition.

    An expression that tests anything other than whether CONFIG_ symbols are on gives ALWAYS, the condition that is
    always true.
    """
    expression = {"ifdef": f"defined {expression}", "ifndef": f"!defined {expression}"}.get(keyword, expression)
    if not expression or not re.fullmatch(r"[\s!&|()]*", _C_CONFIG_TEST.sub("", expression)):
        return ALWAYS
    return _C_CONFIG_TEST.sub(lambda match: match[1] or match[2], expression)


def _negate(condition: str) -> str:
    # ALWAYS here stands for a test that is not understood, so its other branch is taken to hold too.
    return ALWAYS if condition == ALWAYS else f"!({condition})"


def _join_continued_lines(text: str) -> list[str]:
    return re.sub(r"\\\r?\n", " ", text).splitlines()
