"""A task folder as files in memory: its digest, and safe ways to read it from disk, from git or from a tar file."""

import gzip
import hashlib
import io
import os
import posixpath
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import Repository, decode_path, encode_path

MAX_FILE_BYTES = 256 * 2**20
MAX_TASK_BYTES = 2**30
MAX_FILES = 100_000
_MAX_LINK_HOPS = 40
# git's file modes.
REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
# BenchFlow writes this file into a task that it downloads, and leaves it out of the digest.
_BENCHFLOW_SOURCE_FILE = ".benchflow-source.json"
_FIXED_MTIME = 946684800


class File(NamedTuple):
    """A file's content and its git mode. The content of a symbolic link is its target."""

    content: bytes
    mode: str = REGULAR


class ListedFile(NamedTuple):
    """A file that has been found but not read yet, so that limits can be checked first."""

    path: str
    mode: str
    size: int
    read: Callable[[], bytes]


# A folder's files by their paths in it.
Files = dict[str, File]


def digest(files: Mapping[str, File]) -> str:
    """Returns `sha256:HEX` for the paths and contents of a task folder's files, as BenchFlow computes it.

    Symbolic links, file modes and BenchFlow's .benchflow-source.json are left out.
    """
    hashes = {path: hashlib.sha256(file.content).digest() for path, file in files.items() if file.mode != SYMLINK}
    return _combine_hashes(hashes)


def digest_on_disk(folder: Path) -> str:
    """Returns the digest that BenchFlow would compute for a task folder on disk. No size limit applies."""
    hashes = {}
    for listed in list_on_disk(folder):
        if listed.mode != SYMLINK:
            with (folder / os.fsdecode(encode_path(listed.path))).open("rb") as file:
                hashes[listed.path] = hashlib.file_digest(file, "sha256").digest()
    return _combine_hashes(hashes)


def _combine_hashes(hashes: Mapping[str, bytes]) -> str:
    paths = sorted(path for path in hashes if posixpath.basename(path) != _BENCHFLOW_SOURCE_FILE)
    return "sha256:" + hashlib.sha256(b"".join(encode_path(path) + b"\0" + hashes[path] for path in paths)).hexdigest()


def list_on_disk(folder: Path) -> Iterator[ListedFile]:
    """Yields the regular files and the links under a folder. No link is followed."""
    if not folder.is_dir():
        raise Refusal(Code.NOT_FOUND, f"{folder} is not a folder.", "Check the path.")

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        for name in sorted([*folders, *names]):
            path = Path(parent, name)
            stats = path.lstat()
            relative_path = decode_path(os.fsencode(path.relative_to(folder)))
            if stat.S_ISLNK(stats.st_mode):
                yield ListedFile(relative_path, SYMLINK, stats.st_size, partial(os.fsencode, path.readlink()))
            elif stat.S_ISREG(stats.st_mode):
                yield ListedFile(relative_path, _git_mode(stats.st_mode), stats.st_size, path.read_bytes)


def list_in_git(repository: Repository, tree: str, *only: str) -> Iterator[ListedFile]:
    """Yields the files in a git tree, or only those under the given paths. Submodules are left out."""
    for row in filter(None, repository.run("ls-tree", "-rlz", tree, "--", *only).split(b"\0")):
        details, path = decode_path(row).split("\t", 1)
        mode, kind, blob, size = details.split()
        if kind == "blob":
            yield ListedFile(path, mode, int(size), partial(repository.run, "cat-file", "blob", blob))


def _git_mode(permissions: int) -> str:
    return EXECUTABLE if permissions & stat.S_IXUSR else REGULAR


def within_limits(listing: Iterable[ListedFile], name: str) -> Iterator[ListedFile]:
    """Yields a task folder's listed files without reading them, and refuses if they are unsafe to read.

    That is so if a path leaves the folder, a file is too large, or the task has too many files or bytes.
    """
    total_bytes = 0
    for count, listed in enumerate(listing, 1):
        total_bytes += listed.size
        label = f"{name}/{listed.path[:200]}"
        if listed.path.startswith("/") or {"", ".", ".."}.intersection(listed.path.split("/")):
            raise Refusal(Code.UNSAFE_PATH, f"The path {label} leaves its task's folder.")
        if listed.size > MAX_FILE_BYTES:
            message = f"{label} is over the limit of {MAX_FILE_BYTES // 2**20} MiB for a file."
            raise Refusal(Code.FILE_TOO_LARGE, message)
        if total_bytes > MAX_TASK_BYTES or count > MAX_FILES:
            message = f"With {label}, the task is over its limit of 1 GiB or {MAX_FILES:,} files."
            raise Refusal(Code.FILE_TOO_LARGE, message)
        yield listed


