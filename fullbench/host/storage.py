"""Durable files, named by their SHA-256: task objects, patches, transcripts and snapshots."""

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
# A bucket answers slowly, but many requests at once.
_READERS = 8


class Lost(Fault):
    """The store answers, and has no whole file of that name."""


class AtomicFileStorage(FileSystemStorage):
    """A file appears whole or not at all, whenever its writer is killed."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File[Any]) -> str:
        write_atomically(Path(self.path(name)), content.read())
        return name


def write_atomically(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Writes a file that only its owner can read. Without `replace`, the first writer wins."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            (os.replace if replace else os.link)(draft.name, path)
        except FileExistsError:
            pass
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _name(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}"


def put(content: bytes) -> str:
    """Stores the content and returns its digest. It takes the place of a damaged copy."""
    digest = hashlib.sha256(content).hexdigest()
    if _damage_of(digest):
        retry_during_outage(lambda: default_storage.save(_name(digest), ContentFile(content)))
    return digest


def find_damage(wanted: Iterable[str]) -> dict[str, str]:
    """Reads these files, and returns what is wrong with each that is missing or damaged, by its digest."""
    ordered = sorted(wanted)
    with ThreadPoolExecutor(_READERS) as pool:
        problems = list(pool.map(_damage_of, ordered))
    return {digest: problem for digest, problem in zip(ordered, problems, strict=True) if problem}


def _damage_of(digest: str) -> str:
    try:
        get(digest)
    except Lost as lost:
        return str(lost)
    return ""


def digests() -> Iterator[str]:
    with suppress(FileNotFoundError):
        for folder in sorted(default_storage.listdir("blobs")[0]):
            yield from sorted(name for name in default_storage.listdir(f"blobs/{folder}")[1] if len(name) == 64)


def require_reachable() -> None:
    """Raises Fault. Unlike a question about one file, a listing fails if the bucket is missing."""
    with suppress(FileNotFoundError):
        default_storage.listdir("nothing")


def is_empty() -> bool:
    with suppress(FileNotFoundError):
        return not default_storage.listdir("blobs")[0]
    return True


def delete(digest: str) -> None:
    default_storage.delete(_name(digest))


def get(digest: str) -> bytes:
    try:
        with retry_during_outage(lambda: default_storage.open(_name(digest))) as file:
            content: bytes = file.read()
    except FileNotFoundError as error:
        raise Lost(f"The stored file {_name(digest)} is missing.") from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise Lost(f"The stored file {_name(digest)} is damaged.")
    return content
