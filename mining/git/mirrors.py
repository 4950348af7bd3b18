"""Mirrors: bare copies of repositories in the cache, fetched anonymously or with a workspace's token."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import caches, git, processes
from fullbench.host.git import Repository
from fullbench.host.processes import ProcessFailed
from fullbench.util import interrupts
from fullbench.util.values import digest_of
from mining.access import ANONYMOUS, Access
from mining.git import remotes, shallow

# The ref under which a mirror keeps the default branch, whatever the repository calls it.
HEAD = "refs/heads/main"

_DEFAULT_BRANCH = f"HEAD:{HEAD}"
_LIST_FILES_SECONDS = 60
# A file in a mirror that is shallow on purpose. It holds the earliest day that anyone has asked for.
_SINCE_FILE = "since"
_MAX_DEEPEN_STEP = 50
_BLOBS_PER_FETCH = 5000


def fetch(repository: str, since: date | None = None, access: Access = ANONYMOUS) -> Repository:
    """Fetches a repository's default branch into its mirror, creating the mirror if needed, and returns the mirror.

    If `since` is None, or the mirror already has the whole history, it fetches the whole history with its tags.
    Otherwise it fetches only enough to reach back to the day `since`. Objects are never pruned, so a force-push loses
    none.
    """
    mirror = _open_mirror(repository, access)
    with caches.locked(mirror.path):
        _update(mirror, repository, since)
    return mirror


@contextmanager
def open_history(repository: str, since: date | None, access: Access = ANONYMOUS) -> Iterator[Repository]:
    """Fetches a repository's history back to the day `since`, or all of it if that is None, and yields the mirror.

    If `since` is given, the mirror stays locked until the block ends, since another fetch could change how far back it
    reaches.
    """
    if since is None:
        yield fetch(repository, None, access)
        return
    mirror = _open_mirror(repository, access)
    with caches.locked(mirror.path):
        _update(mirror, repository, since)
        yield mirror


def mirror_with_commit(repository: str, sha: str, since: date | None = None, access: Access = ANONYMOUS) -> Repository:
    """Returns a repository's mirror, fetching first if the mirror lacks the commit `sha` or that commit's parent.

    Refuses if the commit is still missing after the fetch.
    """
    mirror = _open_mirror(repository, access)
    if _has_commit(mirror, sha) and sha not in shallow.boundary(mirror):
        return mirror
    if _has_commit(fetch(repository, since, access), sha):
        return mirror
    raise Refusal(Code.COMMIT_GONE, f"{repository} no longer holds the commit {sha[:10]}.", "Exclude that commit.")


def list_files(repository: str, access: Access = ANONYMOUS) -> list[str]:
    """Returns the paths of the files on a repository's default branch. Refuses a repository that cannot be read.

    If the repository has no mirror yet, only the files' names are fetched, without their content. A mirror with the
    whole history is updated first, and a shallow mirror is read as it is.
    """
    mirror = _open_mirror(repository, access)
    if not (mirror.path / HEAD).exists():
        return _list_remote_files(repository, access)
    if (mirror.path / _SINCE_FILE).exists():
        require_readable(repository, access)
    else:
        fetch(repository, None, access)
    with mirror.files(HEAD) as files:
        return list(files)


@contextmanager
def open_latest_files(repository: str, access: Access = ANONYMOUS) -> Iterator[git.Files]:
    """Yields the files on a repository's default branch, with their content. It fetches no history."""
    with caches.scratch() as folder:
        latest = _create_temporary(repository, access, folder)
        _run_fetch(latest, repository, ["--depth=1", "--no-tags"], [_DEFAULT_BRANCH])
        with latest.files(HEAD) as files:
            yield files


