"""Writes the interface notes of a Rust commit: what its hidden tests need in order to compile."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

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
    old_lines = {line for path in tests for line in test_source(project.before, path).splitlines()}
    new_tests = "\n".join(line for line in all_tests.splitlines() if line not in old_lines)

    notes = [
        f"`{path}` is a new module, and grading adds tests to that file"
        for path in code
        if path not in project.before and path in tests
    ]
    notes += _declaration_notes(project, code, set(_WORD.findall(new_tests)), set(_WORD.findall(all_tests)))
    for package in owners:
        notes += _manifest_notes(project, package)
    notes += _text_notes(project, code, new_tests)
    return list(dict.fromkeys(notes))


def _declaration_notes(project: Project, code: Sequence[str], new_words: set[str], words: set[str]) -> Iterator[str]:
    """Yields a note for each new or changed declaration that the tests use.

    `words` are all the words in the commit's tests, and `new_words` those in the lines that it adds to them.
    """
    added: list[tuple[str, Declaration]] = []
    old_names: set[tuple[str, tuple[str, ...]]] = set()
    for path in code:
        old = set(find_declarations(path, project.before.get(path, b"")))
        old_names.update((declaration.owner, declaration.names) for declaration in old)
        added += [(path, found) for found in find_declarations(path, project.after.get(path, b"")) if found not in old]

    def is_used(declaration: Declaration) -> bool:
        # The line that changes with a signature may hold only an argument.
        is_changed = (declaration.owner, declaration.names) in old_names
        is_implementation = declaration.signature.startswith(("impl", "unsafe impl"))
        return not (words if is_changed or is_implementation else new_words).isdisjoint(declaration.names)

    # A test can use a new type without naming it, by way of a signature that does.
    signatures = " ".join(declaration.signature for _, declaration in added if is_used(declaration))
    implied = set(re.findall(r"\b[A-Z]\w+", signatures))
    for path, declaration in added:
        if is_used(declaration) or (not declaration.parent and implied.intersection(declaration.names)):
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
        for node in syntax_trees.walk(root):
            text = syntax_trees.text_of(node).removeprefix("b")[1:-1].strip() if node.type == "string_literal" else ""
            if not text or len(text) > _MAX_TEXT_LENGTH or "\n" in text or f'feature = "{text}"' in new_tests:
                continue
            text = re.sub(r"\{[^{}]*\}", "{}", text)
            min_length = 8 if "{}" in text else 4
            pieces = (piece.strip() for piece in text.split("{}"))
            if any(len(piece) >= min_length and piece in new_tests and piece not in old_code for piece in pieces):
                yield f"`{path}` uses the text `{text}`"