def require_safe(listing: Iterable[ListedFile], name: str) -> list[ListedFile]:
    """Returns a task folder's files. Refuses if they are too many or too large, or a path or link leads outside."""
    files = list(within_limits(listing, name))
    links = {listed.path: decode_path(listed.read()) for listed in files if listed.mode == SYMLINK}
    for path in links:
        if _resolve_links(path, links) is None:
            message = f"The link {name}/{path[:200]} leaves its task's folder."
            raise Refusal(Code.UNSAFE_PATH, message, "Put the file itself there.")
    return files


def _resolve_links(path: str, links: Mapping[str, str]) -> str | None:
    """Returns a path in a task's folder with its symbolic links resolved. `links` maps each link's path to its target.

    Returns None if the path leads outside the folder, or if the links form a loop.
    """
    resolved: list[str] = []
    remaining = path.split("/")
    hops = 0
    while remaining:
        part = remaining.pop(0)
        if part == "..":
            if not resolved:
                return None
            resolved.pop()
        elif (target := links.get("/".join([*resolved, part]))) is not None:
            hops += 1
            if target.startswith("/") or hops > _MAX_LINK_HOPS:
                return None
            remaining = target.split("/") + remaining
        elif part not in ("", "."):
            resolved.append(part)
    return "/".join(resolved)


def read_files(listing: Iterable[ListedFile]) -> Files:
    return {listed.path: File(listed.read(), listed.mode) for listed in listing}


def replace_links(files: Files) -> Files:
    """Returns the files with each symbolic link replaced by a copy of the file or folder that it leads to."""
    links = {path: decode_path(file.content) for path, file in files.items() if file.mode == SYMLINK}
    regular = {path: file for path, file in files.items() if path not in links}
    copies = {}
    for link in links:
        target = _resolve_links(link, links)
        for path, file in regular.items():
            if f"{path}/".startswith(f"{target}/"):
                copies[link + path.removeprefix(target or "")] = file
    return regular | copies


def subfolder(files: Mapping[str, File], folder: str) -> Files:
    """Returns the files that are under `folder`, keyed by their paths relative to that folder."""
    return {path.removeprefix(f"{folder}/"): file for path, file in files.items() if path.startswith(f"{folder}/")}


def pack(files: Mapping[str, File]) -> bytes:
    """Returns the files as a .tar.gz. The same files always give the same bytes."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, file in sorted(files.items()):
            member = tarfile.TarInfo(os.fsdecode(encode_path(path)))
            member.mode = 0o644 if file.mode == REGULAR else 0o755
            member.mtime = _FIXED_MTIME
            if file.mode == SYMLINK:
                member.type = tarfile.SYMTYPE
                member.linkname = os.fsdecode(file.content)
            else:
                member.size = len(file.content)
            archive.addfile(member, io.BytesIO(file.content))
    return gzip.compress(content.getvalue(), 6, mtime=0)


def unpack(content: bytes, name: str) -> Files:
    """Returns the files in a .tar.gz by path. Nothing is written to disk, and no link is followed.

    Refuses a damaged archive, a path that leads outside it, or files that exceed a task's limits on size or number.
    `name` is the archive's name in those refusals.
    """
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r|gz") as archive:
            return read_files(within_limits(_list_in_tar(archive), name))
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Refusal(Code.BAD_TASK, f"{name} cannot be unpacked: {error}.") from error


def _list_in_tar(archive: tarfile.TarFile) -> Iterator[ListedFile]:
    for member in archive:
        path = decode_path(os.fsencode(member.name))
        if member.issym():
            yield ListedFile(path, SYMLINK, 0, partial(os.fsencode, member.linkname))
        elif member.isfile() and (file := archive.extractfile(member)):
            yield ListedFile(path, _git_mode(member.mode), member.size, file.read)