def fetch_folder(
    repository: str, ref: str, folder: str, into: Path, access: Access, beside: str
) -> tuple[Repository, str]:
    """Fetches one folder of a remote repository, at a branch, tag or commit, into a new local repository.

    `beside` is the path of one extra file to fetch if it exists. Returns the local repository and the id of the
    folder's git tree.
    """
    partial = _create_temporary(repository, access, into)
    options = ["--filter=blob:none", "--no-tags"]
    try:
        _run_fetch(partial, repository, ["--depth=1", *options], [f"{ref}:{HEAD}"])
    except Fault as error:
        if not re.search("couldn't find remote ref|not our ref|invalid refspec", str(error)):
            raise
        step = "Give a branch, a tag or a commit's whole id."
        raise Refusal(Code.BAD_REF, f"{repository} has no {ref[:80]}.", step) from error
    tree, kind, *_ = partial.text("cat-file", "--batch-check", stdin=f"{HEAD}:{folder}\n".encode()).split()
    if kind != "tree":
        raise Refusal(Code.NOT_FOUND, f"{repository} has no folder {folder[:200]} at {ref}.", "Check the path.")
    objects = partial.text("rev-list", "--objects", "--missing=print", tree).split("\n")
    blobs = [row.removeprefix("?") for row in objects if row.startswith("?")]
    blobs += [row.split()[2] for row in partial.text("ls-tree", HEAD, "--", beside).splitlines() if " blob " in row]
    for start in range(0, len(blobs), _BLOBS_PER_FETCH):
        batch = blobs[start : start + _BLOBS_PER_FETCH]
        _run_fetch(partial, repository, ["--no-write-fetch-head", *options], batch, negotiation="noop")
    return partial, tree


def fetch_commit(repository: str, sha: str, access: Access, max_mb: int) -> Repository:
    """Returns a cached repository that holds one commit of a remote repository, and fetches it first if needed.

    Refuses if the download is over `max_mb`.
    """

    def fetch_into(folder: Path) -> None:
        copy = _create_temporary(repository, access, folder)
        try:
            _run_fetch(copy, repository, ["--depth=1", "--no-tags"], [f"{sha}:{HEAD}"], max_mb=max_mb)
        except Fault as error:
            if not re.search("unadvertised object|does not support shallow", str(error)):
                raise
            # An older server gives out only whole branches.
            _run_fetch(copy, repository, ["--tags"], ["refs/heads/*:refs/remotes/origin/*"], max_mb=max_mb)
        if copy.text("cat-file", "--batch-check", stdin=f"{sha}\n".encode()).split()[1] != "commit":
            raise Refusal(Code.COMMIT_GONE, f"{repository} no longer holds the commit {sha[:10]}.")

    return Repository(caches.get_or_build("submodules", f"{mirror_path(repository, access).name}-{sha}", fetch_into))


def mirror_path(repository: str, access: Access) -> Path:
    """Returns where a repository's mirror is, or would be."""
    # Installations that share a cache may read one address from different locations, which must not be mixed.
    location = remotes.fetch_location(repository)
    key = [location, str(settings.DATA_DIR), access.workspace] if access.workspace else location
    return caches.folder("mirrors") / digest_of(key)[:32]


def require_readable(repository: str, access: Access = ANONYMOUS) -> None:
    """Refuses a repository that git cannot read with the credentials in `access`. Nothing is fetched."""
    env = git.environment() | remotes.auth_environment(repository, access)
    command = ["git", "ls-remote", *remotes.remote_arguments(repository, env), "HEAD"]
    try:
        processes.run(command, env=env, cwd=Path("/"), seconds=120)
    except ProcessFailed as error:
        raise remotes.translate_error(repository, error, env) from error


def _open_mirror(repository: str, access: Access) -> Repository:
    path = caches.get_or_build("mirrors", mirror_path(repository, access).name, Repository.create)
    return Repository(path, remotes.auth_environment(repository, access))


def _create_temporary(repository: str, access: Access, folder: Path) -> Repository:
    """Creates an empty repository in a folder, for a fetch that is not kept."""
    return Repository(Repository.create(folder).path, remotes.auth_environment(repository, access))


def _has_commit(mirror: Repository, sha: str) -> bool:
    return not mirror.text("cat-file", "--batch-check", stdin=f"{sha}\n".encode()).endswith("missing")


def _list_remote_files(repository: str, access: Access) -> list[str]:
    deadline = time.monotonic() + _LIST_FILES_SECONDS
    with caches.scratch() as folder:
        partial = _create_temporary(repository, access, folder)
        try:
            with interrupts.when(lambda: time.monotonic() > deadline):
                _run_fetch(partial, repository, ["--depth=1", "--filter=blob:none", "--no-tags"], [_DEFAULT_BRANCH])
        except interrupts.Interrupted:
            # An interruption from outside is raised again here. Otherwise the cause was the deadline.
            interrupts.check()
            raise Fault(f"{repository} did not answer in {_LIST_FILES_SECONDS} seconds.") from None
        listing = partial.run("ls-tree", "-rz", "--name-only", HEAD)
        return [git.decode_path(path) for path in listing.split(b"\0")[:-1]]


