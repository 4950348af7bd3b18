"""Gathers the files that commits only link to: those of their submodules, and those in Git LFS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from fullbench.host.git import DELETED, Change, Repository
from mining.git import lfs_pointers, submodules
from mining.git.lfs_objects import LfsObjects
from mining.git.lfs_pointers import Pointer
from mining.git.linked_hosts import HostRules, Unavailable
from mining.git.submodules import Submodule

_MAX_SUBMODULES = 200
_MB = 2**20


@dataclass
class LinkedFiles:
    """The files that some commits link to. Every path is from the top of the repository."""

    # For each commit, the changes that put the files in place of the links, by path.
    changes: dict[str, dict[str, Change]]
    # The git object folders that hold the files' contents.
    objects: set[Path] = field(default_factory=set)
    # The paths of the submodules and of the LFS files that were fetched.
    submodules: list[str] = field(default_factory=list)
    lfs_files: list[str] = field(default_factory=list)
    # A sentence about each that could not be, by its path.
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def fetched_paths(self) -> tuple[str, ...]:
        return tuple(sorted({*self.submodules, *self.lfs_files}))


@dataclass(frozen=True)
class _Level:
    """The repository itself, or one of its submodules at any depth."""

    repository: str
    # Its path with a closing slash, or nothing for the repository itself.
    prefix: str
    # For each of the repository's commits, a copy of this level and the commit in that copy which belongs to it.
    commits: Mapping[str, tuple[Repository, str]]


def gather(
    repository: str, mirror: Repository, commits: list[str], rules: HostRules, is_wanted: Callable[[str], bool]
) -> LinkedFiles:
    """Fetches the submodules and LFS files of some commits, at the paths for which `is_wanted` is true.

    A path is fetched for all the commits or for none. Together the files may take FULLBENCH_LINKED_FILES_MB. What
    cannot be had is left out, but a failure that may pass raises Fault.
    """
    gatherer = _Gatherer(LinkedFiles({commit: {} for commit in commits}), rules, is_wanted)
    levels = [_Level(repository, "", {commit: (mirror, commit) for commit in commits})]
    # The list grows as submodules are found. They come before any LFS file, since a build is likelier to need them.
    for level in levels:
        levels += gatherer.add_submodules(level)
    for level in levels:
        gatherer.add_lfs_files(level)
    return gatherer.found


class _Gatherer:
    """Adds one level's files after another to `found`, and keeps count of their size."""

    def __init__(self, found: LinkedFiles, rules: HostRules, is_wanted: Callable[[str], bool]) -> None:
        self.found = found
        self._rules = rules
        self._is_wanted = is_wanted
        self._free_bytes = int(settings.LINKED_FILES_MB) * _MB

    def add_submodules(self, level: _Level) -> list[_Level]:
        """Adds the files of a level's submodules, and returns a level for each submodule that was fetched."""
        pins: dict[str, dict[str, Submodule]] = {}
        for commit, (copy, sha) in level.commits.items():
            for path, submodule in submodules.find_submodules(copy, sha).items():
                pins.setdefault(level.prefix + path, {})[commit] = submodule
        inner_levels = []
        for path in sorted(filter(self._is_wanted, pins)):
            try:
                inner_levels.append(self._add_submodule(level.repository, path, pins[path]))
            except Unavailable as error:
                self.found.left_out[path] = str(error)
        return inner_levels

    def add_lfs_files(self, level: _Level) -> None:
        """Adds a level's LFS files. If they do not all fit, the largest are left out."""
        pointers: dict[str, dict[str, tuple[Pointer, str]]] = {}
        configured_url = ""
        for commit, (copy, sha) in level.commits.items():
            with copy.files(sha) as files:
                for path, pointer in lfs_pointers.find_pointers(files).items():
                    pointers.setdefault(level.prefix + path, {})[commit] = pointer, files.entries[path].mode
            if pointers:
                configured_url = copy.read_config(sha, ".lfsconfig").get("lfs.url", "")
        versions = {path: {each for each, _ in pointers[path].values()} for path in filter(self._is_wanted, pointers)}
        sizes = {path: sum(pointer.size for pointer in versions[path]) for path in versions}
        fitting = []
        for path in sorted(versions, key=lambda path: (sizes[path], path)):
            try:
                self._take_space(sizes[path])
                fitting.append(path)
            except Unavailable as error:
                self.found.left_out[path] = str(error)
        if not fitting:
            return
        objects = LfsObjects(level.repository, configured_url, self._rules)
        failures = objects.fetch(pointer for path in fitting for pointer in versions[path])
        self.found.objects.add(objects.copy.objects)
        for path in fitting:
            if failed := versions[path].intersection(failures):
                self.found.left_out[path] = failures[min(failed)]
                continue
            self.found.lfs_files.append(path)
            for commit, (pointer, mode) in pointers[path].items():
                self.found.changes[commit][path] = Change(path=path, mode=mode, blob=objects.blob_of(pointer))

    def _add_submodule(self, parent: str, path: str, pins: Mapping[str, Submodule]) -> _Level:
        if len(self.found.submodules) >= _MAX_SUBMODULES:
            raise Unavailable(f"A task may have at most {_MAX_SUBMODULES} submodules.")
        # Nothing is fetched once the space is used up, which is at once if the limit is 0.
        self._take_space(1)
        # If a commit only corrects an address, the later one is used.
        by_sha = {pin.sha: pin for pin in pins.values()}
        max_mb = int(settings.LINKED_FILES_MB)
        fetched = {sha: submodules.fetch_submodule(parent, pin, self._rules, max_mb) for sha, pin in by_sha.items()}
        self._take_space(sum(each.size for each in fetched.values()))
        self.found.submodules.append(path)
        self.found.objects.update(each.copy.objects for each in fetched.values())
        for commit, pin in pins.items():
            changes = [Change(path=path, mode=DELETED, blob=pin.sha)]
            changes += (file.model_copy(update={"path": f"{path}/{file.path}"}) for file in fetched[pin.sha].files)
            self.found.changes[commit] |= {change.path: change for change in changes}
        commits = {commit: (fetched[pin.sha].copy, pin.sha) for commit, pin in pins.items()}
        return _Level(list(fetched.values())[-1].repository, f"{path}/", commits)

    def _take_space(self, size: int) -> None:
        if size > self._free_bytes:
            limit = f"FULLBENCH_LINKED_FILES_MB, which is {settings.LINKED_FILES_MB:,}"
            raise Unavailable(f"It would take the task's submodules and LFS files past {limit}.")
        self._free_bytes -= size
