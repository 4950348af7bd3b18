"""Local copies of repositories, fetched anonymously or with their workspace's token."""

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

HEAD = "refs/heads/main"

_BRANCH = f"HEAD:{HEAD}"
_PATHS_SECONDS = 60
# In a mirror that was cut short on purpose: the earliest day that anyone has asked of it.
_SINCE = "since"
_DEEPEST_STEP = 50


def fetch(repository: str, since: date | None = None, access: Access = ANONYMOUS) -> Repository:
    """Brings the default branch up to date: whole and with its tags, or only as far back as that day needs.

    Objects are never pruned, so a force-push loses none.
    """
    mirror = _open_mirror(repository, access)
    with caches.locked(mirror.path):
        _update(mirror, repository, since)
    return mirror


@contextmanager
def open_history(repository: str, since: date | None, access: Access = ANONYMOUS) -> Iterator[Repository]:
    """For reading history. A shallow one's edge moves in the course of a fetch, so others wait."""
    if since is None:
        yield fetch(repository, None, access)
        return
    with caches.locked((mirror := _open_mirror(repository, access)).path):
        _update(mirror, repository, since)
        yield mirror


def list_files(repository: str, access: Access = ANONYMOUS) -> list[str]:
    """The default branch's files. Unless it is mirrored here already, their names are all that is fetched."""
    if ((mirror := _open_mirror(repository, access)).path / HEAD).exists():
        if (mirror.path / _SINCE).exists():
            require_readable(repository, access)
        else:
            fetch(repository, None, access)
        with mirror.files(HEAD) as files:
            return list(files)
    deadline = time.monotonic() + _PATHS_SECONDS
    with caches.scratch() as folder:
        glance = _glance(repository, access, folder)
        try:
            with interrupts.when(lambda: time.monotonic() > deadline):
                _fetch_into(glance, repository, ["--depth=1", "--filter=blob:none", "--no-tags"], [_BRANCH])
        except interrupts.Interrupted:
            interrupts.check()
            raise Fault(f"{repository} did not answer in {_PATHS_SECONDS} seconds.") from None
        return [git.decode_path(path) for path in glance.run("ls-tree", "-rz", "--name-only", HEAD).split(b"\0")[:-1]]


def fetch_folder(
    repository: str, ref: str, folder: str, into: Path, access: Access, beside: str
) -> tuple[Repository, str]:
    """A repository in `into` with the contents of only that folder and the file `beside`, at that ref; and its tree."""
    glance, cut = _glance(repository, access, into), ["--filter=blob:none", "--no-tags"]
    try:
        _fetch_into(glance, repository, ["--depth=1", *cut], [f"{ref}:{HEAD}"])
    except Fault as error:
        if not re.search("couldn't find remote ref|not our ref|invalid refspec", str(error)):
            raise
        raise Refusal(
            Code.BAD_REF, f"{repository} has no {ref[:80]}.", "Give a branch, a tag or a commit's whole id."
        ) from error
    tree, kind, *_ = glance.text("cat-file", "--batch-check", stdin=f"{HEAD}:{folder}\n".encode()).split()
    if kind != "tree":
        raise Refusal(Code.NOT_FOUND, f"{repository} has no folder {folder[:200]} at {ref}.", "Check the path.")
    missing = [
        row[1:] for row in glance.text("rev-list", "--objects", "--missing=print", tree).split("\n") if row[:1] == "?"
    ]
    missing += [row.split()[2] for row in glance.text("ls-tree", HEAD, "--", beside).splitlines() if " blob " in row]
    for start in range(0, len(missing), 5000):
        _fetch_into(glance, repository, ["--no-write-fetch-head", *cut], missing[start : start + 5000], "noop")
    return glance, tree


def mirror_path(repository: str, access: Access) -> Path:
    """Returns where the repository's mirror is, or would be.

    Installations that share a cache may read one address from different places, which must not be mixed.
    """
    place = remotes.place_of(repository)
    key = [place, str(settings.DATA_DIR), access.workspace] if access.workspace else place
    return caches.folder("mirrors") / digest_of(key)[:32]


def mirror_with_commit(repository: str, sha: str, since: date | None = None, access: Access = ANONYMOUS) -> Repository:
    """The mirror, fetched only if it lacks that commit or its parent."""
    mirror = _open_mirror(repository, access)
    if _has_commit(mirror, sha) and sha not in shallow.edge(mirror):
        return mirror
    if _has_commit(fetch(repository, since, access), sha):
        return mirror
    raise Refusal(Code.COMMIT_GONE, f"{repository} no longer holds the commit {sha[:10]}.", "Exclude that commit.")


