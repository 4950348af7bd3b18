"""Puts upstream's test items and test settings into the work tree, in place of those that a patch left there."""

import copy
import json
import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from sandboxes.recipes.cargo.runtime.toml_text import write_toml
from sandboxes.recipes.rust.runtime import imports, inline_tests, items
from sandboxes.recipes.rust.runtime.inline_tests import InlineTest

# The hidden file that `upstream_tests` writes.
HIDDEN_FILE = ".fullbench-tests.json"

Table = dict[str, Any]

_DEV_TABLES = ("dev-dependencies", "dev_dependencies")
_SOURCE_KEYS = ("path", "git", "package", "registry")
# A dependency with one of these names would take the place of the test harness or the assertions.
_BUILT_IN_CRATES = ("test", "std", "core")


class Restored(NamedTuple):
    """What the rest of the run needs to know about upstream's files."""

    # Upstream's path for each source file that the patch moved, by its new path.
    moved: dict[str, str]
    # How canaries are spelled in each file of code, by its path in the work tree.
    canary_spellings: dict[str, list[str]]


def list_sources(folders: Collection[str]) -> set[str]:
    """Returns the paths of the Rust files under these folders of the current directory."""
    paths: set[str] = set()
    for folder in folders:
        for parent, _, names in os.walk(folder or "."):
            paths.update(os.path.normpath(os.path.join(parent, name)) for name in names if name.endswith(".rs"))
    return set(filter(os.path.isfile, paths))


def restore_tests() -> Restored | None:
    """Applies the hidden file to the work tree, and deletes it. Returns None if there is no hidden file."""
    if not os.path.isfile(HIDDEN_FILE):
        return None
    hidden = json.loads(Path(HIDDEN_FILE).read_bytes())
    os.unlink(HIDDEN_FILE)
    for path, text in hidden["whole_files"].items():
        write_file(path, inline_tests.encode(text))
    for path, text in hidden["manifests"].items():
        _restore_manifest(path, tomllib.loads(text), hidden["dev_dependencies"])

    sources = list_sources(hidden["folders"])
    tests = hidden["inline_tests"]
    moved = {other_spelling(path): path for path in tests if path not in sources}
    moved = {new: old for new, old in moved.items() if new in sources and new not in tests}
    for path in sources.difference(hidden["other_files"], hidden["whole_files"]):
        source = Path(path).read_bytes()
        wanted = [InlineTest(*fields) for fields in tests.get(moved.get(path, path), [])]
        if (restored := inline_tests.replace_tests(source, wanted)) != source:
            write_file(path, restored)
    new_paths = {old: new for new, old in moved.items()}
    for parent, module, test_file, wanted in hidden["inherited_imports"]:
        if (path := new_paths.get(parent, parent)) in sources:
            _add_imports(path, module, test_file, [imports.Import(*fields) for fields in wanted])
    spellings = {new_paths.get(path, path): spelling for path, spelling in hidden["canary_spellings"].items()}
    return Restored(moved, spellings)


def _add_imports(parent: str, module: str, test_file: str, wanted: list[imports.Import]) -> None:
    """Adds to a module of tests the imports that its parent file lacks. `test_file` is empty for an inline module."""
    source = Path(parent).read_bytes()
    declarations = imports.missing_declarations(source, wanted)
    if declarations and test_file:
        write_file(test_file, Path(test_file).read_bytes() + declarations)
    elif declarations:
        bodies = [item.body for item in items.parse(source).items if item.is_test and item.name == module]
        for body in filter(None, bodies[:1]):
            write_file(parent, source[: body.end] + declarations + source[body.end :])


def other_spelling(path: str) -> str:
    """Returns the other path at which the same module can be: `a/mod.rs` for `a.rs`, and the reverse."""
    return f"{path.removesuffix('/mod.rs')}.rs" if path.endswith("/mod.rs") else f"{path.removesuffix('.rs')}/mod.rs"


def write_file(path: str, content: bytes) -> None:
    """Replaces a file, and never writes through a link in its place."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).unlink(missing_ok=True)
    Path(path).write_bytes(content)


def with_upstream_settings(patched: Table, upstream: Table, dev_dependencies: Collection[str]) -> Table:
    """Returns a patched manifest in which everything that decides how tests are built and run is as in upstream's.

    `dev_dependencies` names every package that the workspace's tests depend on.
    """
    merged = copy.deepcopy(patched)
    _copy_keys(merged, upstream, "test", "profile", "patch", "replace")
    if "package" in merged:
        _copy_keys(merged["package"], upstream.get("package", {}), "autotests")
    if "lib" in merged:
        _copy_keys(merged["lib"], upstream.get("lib", {}), "harness", "test")
    upstream_programs = {program.get("name"): program for program in upstream.get("bin", [])}
    for program in merged.get("bin", []):
        _copy_keys(program, upstream_programs.get(program.get("name"), {}), "harness", "test")

    sections = [(merged, upstream)]
    for platform in sorted({*merged.get("target", {}), *upstream.get("target", {})}):
        section = merged.setdefault("target", {}).setdefault(platform, {})
        sections.append((section, upstream.get("target", {}).get(platform, {})))
    for section, upstream_section in sections:
        _copy_keys(section, upstream_section, *_DEV_TABLES)
        if "dependencies" in section:
            _copy_keys(section["dependencies"], upstream_section.get("dependencies", {}), *_BUILT_IN_CRATES)

    for name, settings in upstream.get("workspace", {}).get("dependencies", {}).items():
        if name in dev_dependencies:
            shared = merged.setdefault("workspace", {}).setdefault("dependencies", {})
            # A fix may need another version or feature of a crate that the tests use too.
            if name not in shared or _source_of(shared[name]) != _source_of(settings):
                shared[name] = settings
    return merged


def _restore_manifest(path: str, upstream: Table, dev_dependencies: Collection[str]) -> None:
    try:
        patched = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        merged = with_upstream_settings(patched, upstream, dev_dependencies)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        # Cargo accepts more than Python's parser does, so a manifest that cannot be checked must not reach it.
        print(f"error: {path} is not a valid manifest: {error}")
        write_file(path, b"")
        return
    if merged != patched:
        write_file(path, write_toml(merged).encode())


def _copy_keys(table: Table, source: Table, *keys: str) -> None:
    for key in keys:
        table.pop(key, None)
        if key in source:
            table[key] = source[key]


def _source_of(dependency: object) -> list[object]:
    return [dependency.get(key) if isinstance(dependency, dict) else None for key in _SOURCE_KEYS]
