"""Writes the interface notes of a Rust commit: what its hidden tests need in order to compile."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sandboxes.recipes import syntax_trees
from sandboxes.recipes.cargo import workspaces
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind, Project
from sandboxes.recipes.rust import features, layout, packages
from sandboxes.recipes.rust.declarations import Declaration, find_declarations
from sandboxes.recipes.rust.packages import Package
from sandboxes.recipes.rust.runtime import inline_tests

_WORD = re.compile(r"\w+")
_MAX_TEXT_LENGTH = 300
_INTEGRATION_TEST = re.compile(r"(?:(?!src/)[^/]+/)*tests/")


@dataclass(frozen=True)
class _Usage:
    """What a commit's tests mention. Nothing is resolved, so a name stands for whatever has that name."""

    # The words in all of the commit's tests, and in only the lines that it adds to them.
    words: set[str]
    new_words: set[str]
    new_source: str
    # The inline modules of code that hold tests.
    modules: set[str]
    # Whether any of the tests is inside the crate.
    sees_private: bool

    def uses(self, declaration: Declaration, is_changed: bool) -> bool:
        """Tells whether the tests appear to use a declaration, which is new unless `is_changed`."""
        if declaration.is_private and not self.sees_private:
            return False
        # The line that changes with a signature may hold only an argument.
        if is_changed or declaration.kind == "impl":
            return not self.words.isdisjoint(declaration.names)
        if self.new_words.isdisjoint(declaration.names):
            return False
        if declaration.kind != "field":
            return True
        # A field's name is often a variable's too.
        is_spelled_out = re.search(rf"\b{re.escape(declaration.owner)}\s*\{{", self.new_source)
        name = re.escape(declaration.names[0])
        return bool(is_spelled_out or re.search(rf"\.{name}\b(?!\()|(?<!let )\b{name}:(?!:)", self.new_source))


def write_notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    """Returns a Rust commit's interface notes, as lines of Markdown.

    There is a note for each new module, declaration, feature and text that the `tests` use, and each changed signature.
    """
    project = replace(project, code=code, tests=tests)
    owners = packages.owners(packages.find_packages(project.after), [*code, *tests])
    test_only = {path for package in owners for path in package.test_only_files}
    test_only.update(path for path in tests if layout.classify(path) != FileKind.CODE)
    code = [path for path in code if path.endswith(".rs") and path not in test_only]

    def test_source(files: Mapping[str, bytes], path: str) -> str:
        if path in test_only:
            return read_text(files, path)
        return "\n".join(test.text for test in inline_tests.find_tests(files.get(path, b"")))

    all_tests = "\n".join(test_source(project.after, path) for path in tests)
    old_lines = Counter(line for path in tests for line in test_source(project.before, path).splitlines())
    added_lines = Counter(all_tests.splitlines()) - old_lines
    new_tests = "\n".join(line for line in all_tests.splitlines() if line in added_lines)

    notes = [
        f"`{path}` is a new module, and grading adds tests to that file"
        for path in code
        if path not in project.before and path in tests
    ]
    usage = _Usage(
        words=set(_WORD.findall(all_tests)),
        new_words=set(_WORD.findall(new_tests)),
        new_source=new_tests,
        modules={
            scope for path in tests if path in code for scope in _modules_with_tests(project.after.get(path, b""))
        },
        sees_private=any(not _INTEGRATION_TEST.match(path) for path in tests),
    )
    notes += _declaration_notes(project, code, usage)
    for package in owners:
        notes += _manifest_notes(project, package)
    notes += _text_notes(project, code, new_tests)
    return list(dict.fromkeys(notes))


def _modules_with_tests(source: bytes) -> set[str]:
    """Returns the names of a file's inline modules of code that hold test items."""
    scopes = {scope for test in inline_tests.find_tests(source) for scope in test.scopes}
    return {match[1] for scope in scopes if (match := re.search(r"\bmod (\w+)$", scope))}


