"""Under which condition a source file is compiled, from the makefiles and the `#if` lines around it."""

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
# The lists whose members go into the kernel. Any other is the parts of one object, or a plain variable.
_LINKED = ("obj", "lib", "core", "drivers", "libs", "net", "virt", "init")
_MAKE_TEST = re.compile(r"if(n?)(def|eq)\(?(y,|,)?(?:\$\()?CONFIG_(\w+)\)?(,y|,)?\)?")
_DIRECTIVE = re.compile(r"\s*#\s*(ifn?def|if|elif|else|endif)\b(.*)")
_C_TEST = re.compile(r"(?:defined|IS_ENABLED|IS_BUILTIN|IS_REACHABLE)\s*(?:\(\s*CONFIG_(\w+)\s*\)|CONFIG_(\w+))")


@dataclass(frozen=True)
class _Rule:
    name: str
    condition: str
    words: tuple[str, ...]


class Kbuild:
    def __init__(self, tree: layout.Tree) -> None:
        self._tree = tree
        self._rules = cache(lambda folder: list(_rules(_makefile(tree.files, folder))))

    def suites_in(self, path: str) -> str:
        """The condition for that file's suites to be in the kernel. NEVER if nothing is seen to build it."""
        guards = any_of(_guards(read_text(self._tree.files, path), layout.REGISTRATION))
        return NEVER if (compiled := self._compiled(path, ())) == NEVER else all_of([compiled, guards])

    def _compiled(self, path: str, within: tuple[str, ...]) -> str:
        ways = self._listed(PurePosixPath(path).with_suffix(".o"), "") if path.endswith(".c") else []
        for includer in self._tree.near(path) if not ways and len(within) < 3 else ():
            content, folder = read_text(self._tree.files, includer), posixpath.dirname(includer)
            for name in re.findall(r'(?m)^[ \t]*#\s*include\s*"([^"]+)"', content):
                if posixpath.normpath(posixpath.join(folder, name)) == path and includer not in within:
                    guards = _guards(content, re.compile(rf'\s*#\s*include\s*"{re.escape(name)}"'))
                    ways += [all_of([self._compiled(includer, (*within, path)), each]) for each in guards]
        return any_of(ways)

    def _listed(self, path: PurePosixPath, ending: str) -> list[str]:
        """An object or a folder may be named by the makefile of any folder above it."""
        ways = []
        for folder in path.parents:
            if found := self._named(folder, f"{path.relative_to(folder)}{ending}", ()):
                ways.append(all_of([self._entered(folder), any_of(found)]))
        return ways

    def _entered(self, folder: PurePosixPath) -> str:
        if not folder.parts:
            return ALWAYS
        if ways := self._listed(folder, "/"):
            return any_of(ways)
        is_foreign = folder.parts[0] == "arch" and folder.parts[1:2] != ("um",) and folder.parts[1:3] != ("x86", "um")
        return "!UML" if is_foreign else self._entered(folder.parent)

    def _named(self, folder: PurePosixPath, word: str, seen: tuple[str, ...]) -> list[str]:
        ways = []
        for rule in self._rules(folder):
            if word not in rule.words or rule.name in seen:
                continue
            if rule.name in _LINKED:
                ways.append(rule.condition)
            for whole in () if rule.name in _LINKED else (f"{rule.name}.o", f"$({rule.name})", f"$({rule.name}-y)"):
                ways += [all_of([rule.condition, way]) for way in self._named(folder, whole, (*seen, rule.name))]
        return ways


def _makefile(files: Mapping[str, bytes], folder: PurePosixPath) -> str:
    return "\n".join(read_text(files, str(folder / name)) for name in ("Kbuild", "Makefile"))


def _rules(makefile: str) -> Iterator[_Rule]:
    around: list[str] = []
    for raw in re.sub(r"\\\r?\n", " ", makefile).splitlines():
        line = raw.partition("#")[0].strip()
        if re.match(r"if(n?def|n?eq)\b", line):
            around.append(_make_test(line))
        elif re.match(r"else\b", line) and around:
            around[-1] = all_of([_opposite(around[-1]), _make_test(line.removeprefix("else").strip())])
        elif line == "endif":
            del around[-1:]
        elif found := _ASSIGNMENT.fullmatch(line):
            own = ["m"] if found[2] == "m" else _SYMBOL.findall(found[2] or "")
            yield _Rule(found[1], all_of([*around, *own]), tuple(word.removeprefix("./") for word in found[3].split()))


def _make_test(line: str) -> str:
    if not (found := _MAKE_TEST.fullmatch("".join(line.split()))):
        return ALWAYS
    is_on = (found[2] == "def" or "y" in (found[3] or found[5] or "")) != bool(found[1])
    return found[4] if is_on else f"!{found[4]}"


def _guards(source: str, wanted: re.Pattern[str]) -> Iterator[str]:
    """For each line that starts so, the condition that the preprocessor puts on it."""
    around: list[str] = []
    for line in re.sub(r"\\\r?\n", " ", source).splitlines():
        if wanted.match(line):
            yield all_of(around)
        elif found := _DIRECTIVE.match(line):
            keyword, test = found[1], _c_test(found[1], re.split(r"/[*/]", found[2])[0].strip())
            if keyword.startswith("if"):
                around.append(test)
            elif keyword == "endif":
                del around[-1:]
            elif around:
                around[-1] = all_of([_opposite(around[-1]), test])


def _c_test(keyword: str, test: str) -> str:
    """One that is about anything but the configuration is taken to hold."""
    test = {"ifdef": f"defined {test}", "ifndef": f"!defined {test}"}.get(keyword, test)
    if not test or not re.fullmatch(r"[\s!&|()]*", _C_TEST.sub("", test)):
        return ALWAYS
    return _C_TEST.sub(lambda found: found[1] or found[2], test)


def _opposite(condition: str) -> str:
    return ALWAYS if condition == ALWAYS else f"!({condition})"