def _update(mirror: Repository, repository: str, since: date | None) -> None:
    """Fetches new history into a mirror whose lock the caller holds.

    A mirror that has the whole history keeps it all, and a shallow mirror's history is never shortened.
    """
    for stale_lock in mirror.path.glob("**/*.lock"):
        stale_lock.unlink()
    since_file = mirror.path / _SINCE_FILE
    is_shallow = since_file.exists()
    is_empty = not (mirror.path / HEAD).exists()
    if since and (is_shallow or is_empty):
        if is_shallow and (recorded := since_file.read_text()):
            since = min(since, date.fromisoformat(recorded))
        since_file.write_text(since.isoformat())
        _fetch_since(mirror, repository, since)
        return
    depth = "--unshallow" if is_shallow and shallow.boundary(mirror) else "--update-shallow"
    _run_fetch(mirror, repository, [depth, "--prune"], [_DEFAULT_BRANCH, "refs/tags/*:refs/tags/*"])
    since_file.unlink(missing_ok=True)


def _fetch_since(mirror: Repository, repository: str, since: date) -> None:
    """Fetches the history back to a day, deepening the mirror step by step until it reaches that far."""

    def fetch_with(limit: str) -> None:
        # Every fetch has a limit. Without one, a new merge of an old branch would bring all history with it.
        _run_fetch(mirror, repository, ["--no-tags", limit], [_DEFAULT_BRANCH])

    with shallow.preserve_history(mirror, HEAD):
        try:
            fetch_with(f"--shallow-since=@{shallow.midnight_timestamp(since)} +0000")
        except Fault:
            # git fails when no commit is that new, or when the repository is itself shallower.
            fetch_with("--depth=1")
    step = shallow.MAX_WRONG_CLOCKS + 1
    previous_boundary = None
    while not shallow.reaches_back_to(mirror, HEAD, since):
        boundary = shallow.boundary(mirror)
        if boundary == previous_boundary:
            # The repository itself is shallow, and has no more to give.
            return
        previous_boundary = boundary
        fetch_with(f"--deepen={step}")
        step = min(2 * step, _MAX_DEEPEN_STEP)


def _run_fetch(
    mirror: Repository,
    repository: str,
    options: list[str],
    refspecs: list[str],
    negotiation: str = "default",
    max_mb: int | None = None,
) -> None:
    """Runs `git fetch` from a remote repository into `mirror`, and converts git's errors into refusals or faults.

    Stops the fetch and refuses if the mirror grows beyond FULLBENCH_REPOSITORY_MB, or beyond `max_mb` if that is less.
    """
    limit_mb = min(int(settings.REPOSITORY_MB), max_mb or int(settings.REPOSITORY_MB))
    # With this unpack limit, what arrives stays one pack, whose size can be watched.
    config = ("-c", "fetch.unpackLimit=1", "-c", f"fetch.negotiationAlgorithm={negotiation}")
    command = (*config, "fetch", "--quiet", "--force", "--no-recurse-submodules", *options)
    try:
        with interrupts.when(lambda: _is_too_large(mirror, limit_mb)):
            mirror.run(*command, *remotes.remote_arguments(repository, mirror.env), *refspecs)
            interrupts.check()
    except interrupts.Interrupted:
        was_too_large = _is_too_large(mirror, limit_mb)
        for unfinished_pack in mirror.objects.glob("pack/tmp_*"):
            unfinished_pack.unlink()
        if not was_too_large:
            raise
        raise Refusal(
            Code.REPOSITORY_TOO_LARGE,
            f"{repository} is over the limit of {limit_mb:,} MB.",
            "The operator can raise FULLBENCH_REPOSITORY_MB.",
        ) from None
    except ProcessFailed as error:
        raise remotes.translate_error(repository, error, mirror.env) from error


def _is_too_large(mirror: Repository, limit_mb: int) -> bool:
    with suppress(FileNotFoundError):
        used = sum(path.stat().st_size for path in (mirror.objects / "pack").iterdir())
        return used > limit_mb * 2**20
    return False
