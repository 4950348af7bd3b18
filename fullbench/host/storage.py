"""The file store: durable files that are named by their SHA-256, such as task objects, patches and snapshots.

The store is a folder in the data folder, or an S3 bucket if FULLBENCH_S3_URL is set.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files.base import ContentFile, File
from django.core.files.storage import FileSystemStorage, default_storage

from fullbench.errors import Fault, NextStep
from fullbench.host.outages import retry_during_outage

HOW_TO_REPAIR = NextStep("Put what is damaged back from a backup.", "fullbench restore FILE --repair")
# A bucket answers each request slowly, but takes many at once.
_READER_THREADS = 8


class FileLost(Fault):
    """A fault because a stored file is missing or damaged, although the store answers."""


class AtomicFileStorage(FileSystemStorage):
    """A Django storage in which a file appears whole or not at all, even if its writer is killed."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File[Any]) -> str:
        write_atomically(Path(self.path(name)), content.read())
        return name


def write_atomically(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Writes a file that only its owner can read, in such a way that a partly written file is never seen.

    If `replace` is false and the file already exists, the existing file is kept.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            if replace:
                os.replace(draft.name, path)
            else:
                os.link(draft.name, path)
        except FileExistsError:
            pass
        finally:
            Path(draft.name).unlink(missing_ok=True)


def put(content: bytes) -> str:
    """Saves `content` in the file store, and returns its digest. If the store has a damaged copy, that is replaced."""
    digest = hashlib.sha256(content).hexdigest()
    if _describe_damage(digest):
        retry_during_outage(lambda: default_storage.save(_name_in_store(digest), ContentFile(content)))
    return digest


def get(digest: str) -> bytes:
    """Returns a stored file's content, checked against its digest. Raises `FileLost` if it is missing or damaged."""
    name = _name_in_store(digest)
    try:
        with retry_during_outage(lambda: default_storage.open(name)) as file:
            content: bytes = file.read()
    except FileNotFoundError as error:
        raise FileLost(f"The stored file {name} is missing.") from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise FileLost(f"The stored file {name} is damaged.")
    return content


def delete(digest: str) -> None:
    """Deletes a stored file. The caller must know that no row refers to it."""
    default_storage.delete(_name_in_store(digest))


def digests() -> Iterator[str]:
    """Yields the digest of every file in the store, in order."""
    with suppress(FileNotFoundError):
        folders, _ = default_storage.listdir("blobs")
        for folder in sorted(folders):
            _, names = default_storage.listdir(f"blobs/{folder}")
            yield from sorted(name for name in names if len(name) == 64)


def find_damage(to_check: Iterable[str]) -> dict[str, str]:
    """Reads the stored files with these digests, and returns {digest: problem} for the missing and damaged files."""
    ordered = sorted(to_check)
    with ThreadPoolExecutor(_READER_THREADS) as pool:
        problems = list(pool.map(_describe_damage, ordered))
    return {digest: problem for digest, problem in zip(ordered, problems, strict=True) if problem}


def require_reachable() -> None:
    """Raises `Fault` if the store does not answer, or its bucket is missing."""
    # A listing fails if the bucket is missing, whereas a question about one file would only say that it is not there.
    with suppress(FileNotFoundError):
        default_storage.listdir("nothing")


def is_empty() -> bool:
    """Returns whether the file store has never held a file. On disk, deleted files leave folders that still count."""
    with suppress(FileNotFoundError):
        folders, _ = default_storage.listdir("blobs")
        return not folders
    return True


def _name_in_store(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}"


def _describe_damage(digest: str) -> str:
    try:
        get(digest)
    except FileLost as error:
        return str(error)
    return ""
