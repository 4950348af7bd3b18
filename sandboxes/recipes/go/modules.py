"""Finds a repository's modules, and chooses those that a commit's environment serves."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import path_matcher
from sandboxes.recipes.go import build_tags, go_mod, layout, releases
from sandboxes.recipes.go.go_mod import GoMod
from sandboxes.recipes.go.runtime import source_text
from sandboxes.recipes.go.runtime.go_command import ModulePlan
from sandboxes.recipes.go.runtime.packages import module_of
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind, Project

# In a repository with more modules that have tests, only those that a commit touches are installed and tested.
_MAX_TESTED_MODULES = 6
# Modules in these folders have heavy dependencies of their own, and say little about the project.
_SIDE_FOLDERS = (*layout.SAMPLE_FOLDERS, "bench/", "benchmark/", "benchmarks/", "doc/", "docs/", "tools/", "hack/")


def join(folder: str, name: str) -> str:
    """Returns the path of a file in a folder of the tree, whose root is "."."""
    return posixpath.normpath(posixpath.join(folder, name))


class Modules:
    """The modules of a repository, before and after one commit. Each is known by its folder."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.trees = {"before": project.before, "after": project.after}
        paths = {path for files in self.trees.values() for path in files if posixpath.basename(path) == "go.mod"}
        self.folders = {posixpath.dirname(path) or "." for path in paths}

    def read(self, side: str, path: str) -> GoMod:
        """Returns a go.mod or a go.work of the tree "before" or "after". A missing one is empty."""
        return go_mod.parse(read_text(self.trees[side], path))

    def both_sides(self, folder: str) -> list[GoMod]:
        """Returns a module's go.mod before the commit, and after it."""
        return [self.read(side, join(folder, "go.mod")) for side in self.trees]

    @cached_property
    def tested(self) -> list[str]:
        """The modules whose tests are run. Raises BuildFailed if there is none."""
        project = self.project
        with_tests = {module_of(path, self.folders) for path in project.after if layout.is_runnable_test(path)}
        commit_tests = layout.tests_for(project.after, project.tests)
        touched = {module_of(path, self.folders) for path in (*commit_tests, *project.code)} & with_tests
        main = {folder for folder in with_tests if folder and not path_matcher(_SIDE_FOLDERS)(f"{folder}/go.mod")}
        chosen = touched | main if len(main) <= _MAX_TESTED_MODULES else touched
        if not self.folders or (commit_tests and not any(module_of(path, self.folders) for path in commit_tests)):
            raise BuildFailed("error: the tests are in no Go module, since no go.mod is in their folder or above it.")
        return sorted(filter(None, chosen)) or [min(self.folders, key=lambda folder: (len(folder), folder))]

    @cached_property
    def used(self) -> list[str]:
        """The tested modules, and those that they reach through a go.work or a `replace` line."""
        found = list(self.tested)
        # The list grows as the loop runs.
        for folder in found:
            found += sorted(self.folders.intersection(self._neighbours(folder)).difference(found))
        return sorted(found)

    def workspace(self, folder: str) -> str:
        """Returns the path of the nearest go.work above a module if that lists it, or else an empty string."""
        for parent in PurePosixPath(folder, "go.mod").parents:
            if (path := str(parent / "go.work")) in self.project.after:
                return path if folder in self._members(path) else ""
        return ""

    def vendor_folder(self, folder: str) -> str:
        """Returns where a module's vendored dependencies are, if it has any."""
        workspace = self.workspace(folder)
        return join(posixpath.dirname(workspace) if workspace else folder, "vendor")

    def plan(self, folder: str) -> ModulePlan:
        """Returns what the programs in a sandbox need to know of a module."""
        listings = {files.get(f"{self.vendor_folder(folder)}/modules.txt") for files in self.trees.values()}
        # Before Go 1.14, a vendor folder was used only on request.
        uses_vendor = all(releases.parse_version(side.go) >= (1, 14) for side in self.both_sides(folder))
        return ModulePlan(
            is_tested=folder in self.tested,
            workspace=self.workspace(folder),
            is_vendored=uses_vendor and len(listings) == 1 and None not in listings,
            before=read_text(self.project.before, join(folder, "go.mod")),
            after=read_text(self.project.after, join(folder, "go.mod")) + self._lines_against_later_releases(folder),
        )

    def version_files(self) -> list[GoMod]:
        """Returns each go.mod and go.work that has a say in the version of Go."""
        paths = {join(folder, "go.mod") for folder in self.used} | set(map(self.workspace, self.used))
        return [self.read(side, path) for side in self.trees for path in sorted(paths)]

    def imports(self, folder: str, kinds: tuple[FileKind, ...] = (FileKind.CODE, FileKind.TEST)) -> set[str]:
        """Returns the import paths in a module's files of these kinds, in both trees, apart from tagged files."""
        imports: set[str] = set()
        for files in self.trees.values():
            for path in self._sources(files, folder):
                source = read_text(files, path) if layout.classify(path) in kinds else ""
                if build_tags.needed_tags(path, source) == ():
                    imports.update(source_text.find_imports(source))
        return imports

    @cached_property
    def own_paths(self) -> dict[str, str]:
        """The folder of each module that the repository publishes, by its module path."""
        folders = [folder for folder in self.folders if not path_matcher(layout.UNSEEN_BY_GO)(join(folder, "go.mod"))]
        return {side.module: folder for folder in sorted(folders) for side in self.both_sides(folder) if side.module}

    def _sources(self, files: Mapping[str, bytes], folder: str) -> Iterator[str]:
        for path in files:
            is_source = path.endswith(".go") and not path_matcher(layout.UNSEEN_BY_GO)(path)
            if is_source and module_of(path, self.folders) == folder:
                yield path

    def _members(self, workspace: str) -> set[str]:
        return {join(posixpath.dirname(workspace), use) for use in self.read("after", workspace).uses}

    def _neighbours(self, folder: str) -> Iterator[str]:
        plan = self.plan(folder)
        for text in (plan["before"], plan["after"]):
            yield from (join(folder, target) for target in go_mod.parse(text).local_replacements.values())
        if workspace := plan["workspace"]:
            yield from self._members(workspace)
            targets = self.read("after", workspace).local_replacements.values()
            yield from (join(posixpath.dirname(workspace), target) for target in targets)

    def _lines_against_later_releases(self, folder: str) -> str:
        """Returns `replace` lines that take a sibling module from the tree, where its release could hold the fix.

        That is so if the commit changes the sibling's code, and also moves to another version of it.
        """
        before, after = self.both_sides(folder)
        changed = {module_of(path, self.folders) for path in self.project.code}
        return "".join(
            f'\nreplace {path} => "./{posixpath.relpath(self.own_paths[path], folder)}"\n'
            for path, version in after.requires.items()
            if self.own_paths.get(path, "") in changed
            and version != before.requires.get(path)
            and path not in after.local_replacements
            and not self.workspace(folder)
        )