def _declaration_notes(project: Project, code: Sequence[str], usage: _Usage) -> Iterator[str]:
    """Yields a note for each new or changed declaration that the tests use."""
    added: list[tuple[str, Declaration]] = []
    old_names: set[tuple[str, tuple[str, ...]]] = set()
    for path in code:
        old = set(find_declarations(path, project.before.get(path, b"")))
        old_names.update((declaration.owner, declaration.names) for declaration in old)
        added += [(path, found) for found in find_declarations(path, project.after.get(path, b"")) if found not in old]
    # Tests that stand in a new module may reach its items through a macro, as `#[serde(with = "super")]` does.
    new_modules = {found.signature for _, found in added if found.kind == "mod" and found.names[0] in usage.modules}
    private_traits = {found.names[0] for _, found in added if found.kind == "trait" and found.is_private} - usage.words

    def is_used(declaration: Declaration) -> bool:
        if declaration.signature in new_modules or (declaration.parent in new_modules and not declaration.is_private):
            return True
        if declaration.kind == "impl" and private_traits.intersection(_WORD.findall(declaration.signature)):
            return False
        return usage.uses(declaration, is_changed=(declaration.owner, declaration.names) in old_names)

    # A test can use a new type without naming it, by way of a signature that does.
    signatures = " ".join(declaration.signature for _, declaration in added if is_used(declaration))
    implied = set(re.findall(r"\b[A-Z]\w+", signatures))
    for path, declaration in added:
        is_implied = declaration.kind in ("struct", "enum", "trait", "type") and declaration.names[0] in implied
        if is_used(declaration) or (is_implied and not declaration.owner):
            place = f", in `{declaration.parent}`" if declaration.parent else ""
            yield f"`{path}`{place}: `{declaration.signature}`"


def _manifest_notes(project: Project, package: Package) -> Iterator[str]:
    path = posixpath.join(package.folder, workspaces.MANIFEST)
    old_manifest = workspaces.read_manifest(project.before, package.folder)
    if not old_manifest:
        yield f"`{path}` is the manifest of a new package, `{package.name}`"
    for feature in sorted(features.needed_features(project, package) - features.defined_features(old_manifest).keys()):
        yield f"`{path}` has a new feature, `{feature}`, which the tests turn on"

    tests = "\n".join(read_text(project.after, test) for test in project.tests)
    for crate in package.crates:
        if crate.root not in project.before and not crate.is_test and "/bin/" in crate.root:
            name = str(crate.settings.get("name") or crate.root.rpartition("/bin/")[2].partition("/")[0])
            if (name := name.removesuffix(".rs")) in tests:
                yield f"`{name}` is a new program of the package `{package.name}`"

    tables = ("dependencies", *workspaces.BUILD_TABLES)
    old_dependencies = dict(workspaces.dependencies(old_manifest, tables))
    for name, settings in workspaces.dependencies(package.manifest, tables):
        if name not in old_dependencies and "path" not in settings:
            version = f" {settings['version']}" if "version" in settings else ""
            yield f"`{path}` may add the crate `{settings.get('package', name)}`{version}, which is installed"


def _text_notes(project: Project, code: Sequence[str], new_tests: str) -> Iterator[str]:
    """Yields a note for each new string literal in the code that the new tests quote, in whole or in part."""
    old_code = "\n".join(read_text(project.before, path) for path in code)
    for path in code:
        root = syntax_trees.parse(path, inline_tests.replace_tests(project.after.get(path, b""), []))
        attributes = (node for node in syntax_trees.walk(root) if node.type == "attribute")
        conditions = [node.byte_range for node in attributes if syntax_trees.text_of(node).startswith("cfg")]
        for node in syntax_trees.walk(root):
            text = syntax_trees.text_of(node).removeprefix("b")[1:-1].strip() if node.type == "string_literal" else ""
            if not text or len(text) > _MAX_TEXT_LENGTH or "\n" in text:
                continue
            if any(start <= node.start_byte < end for start, end in conditions):
                continue
            text = re.sub(r"\{[^{}]*\}", "{}", text)
            min_length = 8 if "{}" in text else 4
            pieces = (piece.strip() for piece in text.split("{}"))
            if any(len(piece) >= min_length and piece in new_tests and piece not in old_code for piece in pieces):
                yield f"`{path}` uses the text `{text}`"
