"""A task folder as files in memory: its digest, and reading it from disk, a tar file or git within limits."""

import gzip
import hashlib
import io
import os
import posixpath
import stat
import tarfile
import tomllib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import Repository, decode_path, encode_path
from fullbench.util.text import decode_text

MOST_FILE_BYTES = 256 * 2**20
MOST_TASK_BYTES = 2**30
MOST_FILES = 100_000
MOST_SETTINGS_BYTES = 2**20
PLAIN, PROGRAM, LINK = "100644", "100755", "120000"
_NOT_CONTENT = ".benchflow-source.json"


class File(NamedTuple):
    content: bytes
    mode: str = PLAIN


class Listed(NamedTuple):
    path: str
    mode: str
    size: int
    read: Callable[[], bytes]


Files = dict[str, File]


def digest(files: Mapping[str, File]) -> str:
    return _digest({path: hashlib.sha256(file.content).digest() for path, file in files.items() if file.mode != LINK})


def digest_on_disk(folder: Path) -> str:
    """Of any folder, however large."""
    hashes = {}
    for each in on_disk(folder):
        if each.mode != LINK:
            with (folder / os.fsdecode(encode_path(each.path))).open("rb") as file:
                hashes[each.path] = hashlib.file_digest(file, "sha256").digest()
    return _digest(hashes)


def _digest(hashes: Mapping[str, bytes]) -> str:
    """BenchFlow's. Links and modes are not in it."""
    kept = sorted(path for path in hashes if posixpath.basename(path) != _NOT_CONTENT)
    return "sha256:" + hashlib.sha256(b"".join(encode_path(path) + b"\0" + hashes[path] for path in kept)).hexdigest()


def on_disk(folder: Path) -> Iterator[Listed]:
    if not folder.is_dir():
        raise Refusal(Code.NOT_FOUND, f"{folder} is not a folder.", "Check the path.")

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        for path in (Path(parent, name) for name in sorted([*folders, *names])):
            facts, name = path.lstat(), decode_path(os.fsencode(path.relative_to(folder)))
            if stat.S_ISLNK(facts.st_mode):
                yield Listed(name, LINK, facts.st_size, os.fsencode(path.readlink()).__bytes__)
            elif stat.S_ISREG(facts.st_mode):
                yield Listed(name, PROGRAM if facts.st_mode & 0o100 else PLAIN, facts.st_size, path.read_bytes)


def in_git(repository: Repository, tree: str, *only: str) -> Iterator[Listed]:
    for row in filter(None, repository.run("ls-tree", "-rlz", tree, "--", *only).split(b"\0")):
        facts, path = decode_path(row).split("\t", 1)
        mode, kind, blob, size = facts.split()
        if kind == "blob":
            yield Listed(path, mode, int(size), partial(repository.run, "cat-file", "blob", blob))


def within_limits(listed: Iterable[Listed], name: str) -> Iterator[Listed]:
    """Refuses by the file's name, before it is read."""
    total = 0
    for number, each in enumerate(listed, 1):
        total, shown = total + each.size, f"{name}/{each.path[:200]}"
        if each.path.startswith("/") or {"", ".", ".."}.intersection(each.path.split("/")):
            raise Refusal(Code.UNSAFE_PATH, f"The path {shown} leaves its task's folder.")
        if each.size > MOST_FILE_BYTES:
            raise Refusal(
                Code.FILE_TOO_LARGE, f"{shown} is over the limit of {MOST_FILE_BYTES // 2**20} MiB for a file."
            )
        if total > MOST_TASK_BYTES or number > MOST_FILES:
            raise Refusal(
                Code.FILE_TOO_LARGE, f"With {shown}, the task is over its limit of 1 GiB or {MOST_FILES:,} files."
            )
        yield each


def checked(listed: Iterable[Listed], name: str) -> list[Listed]:
    """A task's folder, none of whose links leaves it."""
    every = list(within_limits(listed, name))
    links = {each.path: decode_path(each.read()) for each in every if each.mode == LINK}
    for path in links:
        if resolved(path, links) is None:
            raise Refusal(
                Code.UNSAFE_PATH,
                f"The link {name}/{path[:200]} leaves its task's folder.",
                "Put the file itself there.",
            )
    return every


def resolved(path: str, links: Mapping[str, str]) -> str | None:
    """Where it leads, link by link. None if that is out of the folder, or in a circle."""
    done: list[str] = []
    waiting, hops = path.split("/"), 0
    while waiting:
        if (part := waiting.pop(0)) == "..":
            if not done:
                return None
            done.pop()
        elif (target := links.get("/".join([*done, part]))) is not None:
            if target.startswith("/") or (hops := hops + 1) > 40:
                return None
            waiting = target.split("/") + waiting
        elif part not in ("", "."):
            done.append(part)
    return "/".join(done)


def read(listed: Iterable[Listed]) -> Files:
    return {each.path: File(each.read(), each.mode) for each in listed}


def without_links(files: Files) -> Files:
    """Each stands for the file or the files that it leads to."""
    links = {path: decode_path(file.content) for path, file in files.items() if file.mode == LINK}
    found = {path: file for path, file in files.items() if path not in links}
    for path, target in ((path, resolved(path, links)) for path in links):
        led_to = (each for each in files if each not in links and f"{each}/".startswith(f"{target}/"))
        found |= {path + each.removeprefix(target or ""): files[each] for each in led_to}
    return found


def under(files: Mapping[str, File], folder: str) -> Files:
    return {path.removeprefix(f"{folder}/"): file for path, file in files.items() if path.startswith(f"{folder}/")}


def packed(files: Mapping[str, File]) -> bytes:
    """The same files always give the same bytes."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, file in sorted(files.items()):
            member = tarfile.TarInfo(os.fsdecode(encode_path(path)))
            member.mode, member.mtime = 0o644 if file.mode == PLAIN else 0o755, 946684800
            if file.mode == LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.content)
            else:
                member.size = len(file.content)
            archive.addfile(member, io.BytesIO(file.content))
    return gzip.compress(content.getvalue(), 6, mtime=0)


def unpacked(content: bytes, name: str) -> Files:
    """Into memory. Its links are data, and are never followed."""

    def members(archive: tarfile.TarFile) -> Iterator[Listed]:
        for each in archive:
            path = decode_path(os.fsencode(each.name))
            if each.issym():
                yield Listed(path, LINK, 0, os.fsencode(each.linkname).__bytes__)
            elif each.isfile() and (file := archive.extractfile(each)):
                yield Listed(path, PROGRAM if each.mode & 0o100 else PLAIN, each.size, file.read)

    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r|gz") as archive:
            return read(within_limits(members(archive), name))
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Refusal(Code.BAD_TASK, f"{name} cannot be unpacked: {error}.") from error


def text(content: bytes, name: str, most: int = MOST_SETTINGS_BYTES) -> str:
    """As people save it."""
    if len(content) > most:
        raise Refusal(Code.FILE_TOO_LARGE, f"{name} is over the limit of {most // 2**20} MiB.")
    return decode_text(content, name).replace("\r\n", "\n")


def toml(content: bytes, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text(content, name))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal(Code.BAD_TOML, f"{name} is not TOML: {error}.") from error
