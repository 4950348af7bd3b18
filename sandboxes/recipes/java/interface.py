"""Writes the interface notes of a Java or Kotlin commit: what the hidden tests need in order to compile and pass."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sandboxes.recipes.java import layout
from sandboxes.recipes.java.declarations import Declaration, find_declarations, find_names, find_package, find_texts
from sandboxes.recipes.java.runtime import build_files, poms
from sandboxes.recipes.java.runtime.sources import SUFFIXES
from sandboxes.recipes.protocol import Project

_MIN_TEXT_LENGTH = 8
_MAX_TEXT_LENGTH = 300


def write_notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    """Returns a line of Markdown for each new or changed declaration, and each new text, that the tests use.

    Dependencies that the commit adds or changes are listed too, since grading uses upstream's.
    """
    tests = [path for path in tests if path.endswith(SUFFIXES) and path in project.after]
    code = [path for path in code if path.endswith(SUFFIXES) and path in project.after]
    used = {name for path in tests for name in find_names(path, project.after[path])}
    used |= {_property_name(name) for name in used}
    used |= {f"{verb}{name[:1].upper()}{name[1:]}" for name in _kotlin_names(project, tests) for verb in ("get", "set")}
    new_by_file = {path: _new_declarations(project, path) for path in code}
    noted = _needed([each for new in new_by_file.values() for each in new], used)
    notes = []
    for path, new in new_by_file.items():
        package = find_package(path, project.after[path])
        for declaration in filter(noted.__contains__, new):
            place = ".".join(filter(None, (package, *declaration.owners)))
            notes.append(f"`{path}`: `{declaration.signature}`" + (f" in `{place}`" if place else ""))
    return list(dict.fromkeys([*notes, *_text_notes(project, code, tests), *_dependency_notes(project)]))


def _kotlin_names(project: Project, tests: Sequence[str]) -> set[str]:
    """Returns the names in the Kotlin tests, which may use a Java getter as a property."""
    return {name for path in tests if path.endswith(".kt") for name in find_names(path, project.after[path])}


def _property_name(name: str) -> str:
    """Returns the Kotlin property or Lombok field that a getter or setter would stand for, or else the name itself."""
    return re.sub(r"^(?:[gs]et|is)([A-Z])", lambda match: match[1].lower(), name)


def _new_declarations(project: Project, path: str) -> list[Declaration]:
    old = {(each.owners, each.shape) for each in find_declarations(path, project.before.get(path, b""))}
    return [each for each in find_declarations(path, project.after[path]) if (each.owners, each.shape) not in old]


def _needed(new: list[Declaration], used: set[str]) -> set[Declaration]:
    """Returns the new declarations that the tests name, and the new types that those belong to or mention.

    A test may implement an interface with a lambda, so the abstract methods of such a type are needed too.
    """
    needed = {each for each in new if each.name in used or used.intersection(_components(each))}
    while True:
        mentioned = {word for each in needed for word in (*each.owners, *re.findall(r"\w+", each.signature))}
        types = {each.name for each in needed if each.is_type}
        more = {
            each
            for each in new
            if (each.is_type and each.name in mentioned) or (each.is_abstract and types.intersection(each.owners[-1:]))
        }
        if needed.issuperset(more):
            return needed
        needed |= more


def _components(declaration: Declaration) -> list[str]:
    """Returns the names of the properties that a record's or a Kotlin class's header declares."""
    parameters = declaration.signature.partition("(")[2] if declaration.is_type else ""
    return re.findall(r"(?<=\bva[lr] )\w+" if ":" in parameters else r"\w+(?=[,)])", parameters)


def _text_notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> Iterator[str]:
    """Yields a note for each new string in the code, such as an error message, that a new string in a test repeats."""
    expected = _texts(project.after, tests) - _texts(project.before, tests)
    old_texts = _texts(project.before, code)
    for path in code:
        for text in sorted(_texts(project.after, [path]) - old_texts):
            # A format's placeholders are filled in by the time that a test sees it.
            pieces = [piece.strip() for piece in re.split(r"%[\d$.,-]*[a-zA-Z]|\{\d*\}", text)]
            is_expected = any(
                len(piece) >= _MIN_TEXT_LENGTH and len(other) >= _MIN_TEXT_LENGTH and (piece in other or other in piece)
                for piece in pieces
                for other in expected
            )
            if is_expected and len(text) <= _MAX_TEXT_LENGTH and "`" not in text and "\n" not in text:
                yield f"`{path}` uses the text `{text.strip()}`"


def _texts(files: Mapping[str, bytes], paths: Sequence[str]) -> set[str]:
    return {text for path in paths for text in find_texts(path, files.get(path, b""))}


def _dependency_notes(project: Project) -> Iterator[str]:
    before, after = (
        {path: files[path] for path in files if layout.is_build_file(path)} for files in (project.before, project.after)
    )
    if before == after:
        return
    for path in after:
        for dependency in sorted(_dependencies(path, after) - _dependencies(path, before)):
            yield f"`{path}` has the dependency `{dependency}`, which is installed"


def _dependencies(path: str, files: Mapping[str, bytes]) -> set[str]:
    """Returns the outside dependencies of product code that a build file declares, as GROUP:ARTIFACT:VERSION."""
    if not path.endswith("pom.xml"):
        notations = (notation for _, notation in build_files.gradle_dependencies(path, files).values())
        return {notation.strip('"') for notation in notations if notation.startswith('"')}
    pom = poms.parse(files.get(path, b""))
    if pom is None:
        return set()
    parents = [poms.parse(files[other]) for other in files if path.startswith(other.removesuffix("pom.xml"))]
    properties = poms.read_properties([*(parent for parent in parents if parent is not None), pom])
    names = {
        ":".join(poms.text_at(dependency, name) for name in ("groupId", "artifactId", "version")).rstrip(":")
        for dependency in pom.iterfind("dependencies/dependency")
        if poms.text_at(dependency, "scope") != "test"
    }
    expanded = (poms.expand(name, properties) for name in names)
    return {name for name in expanded if re.fullmatch(r"[\w.:-]+", name)}
