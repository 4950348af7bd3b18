"""Tells the definitions that judge a test's result from those that produce it, in any language.

Nothing is parsed or resolved. One definition is taken to use another if its text contains the other's name.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project
from sandboxes.tampering import definitions, screening
from sandboxes.tampering.helper_rules import module_name
from sandboxes.tampering.pattern_rules import JAVASCRIPT_SUFFIXES

ASSERTING_NAME = re.compile(r"_*(assert|Assert|ASSERT|expect|Expect|EXPECT|should_?(?:[Ee]qual|[Bb]e|[Mm]atch))\w")

_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_IMPORT_LINE = re.compile(r"(?m)^.{0,200}?\b(?:import|from|require|require_relative|include|use|mod|source)\b.*")
# The name of a file or folder that supports tests, such as `testing` or `test_utils`.
_SUPPORT_NAME = re.compile(
    r"(?i)_*(testing|tests?[-_.]?(utils?|helpers?|tools?|support|lib|kit|case|base|common|setup)|(spec|testing)[-_]\w+)"
)
_COMPARING_NAME = re.compile(r"(?i)same|equal|close|match|compare|approx|alike|agree|diff|check|verif|(^|_)eq($|_)")
_IMPORTS_TEST_LIBRARY = re.compile(
    r"""(?m)^(import|from) (pytest|unittest(?!\.mock| import mock)|numpy\.testing)\b"""
    r"""|(from |require\()["'](chai|vitest|@jest/globals|node:test)["']|\*testing\.T\b|^import (static )?org\.junit"""
)
_FAILS_A_TEST = re.compile(r"AssertionError|\bpytest\.fail|\.assert[A-Z_]|\bKUNIT_(EXPECT|ASSERT|FAIL)|\*testing\.T\b")
_RAISES = re.compile(r"\b(assert\w*|raise|throw|panic|expect|exit)\b")
_CHANGES_STATE = re.compile(
    r"(?m)^[ \t]*[\w$]+[.\[][^=(\n]{0,80}[^=!<>\n]=(?!=)|\.(append|push|add|set|update|extend|write|pop)\(|\bglobal\b"
)
_COMPARES = re.compile(r"(\breturn\b|=>|lambda).{0,400}(==|!=|<|\bis\b|isclose|[Ee]qual)")
_IS_IMPORT = re.compile(r"[^=(\n]*= ?\(?(await import|require)\(")
_IS_CONSTANT = re.compile(r"[^=(\n]*=(?!.*(=>|\bfunction\b|\blambda\b))")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function, class or constant in one file."""

    path: str
    name: str
    text: str
    is_top_level: bool

    @cached_property
    def words(self) -> set[str]:
        """The words in this definition's text, each of which may be the name of another definition that it uses."""
        return set(_WORD.findall(self.text)) - {self.name}


def find_definitions(path: str, source: str) -> list[Definition]:
    """Returns the functions, classes and constants that a source file defines, other than names bound by an import.

    Returns an empty list if the source is longer than `screening.MAX_SOURCE_BYTES`.
    """
    if len(source) > screening.MAX_SOURCE_BYTES:
        return []
    return [
        Definition(path, definition.name, definition.text, definition.is_top_level)
        for definition in definitions.find(source)
        if not _IS_IMPORT.match(definition.text)
    ]


def import_lines(source: str) -> str:
    """Returns the lines of a source text that may import something."""
    return "\n".join(_IMPORT_LINE.findall(source))


class UsageGraph:
    """A project's definitions, which of them use which, and how the commit's fix and tests relate to them.

    `code` is the source of each unprotected file before the fix. `commit_tests` is the text of the commit's own test
    files, and `all_tests` that of every test file.
    """

    def __init__(
        self, project: Project, code: Mapping[str, str], fix_paths: Collection[str], commit_tests: str, all_tests: str
    ) -> None:
        self._code = code
        self._fix_paths = fix_paths
        self._commit_tests = commit_tests

        self._by_file = {path: find_definitions(path, source) for path, source in code.items()}
        self._definitions = [definition for in_file in self._by_file.values() for definition in in_file]
        # The definitions that use each name, and the files that import each module.
        self._users: dict[str, list[Definition]] = defaultdict(list)
        for definition in self._definitions:
            for word in definition.words:
                self._users[word].append(definition)
        self._importers: dict[str, set[str]] = defaultdict(set)
        for path, source in code.items():
            for word in re.findall(r"[\w-]+", import_lines(source)):
                self._importers[word].add(path)

        self._named_by_tests = set(_WORD.findall(all_tests))
        self._imported_by_tests = set(re.findall(r"[\w-]+", all_tests))
        self._suite_titles = set(re.findall(r"""\b(?:describe|suite)\(["'`]([\w$]+)["'`(]""", all_tests))
        test_definitions = find_definitions("", commit_tests)
        self._defined_by_tests = {definition.name for definition in test_definitions if definition.is_top_level}
        self._defined_by_tests -= set(re.findall(r"\.([\w$]+)", commit_tests))

        before = [definition for path in fix_paths for definition in self._by_file.get(path, ())]
        after = [
            definition for path in fix_paths for definition in find_definitions(path, read_text(project.after, path))
        ]
        self._fixed = _changed_definitions(before, after)
        self._used_by_fix = {word for definition in self._fixed for word in definition.words}
        # The names of the definitions that the fix changes, and of all that use those, directly or not.
        self._under_test = self._with_users({definition.name for definition in self._fixed or before})

        self.helpers = self._with_parts(list(filter(self._is_helper, self._definitions)))

    def only_serves_tests(self, path: str) -> bool:
        """Returns whether a source file exists only to support the tests, so that the whole file can be protected."""
        top_level = [definition for definition in self._by_file[path] if definition.is_top_level]
        functions = [definition for definition in top_level if not _IS_CONSTANT.match(definition.text)] or top_level
        if functions and self.helpers.issuperset(functions) and not _is_package_root(path):
            return True
        name = _support_name(path) or module_name(path)
        if not self._looks_like_test_support(path) or name not in self._imported_by_tests:
            return False
        importers = self._importers[name] - {path}
        if any(not _support_name(importer) and not _is_package_root(importer) for importer in importers):
            return False
        is_imported_by_fix = any(importer in self._fix_paths for importer in importers)
        return not (is_imported_by_fix and any(definition.name in self._used_by_fix for definition in top_level))

    def _looks_like_test_support(self, path: str) -> bool:
        """Tells whether a file's name, folder or imports suggest that it exists to support the tests.

        The answer is False if the fix changes a file with the same sign, since such code is then the code under test.
        """
        if support := _support_name(path):
            return all(_support_name(fix_path) != support for fix_path in self._fix_paths)
        if _is_package_root(path) or not _IMPORTS_TEST_LIBRARY.search(self._code[path]):
            return False
        return not any(_IMPORTS_TEST_LIBRARY.search(self._code.get(fix_path, "")) for fix_path in self._fix_paths)

    def _with_users(self, names: set[str]) -> set[str]:
        pending = list(names)
        while pending:
            new_names = {user.name for user in self._users[pending.pop()]} - names
            names |= new_names
            pending += new_names
        return names

    def _with_parts(self, helpers: list[Definition]) -> set[Definition]:
        """Returns the given test helpers, plus the definitions that count as their parts, found recursively.

        A part is a definition that a helper uses to compare values, or that only helpers use.
        """
        candidates = defaultdict(list)
        for definition in self._definitions:
            if definition.name not in self._under_test and definition.name not in self._used_by_fix:
                candidates[definition.name].append(definition)
        with_parts = set(helpers)
        # The list grows as the loop finds parts, whose own parts are then found too.
        for helper in helpers:
            for word in sorted(helper.words):
                for part in candidates[word]:
                    if part not in with_parts and self._is_part_of(part, helper, with_parts):
                        with_parts.add(part)
                        helpers.append(part)
        return with_parts

    def _is_part_of(self, part: Definition, helper: Definition, known_helpers: set[Definition]) -> bool:
        if part.path != helper.path and helper.path not in self._importers[module_name(part.path)]:
            return False
        # A class that contains the helper is no other user.
        other_users = [user for user in self._users[part.name] if helper.text not in user.text]
        if part.name not in self._named_by_tests and known_helpers.issuperset(other_users):
            return True
        return bool(part.is_top_level and _COMPARING_NAME.search(part.name) and _COMPARES.search(part.text))

    def _is_helper(self, definition: Definition) -> bool:
        """Tells whether the tests use a definition to judge a result, or as an expected value."""
        name, text = definition.name, definition.text
        if name not in self._named_by_tests or name in self._used_by_fix or self._is_being_fixed(definition):
            return False
        if name in self._defined_by_tests or not self._tests_can_load(definition.path):
            return False
        is_unused_by_product = all(ASSERTING_NAME.match(user.name) or text in user.text for user in self._users[name])
        if ASSERTING_NAME.match(name) or (_can_fail_a_test(definition) and is_unused_by_product):
            return is_unused_by_product or definition.is_top_level
        if name in self._under_test or not (definition.is_top_level or is_unused_by_product):
            return False
        if name not in self._words_beside_results:
            return False
        if definition.is_top_level and _IS_CONSTANT.match(text):
            return not self._users[name]
        return self._is_called_as_check(definition)

    def _is_called_as_check(self, function: Definition) -> bool:
        """Tells whether the commit's tests use a function to check a result.

        They do if they call it as a statement and it can raise an error, or if it compares values and they assert on
        it.
        """
        name, text = function.name, function.text
        body = text.partition("\n")[2]
        if _CHANGES_STATE.search(body):
            return False
        call = rf"(?:[\w$]+(?:\([^()\n]*\))?\.)*{re.escape(name)}\b"
        call_as_statement = rf"(?m)(?:^|[{{;]|=>)\s*(?:await |with )?{call}"
        # A test file may have tens of thousands of lines, and these patterns are slow.
        mentions = "\n".join(line for line in self._commit_tests.split("\n") if name in line)
        if _RAISES.search(text) and re.search(call_as_statement, mentions):
            returns_value = re.search(r"\breturn +[^\s;]", text)
            return not returns_value or bool(_COMPARING_NAME.search(name))
        # A comparison that has a suite of its own is part of the product.
        if name in self._suite_titles:
            return False
        takes_two_arguments = "," in text.partition(")")[0]
        is_asserted = re.search(rf"(?:assert|expect|ok|if|TRUE)[^\n]{{0,40}}?[\s(!]{call}", mentions)
        return bool(takes_two_arguments and is_asserted and _COMPARES.search(text))

    def _tests_can_load(self, path: str) -> bool:
        """Tells whether the tests might load a file, directly or through other code.

        A Python or JavaScript file counts only if it is a package's root or an import names it. Any other file counts.
        """
        if _is_package_root(path) or not path.endswith((".py", *JAVASCRIPT_SUFFIXES)):
            return True
        name = module_name(path).partition(".")[0]
        return name in self._imported_by_tests or bool(self._importers[name] - {path})

    def _is_being_fixed(self, definition: Definition) -> bool:
        """Tells whether the fix changes the given definition, or an internal definition that is a part of it.

        A part is a definition that the given one uses, and that the tests do not name.
        """
        for fixed in self._fixed:
            is_internal = fixed.name.startswith("_") or fixed.name.isupper() or _support_name(fixed.path)
            is_part = is_internal and fixed.name in definition.words and fixed.name not in self._named_by_tests
            if is_part or (fixed.name, fixed.path) == (definition.name, definition.path):
                return True
        return False

    @cached_property
    def _words_beside_results(self) -> set[str]:
        """Returns the words of each statement in the commit's tests that uses the code under test or its results."""
        results = set(self._under_test)
        beside_results: set[str] = set()
        for statement in re.sub(r"([(,])[ \t]*\r?\n", r"\1", self._commit_tests).split("\n"):
            words = set(_WORD.findall(statement))
            if not results.isdisjoint(words) and not re.match(r"\s*(import|from)\b|.*=\s*require\(", statement):
                beside_results |= words
                # A variable that the statement assigns holds a result from here on.
                results.update(re.findall(r"(?<![\w$])([\w$]+)\s*:?=(?![=>])", statement[:400]))
        return beside_results


def _can_fail_a_test(definition: Definition) -> bool:
    # Product code on the JVM throws AssertionError where it cannot be reached, so there the name must suit a check too.
    is_jvm = definition.path.endswith((".java", ".kt"))
    return bool(_FAILS_A_TEST.search(definition.text) and (not is_jvm or _COMPARING_NAME.search(definition.name)))


def _changed_definitions(before: list[Definition], after: list[Definition]) -> list[Definition]:
    """Returns the definitions, from both before and after the fix, that the fix adds, removes or edits."""
    unchanged = {(old.path, old.text) for old in before} & {(new.path, new.text) for new in after}
    return [definition for definition in (*before, *after) if (definition.path, definition.text) not in unchanged]


def _support_name(path: str) -> str:
    """Returns the name of the file, or of a folder above it, that marks it as test support, or an empty string."""
    file = PurePosixPath(path)
    return next(filter(_SUPPORT_NAME.fullmatch, (*file.parent.parts, file.stem)), "")


def _is_package_root(path: str) -> bool:
    return PurePosixPath(path).stem in ("__init__", "index")
