"""Follows a crate's `mod` declarations, to find its files and their module paths. It runs on the host too."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from sandboxes.recipes.rust.runtime import items
from sandboxes.recipes.rust.runtime.items import Scope

_DECLARES_FILES = re.compile(rb"\bmod\s+[^\s;{]{1,200}\s*;|automod::dir!")
_DECLARATION_IN_MACRO = re.compile(rb"\bmod\s+(?:r#)?(\w+)\s*;")
_PATH_ATTRIBUTE = re.compile(rb'\bpath\s*=\s*r?"([^"]*)"')
_QUOTED = re.compile(rb'"([^"]*)"')
# A crate that declares more files than this declares some of them over and over.
_MAX_MODULES = 20_000


class Module(NamedTuple):
    """A source file, as one crate uses it."""

    file: str
    # Its module path, which is empty for the crate's root.
    path: tuple[str, ...]
    # Whether it is compiled only for tests.
    is_test: bool
    # The attributes of the declarations that lead to it.
    attributes: tuple[bytes, ...]


def find_modules(root: str, paths: Collection[str], read: Callable[[str], bytes], package: str) -> list[Module]:
    """Returns the files of the crate whose root file is `root`, under any `cfg`.

    `paths` are the tree's files, `read` returns the content of one, and `package` is the folder of the manifest.
    """
    modules: list[Module] = []
    # Each module that is still to be read, with the folder of its own modules' files and the files that lead to it.
    pending: list[tuple[Module, str, tuple[str, ...]]] = [(Module(root, (), False, ()), posixpath.dirname(root), ())]
    while pending and len(modules) < _MAX_MODULES:
        module, folder, ancestors = pending.pop()
        if module.file not in paths or module.file in ancestors:
            continue
        modules.append(module)
        source = read(module.file)
        if _DECLARES_FILES.search(source):
            reader = _DeclarationReader(source, paths, package)
            children = reader.children(items.parse(source), module, folder, posixpath.dirname(module.file))
            pending += [(child, child_folder, (*ancestors, module.file)) for child, child_folder in children]
    return modules


class _DeclarationReader(NamedTuple):
    """Finds the files that one source file declares as modules."""

    source: bytes
    paths: Collection[str]
    package: str

    def children(self, scope: Scope, parent: Module, folder: str, path_base: str) -> Iterator[tuple[Module, str]]:
        """Yields each module that a scope may load from a file, with the folder of that module's own modules.

        The files are looked for in `folder`, and a `#[path]` is relative to `path_base`.
        """
        for item in scope.items:
            is_test = parent.is_test or scope.is_test or item.is_test
            context = parent._replace(is_test=is_test, attributes=parent.attributes + item.attributes)
            named_paths = _PATH_ATTRIBUTE.findall(b" ".join(item.attributes))
            text = self.source[item.head : item.end]
            if item.kind == "mod" and item.body:
                inner = _join(path_base, named_paths[0]) if named_paths else posixpath.join(folder, item.name)
                yield from self.children(item.body, context._replace(path=(*parent.path, item.name)), inner, inner)
            elif item.kind == "mod":
                is_certain = any(attribute.lstrip().startswith(b"path") for attribute in item.attributes)
                yield from _named_files(context, item.name, path_base, named_paths)
                yield from () if is_certain else _usual_files(context, item.name, folder)
            elif item.kind == "automod::dir!" and (quoted := _QUOTED.search(text)):
                yield from self._files_in(context, _join(self.package, quoted[1]))
            elif item.kind.endswith("!"):
                # Macros such as `cfg_if!` pass on the declarations that they are given.
                previous_end = 0
                for match in _DECLARATION_IN_MACRO.finditer(items.mask(text)):
                    named_paths = _PATH_ATTRIBUTE.findall(text, previous_end, match.start())
                    previous_end = match.end()
                    yield from _named_files(context, match[1].decode(), path_base, named_paths)
                    yield from _usual_files(context, match[1].decode(), folder)

    def _files_in(self, parent: Module, folder: str) -> Iterator[tuple[Module, str]]:
        for path in self.paths:
            stem, suffix = posixpath.splitext(posixpath.basename(path))
            if posixpath.dirname(path) == folder and suffix == ".rs" and stem not in ("mod", "lib", "main"):
                name = re.sub(r"^(?=\d)|\W", "_", stem)
                yield parent._replace(file=path, path=(*parent.path, name)), folder


def _usual_files(parent: Module, name: str, folder: str) -> Iterator[tuple[Module, str]]:
    own_folder = posixpath.join(folder, name)
    for file in (f"{own_folder}.rs", f"{own_folder}/mod.rs"):
        yield parent._replace(file=file, path=(*parent.path, name)), own_folder


def _named_files(parent: Module, name: str, base: str, named_paths: list[bytes]) -> Iterator[tuple[Module, str]]:
    for named_path in named_paths:
        file = _join(base, named_path)
        yield parent._replace(file=file, path=(*parent.path, name)), posixpath.dirname(file)


def _join(folder: str, relative_path: bytes) -> str:
    path = posixpath.normpath(posixpath.join(folder, relative_path.decode(errors="replace")))
    return "" if path == "." else path