def require_readable(repository: str, access: Access = ANONYMOUS) -> None:
    env = git.environment() | remotes.auth_environment(repository, access)
    try:
        processes.run(
            ["git", "ls-remote", *remotes.arguments(repository, env), "HEAD"], env=env, cwd=Path("/"), seconds=120
        )
    except ProcessFailed as error:
        raise remotes.translate_error(repository, error, env) from error


def _open_mirror(repository: str, access: Access) -> Repository:
    path = caches.get_or_build("mirrors", mirror_path(repository, access).name, Repository.create)
    return Repository(path, remotes.auth_environment(repository, access))


def _glance(repository: str, access: Access, folder: Path) -> Repository:
    """An empty repository, for a fetch that is not kept."""
    return Repository(Repository.create(folder).path, remotes.auth_environment(repository, access))


def _has_commit(mirror: Repository, sha: str) -> bool:
    return not mirror.text("cat-file", "--batch-check", stdin=f"{sha}\n".encode()).endswith("missing")


def _update(mirror: Repository, repository: str, since: date | None) -> None:
    for stale in mirror.path.glob("**/*.lock"):
        stale.unlink()
    noted = mirror.path / _SINCE
    if since and (noted.exists() or not (mirror.path / HEAD).exists()):
        since = min(since, date.fromisoformat(noted.read_text() or "9999-12-31")) if noted.exists() else since
        noted.write_text(since.isoformat())
        _fetch_since(mirror, repository, since)
        return
    depth = "--unshallow" if noted.exists() and shallow.edge(mirror) else "--update-shallow"
    _fetch_into(mirror, repository, [depth, "--prune"], [_BRANCH, "refs/tags/*:refs/tags/*"])
    noted.unlink(missing_ok=True)


def _fetch_since(mirror: Repository, repository: str, since: date) -> None:
    """Always with a limit: without one, a new merge of an old branch would bring all history with it."""
    with shallow.keeping(mirror, HEAD):
        try:
            _fetch_into(
                mirror, repository, ["--no-tags", f"--shallow-since=@{shallow.start_of(since)} +0000"], [_BRANCH]
            )
        except Fault:
            # git fails when no commit is that new, or when the repository is itself shallower.
            _fetch_into(mirror, repository, ["--no-tags", "--depth=1"], [_BRANCH])
    step, last = shallow.GENERATIONS + 1, None
    # The repository itself may be shallow, and then have no more to give.
    while not shallow.reaches(mirror, HEAD, since) and last != (last := shallow.edge(mirror)):
        _fetch_into(mirror, repository, ["--no-tags", f"--deepen={step}"], [_BRANCH])
        step = min(2 * step, _DEEPEST_STEP)


def _fetch_into(
    mirror: Repository, repository: str, options: list[str], wanted: list[str], haggling: str = "default"
) -> None:
    # What comes is left as one pack, whose size can be watched.
    command = (
        "-c",
        "fetch.unpackLimit=1",
        "-c",
        f"fetch.negotiationAlgorithm={haggling}",
        "fetch",
        "--quiet",
        "--force",
        "--no-recurse-submodules",
    )
    try:
        with interrupts.when(lambda: _is_too_large(mirror)):
            mirror.run(*command, *options, *remotes.arguments(repository, mirror.env), *wanted)
            interrupts.check()
    except interrupts.Interrupted:
        was_too_large = _is_too_large(mirror)
        for partial in mirror.objects.glob("pack/tmp_*"):
            partial.unlink()
        if not was_too_large:
            raise
        raise Refusal(
            Code.REPOSITORY_TOO_LARGE,
            f"{repository} is over the limit of {settings.REPOSITORY_MB:,} MB.",
            "The operator can raise FULLBENCH_REPOSITORY_MB.",
        ) from None
    except ProcessFailed as error:
        raise remotes.translate_error(repository, error, mirror.env) from error


def _is_too_large(mirror: Repository) -> bool:
    with suppress(FileNotFoundError):
        used = sum(path.stat().st_size for path in (mirror.objects / "pack").iterdir())
        return used > int(settings.REPOSITORY_MB) * 2**20
    return False
