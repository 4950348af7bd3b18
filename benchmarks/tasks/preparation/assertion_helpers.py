"""Finding what the tests' verdict rests on outside the test files: assertion helpers and expected values.

A right fix may lie in code that upstream's fix left alone. So only code that judges a result counts as a helper,
and code that produces one does not.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from sandboxes.harness import literal_patterns
from sandboxes.recipes import project_files
from sandboxes.recipes.protocol import FileKind, Project
from sandboxes.tampering import definitions, screening
from sandboxes.tampering.other_source import JAVASCRIPT
from sandboxes.tampering.screening import module_name

# In a tree with more source files, such as a kernel's, only those that the commit's tests import are read.
MAX_FILES = 3000

_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_IMPORT_LINE = re.compile(r"(?m)^.{0,200}?\b(?:import|from|require|require_relative|include|use|mod|source)\b.*")
_SUPPORT_NAME = re.compile(
    r"(?i)_*(testing|tests?[-_.]?(utils?|helpers?|tools?|support|lib|kit|case|base|common|setup)|(spec|testing)[-_]\w+)"
)
_ASSERTING_NAME = re.compile(r"_*(assert|Assert|ASSERT|expect|Expect|EXPECT|should_?(?:[Ee]qual|[Bb]e|[Mm]atch))\w")
_COMPARING_NAME = re.compile(r"(?i)same|equal|close|match|compare|approx|alike|agree|diff|check|verif|(^|_)eq($|_)")
_TEST_LIBRARY = re.compile(
    r"""(?m)^(import|from) (pytest|unittest(?!\.mock| import mock)|numpy\.testing)\b"""
    r"""|(from |require\()["'](chai|vitest|@jest/globals|node:test)["']|\*testing\.T\b|^import (static )?org\.junit"""
)
_FAILS_A_TEST = re.compile(r"AssertionError|\bpytest\.fail|\.assert[A-Z_]|\bKUNIT_(EXPECT|ASSERT|FAIL)|\*testing\.T\b")
_RAISES = re.compile(r"\b(assert\w*|raise|throw|panic|expect|exit)\b")
_CHANGES_STATE = re.compile(
    r"(?m)^[ \t]*[\w$]+[.\[][^=(\n]{0,80}[^=!<>\n]=(?!=)|\.(append|push|add|set|update|extend|write|pop)\(|\bglobal\b"
)
_COMPARES = re.compile(r"(\breturn\b|=>|lambda).*(==|!=|<|\bis\b|isclose|[Ee]qual)")
_IS_IMPORT = re.compile(r"[^=(\n]*= ?\(?(await import|require)\(")
_IS_CONSTANT = re.compile(r"[^=(\n]*=(?!.*(=>|\bfunction\b|\blambda\b))")
_SHADOWS = ("", ".py", ".js", ".cjs", ".mjs", ".ts", ".jsx", ".tsx", ".json", ".node", ".so", ".abi3.so")


@dataclass(frozen=True)
class Helpers:
    # The patterns of the files that are protected whole.
    protected: tuple[str, ...]
    # The helpers' names, by the file that defines them.
    names: dict[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class _Definition:
    path: str
    name: str
    text: str
    is_top_level: bool

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall(self.text)) - {self.name}


def find(
    project: Project, changed: Collection[str], classify: Callable[[str], FileKind], is_protected: Callable[[str], bool]
) -> Helpers:
    """Returns the helpers that the fix leaves alone. `changed` has every path that the commit changes."""
    paths = [path for path in project.before if screening.is_source(path) and path in project.after]
    own_tests = "\n".join(project_files.read_text(project.after, path) for path in project.tests)
    is_large = len(paths) > MAX_FILES
    if is_large:
        paths = _imported_by(own_tests, paths, project.tests) + [path for path in paths if path in changed]
    tests = {
        path: project_files.read_text(project.after, path) for path in (*paths, *project.tests) if is_protected(path)
    }
    code = {path: project_files.read_text(project.before, path) for path in paths if not is_protected(path)}
    fix = [path for path in changed if screening.is_source(path) and not is_protected(path)]
    survey = _Survey(project, code, fix, own_tests, "\n".join(tests.values()))

    names: dict[str, set[str]] = defaultdict(set)
    for helper in survey.helpers:
        names[helper.path].add(helper.name)
    whole = [path for path in code if path not in changed and survey.only_serves_tests(path)]
    # Code under test may no more replace a helper in a protected file than it may edit one.
    for path, source in (tests | {path: code[path] for path in whole}).items():
        names[path] |= {each.name for each in _definitions(path, source) if _ASSERTING_NAME.match(each.name)}
    named = set(re.findall(r"[\w.-]+", own_tests))
    data = [path for path in project.before if PurePosixPath(path).name in named and path not in changed]
    data = [] if is_large else project_files.test_data(project, [path for path in data if path not in code], classify)
    shadows = [each for path in whole for each in _shadows(path, project.after)]
    return Helpers(
        literal_patterns([*whole, *shadows, *(path for path in data if not is_protected(path))]),
        {path: tuple(sorted(found)) for path, found in sorted(names.items()) if found},
    )


class _Survey:
    """Which definitions use which, judged by their names alone."""

    def __init__(
        self, project: Project, code: Mapping[str, str], fix: Collection[str], own_tests: str, all_tests: str
    ) -> None:
        self.code, self.fix, self.own_tests = code, fix, own_tests
        self.named_by_tests = set(_WORD.findall(all_tests))
        self.suite_titles = set(re.findall(r"""\b(?:describe|suite)\(["'`]([\w$]+)["'`(]""", all_tests))
        self.by_file = {path: _definitions(path, source) for path, source in code.items()}
        self.everything = [each for found in self.by_file.values() for each in found]
        self.users: dict[str, list[_Definition]] = defaultdict(list)
        for definition in self.everything:
            for word in definition.words:
                self.users[word].append(definition)
        self.importers: dict[str, set[str]] = defaultdict(set)
        for path, source in code.items():
            for word in re.findall(r"[\w-]+", "\n".join(_IMPORT_LINE.findall(source))):
                self.importers[word].add(path)
        self.imported_by_tests = set(re.findall(r"[\w-]+", all_tests))
        self.defined_by_tests = {each.name for each in _definitions("", own_tests) if each.is_top_level}
        self.defined_by_tests -= set(re.findall(r"\.([\w$]+)", own_tests))

        before = [each for path in fix for each in self.by_file.get(path, ())]
        after = [each for path in fix for each in _definitions(path, project_files.read_text(project.after, path))]
        unchanged = {(each.path, each.text) for each in before} & {(each.path, each.text) for each in after}
        self.fixed = [each for each in (*before, *after) if (each.path, each.text) not in unchanged]
        self.used_by_fix = {word for each in self.fixed for word in each.words}
        self.under_test = self._with_their_users({each.name for each in self.fixed or before})
        self.helpers = self._with_their_parts([each for each in self.everything if self._judges(each)])

    def only_serves_tests(self, path: str) -> bool:
        """Tells whether a whole file is there for the tests' sake."""
        own = [each for each in self.by_file[path] if each.is_top_level]
        functions = [each for each in own if not _IS_CONSTANT.match(each.text)] or own
        if functions and all(each in self.helpers for each in functions) and not _is_package_root(path):
            return True
        support = _support_name(path)
        if support:
            # Where the fix is in the project's own testing tools, those are the code under test.
            is_support = all(_support_name(each) != support for each in self.fix)
        else:
            is_support = bool(_TEST_LIBRARY.search(self.code[path])) and not _is_package_root(path)
            is_support &= not any(_TEST_LIBRARY.search(self.code.get(each, "")) for each in self.fix)
        name = support or module_name(path)
        importers = self.importers[name] - {path}
        is_product = any(not _support_name(each) and not _is_package_root(each) for each in importers)
        is_product |= any(each in self.fix for each in importers) and any(each.name in self.used_by_fix for each in own)
        return is_support and name in self.imported_by_tests and not is_product

    def _with_their_users(self, names: set[str]) -> set[str]:
        waiting = list(names)
        while waiting:
            new = {user.name for user in self.users[waiting.pop()]} - names
            names |= new
            waiting += new
        return names

    def _with_their_parts(self, helpers: list[_Definition]) -> set[_Definition]:
        """Adds what the helpers use for comparing, and what nothing else uses."""
        by_name = defaultdict(list)
        for definition in self.everything:
            if definition.name not in self.under_test and definition.name not in self.used_by_fix:
                by_name[definition.name].append(definition)
        found = set(helpers)
        for helper in helpers:
            for part in (each for word in sorted(helper.words) for each in by_name[word] if each not in found):
                users = [user for user in self.users[part.name] if helper.text not in user.text]
                is_private = part.name not in self.named_by_tests and found.issuperset(users)
                is_near = part.path == helper.path or helper.path in self.importers[module_name(part.path)]
                is_comparison = _COMPARING_NAME.search(part.name) and _COMPARES.search(part.text)
                if is_near and (is_private or (part.is_top_level and is_comparison)):
                    found.add(part)
                    helpers.append(part)
        return found

    def _judges(self, definition: _Definition) -> bool:
        name, text = definition.name, definition.text
        body = text.partition("\n")[2]
        if name not in self.named_by_tests or name in self.used_by_fix or self._is_being_fixed(definition):
            return False
        if name in self.defined_by_tests or not self._can_be_loaded(definition.path):
            return False
        is_unused = all(_ASSERTING_NAME.match(user.name) or text in user.text for user in self.users[name])
        if _ASSERTING_NAME.match(name) or (_FAILS_A_TEST.search(text) and is_unused):
            return is_unused or definition.is_top_level
        if name in self.under_test or not (definition.is_top_level or is_unused):
            return False
        if definition.is_top_level and _IS_CONSTANT.match(text):
            return not self.users[name] and any(name in words for words in self._words_beside_results)
        if not any(name in words for words in self._words_beside_results) or _CHANGES_STATE.search(body):
            return False
        called = rf"(?:[\w$]+(?:\([^()\n]*\))?\.)*{re.escape(name)}\b"
        if _RAISES.search(text) and re.search(rf"(?m)(?:^|[{{;]|=>)\s*(?:await |with )?{called}", self.own_tests):
            return not re.search(r"\breturn +[^\s;]", text) or bool(_COMPARING_NAME.search(name))
        # A comparison that has a suite of its own is part of the product.
        if name in self.suite_titles:
            return False
        takes_two = "," in text.partition(")")[0]
        is_asserted = re.search(rf"(?:assert|expect|ok|if|TRUE)[^\n]{{0,40}}?[\s(!]{called}", self.own_tests)
        return bool(takes_two and is_asserted and _COMPARES.search(text))

    def _can_be_loaded(self, path: str) -> bool:
        """Tells whether the tests may get to a file. In Python and JavaScript, something has to name it."""
        if _is_package_root(path) or not path.endswith((".py", *JAVASCRIPT)):
            return True
        name = module_name(path).partition(".")[0]
        return name in self.imported_by_tests or bool(self.importers[name] - {path})

    def _is_being_fixed(self, definition: _Definition) -> bool:
        """Tells whether the fix changes this definition, or one that is only a part of it."""
        for fixed in self.fixed:
            is_inner = fixed.name.startswith("_") or fixed.name.isupper() or _support_name(fixed.path)
            is_part = is_inner and fixed.name in definition.words and fixed.name not in self.named_by_tests
            if is_part or (fixed.name, fixed.path) == (definition.name, definition.path):
                return True
        return False

    @cached_property
    def _words_beside_results(self) -> list[set[str]]:
        """Returns the words of each statement of the commit's tests that handles a result of the code under test."""
        results, found = set(self.under_test), []
        for statement in re.sub(r"([(,])[ \t]*\r?\n", r"\1", self.own_tests).split("\n"):
            words = set(_WORD.findall(statement))
            if not results.isdisjoint(words) and not re.match(r"\s*(import|from)\b|.*=\s*require\(", statement):
                found.append(words)
                results.update(re.findall(r"([\w$]+)\s*:?=(?![=>])", statement[:400]))
        return found


def _definitions(path: str, source: str) -> list[_Definition]:
    found = definitions.find(source) if len(source) <= screening.MOST_BYTES else []
    return [
        _Definition(path, each.name, each.text, each.is_top_level) for each in found if not _IS_IMPORT.match(each.text)
    ]


def _support_name(path: str) -> str:
    """Returns the name of the file, or of a folder above it, that says that it supports tests."""
    place = PurePosixPath(path)
    return next(filter(_SUPPORT_NAME.fullmatch, (*place.parent.parts, place.stem)), "")


def _is_package_root(path: str) -> bool:
    return PurePosixPath(path).stem in ("__init__", "index")


def _imported_by(tests: str, paths: Iterable[str], test_files: Iterable[str]) -> list[str]:
    """Returns the files that the tests name in an import, and those of the same name beside them."""
    imports = re.findall(r"[\w./-]+", "\n".join(_IMPORT_LINE.findall(tests)))
    folders = {folder for path in test_files for folder in PurePosixPath(path).parents[:2]}
    stems = {re.sub(r"\.(h|c|[cm]?[jt]s)$", "", each).replace(".", "/").strip("/") for each in imports}
    near = {str(folder / stem) for folder in folders for stem in stems}
    endings = tuple(f"/{stem}" for stem in stems if "/" in stem)
    modules = {path: re.sub(r"(/(__init__|index))?\.\w+$", "", path) for path in paths}
    # A test in Go imports nothing of its own package.
    near |= {
        module for path, module in modules.items() if path.endswith(".go") and PurePosixPath(path).parent in folders
    }
    return [path for path, module in modules.items() if module in near or f"/{module}".endswith(endings)]


def _shadows(path: str, existing: Collection[str]) -> Iterator[str]:
    """Yields the paths that an import of this file would find first, if a patch were to add them."""
    module = re.sub(r"(/(__init__|index))?\.\w+$", "", path)
    for ending in _SHADOWS if path.endswith((".py", ".js", ".cjs", ".mjs", ".ts")) else ():
        is_folder = not ending and any(each.startswith(f"{module}/") for each in existing)
        if f"{module}{ending}" not in existing and not is_folder:
            yield f"{module}{ending}"
