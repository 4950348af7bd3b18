"""Finds a commit's submodules, and fetches each one at its pinned commit, without its history."""

import posixpath
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from fullbench.errors import Fault, Refusal
from fullbench.host.git import Change, Repository, decode_path
from mining import repository_urls
from mining.git import mirrors
from mining.git.linked_hosts import HostRules, Unavailable

_SETTINGS_FILE = ".gitmodules"
_NO_SUCH_COMMIT = re.compile(r"not our ref|couldn't find remote ref|bad object")
# Each file counts for at least a block, so that the limit on size bounds their number too.
_BLOCK_BYTES = 4096


class Submodule(NamedTuple):
    """One submodule of one commit, as `.gitmodules` and the commit's tree describe it."""

    name: str
    url: str
    # The id of the pinned commit.
    sha: str


class FetchedSubmodule(NamedTuple):
    """A submodule's pinned commit in the cache."""

    # The canonical URL, or the local path, that it came from.
    repository: str
    copy: Repository
    files: list[Change]
    size: int


def find_submodules(copy: Repository, commit: str) -> dict[str, Submodule]:
    """Returns a commit's submodules by path. One that `.gitmodules` does not list is left out."""
    config = copy.read_config(commit, _SETTINGS_FILE)
    names = {
        posixpath.normpath(path): key.removeprefix("submodule.").removesuffix(".path")
        for key, path in config.items()
        if key.startswith("submodule.") and key.endswith(".path")
    }
    if not names:
        return {}
    submodules = {}
    for row in copy.run("ls-tree", "-r", "-d", "-z", commit).split(b"\0")[:-1]:
        header, path = decode_path(row).split("\t", 1)
        _mode, kind, sha = header.split()
        if kind == "commit" and path in names:
            submodules[path] = Submodule(names[path], config.get(f"submodule.{names[path]}.url", ""), sha)
    return submodules


def fetch_submodule(parent: str, submodule: Submodule, rules: HostRules, max_mb: int) -> FetchedSubmodule:
    """Fetches a submodule of the repository `parent`, unless it is cached.

    Raises Unavailable if it cannot be had, and Fault if the cause may pass.
    """
    if own_copy := _copy_in_checkout(parent, submodule.name):
        try:
            return _fetch(own_copy, submodule.sha, rules, max_mb)
        except Unavailable:
            # A checkout may never have fetched an older pin.
            pass
    return _fetch(resolve_url(parent, submodule.url, rules), submodule.sha, rules, max_mb)


def resolve_url(parent: str, url: str, rules: HostRules) -> str:
    """Returns the canonical URL of a submodule of the repository `parent`. Raises Unavailable if it is not allowed.

    The result is a local path only if `parent` is one too.
    """
    is_relative = url.startswith(("./", "../"))
    if parent.startswith("/") and (is_relative or url.startswith(("/", "file:///"))):
        return posixpath.normpath(posixpath.join(parent, url.removeprefix("file://")))
    try:
        absolute = urljoin(f"{parent}/", url) if is_relative else re.sub(r"^git://", "https://", url)
        canonical = repository_urls.canonical_remote_url(absolute)
    except (Refusal, ValueError):
        # The message does not repeat the address, since it may hold a password.
        raise Unavailable(f"Its address in {_SETTINGS_FILE} is not that of a remote repository.") from None
    rules.require_allowed(canonical)
    return canonical


def _copy_in_checkout(parent: str, name: str) -> str:
    """Returns the git folder in which a local checkout keeps a submodule, or an empty string."""
    if not parent.startswith("/") or not re.fullmatch(r"\w[\w.+@-]{0,99}(/\w[\w.+@-]{0,99}){0,9}", name):
        return ""
    folders = (Path(parent, ".git/modules", name), Path(parent, "modules", name))
    return next((str(folder) for folder in folders if (folder / "HEAD").is_file()), "")


def _fetch(repository: str, sha: str, rules: HostRules, max_mb: int) -> FetchedSubmodule:
    try:
        copy = mirrors.fetch_commit(repository, sha, rules.access_for(repository), max_mb)
    except Refusal as refusal:
        raise Unavailable(refusal.message) from None
    except Fault as fault:
        if _NO_SUCH_COMMIT.search(str(fault)):
            raise Unavailable(f"{repository} no longer holds the commit {sha[:10]}.") from None
        raise
    files = []
    size = 0
    for row in copy.run("ls-tree", "-r", "-l", "-z", sha).split(b"\0")[:-1]:
        header, path = decode_path(row).split("\t", 1)
        mode, kind, blob, blob_size = header.split()
        if kind == "blob":
            files.append(Change(path=path, mode=mode, blob=blob))
            size += max(int(blob_size), _BLOCK_BYTES)
    return FetchedSubmodule(repository, copy, files, size)
