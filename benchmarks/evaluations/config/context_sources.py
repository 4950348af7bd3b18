"""Reads the files that a context is taken from: a commit's, or a folder's as they are now. Links are followed."""

import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import git, processes
from fullbench.host.git import Repository
from mining.git import mirrors
from mining.models import Source

MAX_BYTES = 16 * 2**20
_LINK_MODE = "120000"
_MAX_LINKS_IN_A_ROW = 4


class Entry(NamedTuple):
    read: Callable[[], bytes]
    is_executable: bool


@dataclass
class Listing:
    """The files of a commit or a folder by their paths, and where each of its symbolic links leads."""

    files: dict[str, Entry] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)

    def with_links_followed(self) -> dict[str, Entry]:
        """Returns the files, with a copy under each link that leads to one or to its folder. Others are left out."""
        files = dict(self.files)
        targets = {
            link: posixpath.normpath(posixpath.join(posixpath.dirname(link), to)) for link, to in self.links.items()
        }
        for _ in range(_MAX_LINKS_IN_A_ROW):
            for link, target in targets.items():
                if target in files:
                    files[link] = files[target]
                elif not link.startswith(f"{target}/") and not any(path.startswith(f"{link}/") for path in files):
                    inside = [path for path in files if path.startswith(f"{target}/")]
                    files |= {link + path.removeprefix(target): files[path] for path in inside}
        return files


@contextmanager
def open_commit(ref: str, checkout: Path | None, source: Source | None) -> Iterator[dict[str, Entry]]:
    """Yields a commit's files, from the checkout if there is one, and otherwise from the benchmark's repository."""
    repository, commit = _find_in_checkout(checkout, ref) if checkout else _find_in_mirror(source, ref)
    with repository.files(commit) as files:
        listing = Listing()
        for path, change in files.entries.items():
            if change.mode == _LINK_MODE:
                listing.links[path] = git.decode_path(files[path])
            else:
                listing.files[path] = Entry(lambda path=path: files[path], change.mode == "100755")  # type: ignore[misc]
        yield listing.with_links_followed()


def list_folder(folder: Path) -> dict[str, Entry]:
    """Returns a folder's files. In a git checkout, those that git ignores are left out."""
    if not folder.is_dir():
        raise Refusal(Code.UNREADABLE_FILE, f"There is no folder {folder}.")
    try:
        listed = _run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(b"\0")
        paths = [os.fsdecode(path) for path in listed if path]
    except processes.ProcessFailed:
        paths = []
    listing = Listing()
    # A folder that git ignores whole, or that is in no checkout, was named for what it holds.
    for name in paths or [path.relative_to(folder).as_posix() for path in folder.rglob("*")]:
        path = folder / name
        key = git.decode_path(os.fsencode(name))
        if path.is_symlink():
            listing.links[key] = os.readlink(path)
        elif path.is_file():
            listing.files[key] = Entry(lambda path=path: _read_start(path), bool(path.stat().st_mode & 0o100))  # type: ignore[misc]
    return listing.with_links_followed()


def _read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _find_in_checkout(checkout: Path, ref: str) -> tuple[Repository, str]:
    # A CI job's checkout may have a branch only as its remote's.
    for name in (ref, f"origin/{ref}"):
        with suppress(processes.ProcessFailed):
            commit = (
                _run_git(checkout, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
            )
            folder = _run_git(checkout, "rev-parse", "--git-common-dir").rstrip(b"\n")
            return Repository((checkout / os.fsdecode(folder)).resolve()), commit
    advice = "Give a branch, a tag or a commit. In CI, fetch the whole history."
    raise Refusal(Code.BAD_REF, f"The checkout has no {ref[:80]}.", advice)


def _find_in_mirror(source: Source | None, ref: str) -> tuple[Repository, str]:
    if not source or len(ref) != 40 or ref.strip("0123456789abcdef"):
        raise Refusal(Code.BAD_REF, "With no checkout to look in, this must be a commit's whole id.")
    return mirrors.mirror_with_commit(source.repository, ref, source.since, source.access()), ref


def _run_git(folder: Path, *arguments: str) -> bytes:
    options = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]
    return processes.run(["git", *options, "-C", str(folder), *arguments], env=git.environment())
