"""Carries the work tree's bytecode from one test run of a validation to the next, in one file.

It runs inside the sandbox, under the project's Python (3.8 or later), and is never imported on the host. Compiling the
tests, with pytest's rewriting of their assertions, can take a third of a run. Bytecode is put back only beside a source
file that has the same path and content as the one that it was compiled from.
"""

from __future__ import annotations

import hashlib
import marshal
import struct
from contextlib import suppress
from pathlib import Path
from typing import Dict, Tuple  # noqa: UP035

# The bytecode, by its path and the digest of its source.
Entries = Dict[Tuple[str, str], bytes]  # noqa: UP006
# Bytecode is used only if this part of its header has the time and the size of its source file.
SOURCE_STAMP = slice(8, 16)


def restore(cache: Path) -> Entries:
    """Writes the cached bytecode of each unchanged source file under the current folder, and returns all entries."""
    entries: Entries = marshal.loads(cache.read_bytes()) if cache.exists() else {}
    for (name, digest), bytecode in entries.items():
        path = Path(name)
        with suppress(OSError):
            source = source_of(path)
            if digest_of(source) == digest:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(bytecode[: SOURCE_STAMP.start] + stamp_of(source) + bytecode[SOURCE_STAMP.stop :])
    return entries


def save(cache: Path, entries: Entries) -> None:
    """Adds the up-to-date bytecode under the current folder to the entries, and writes them to the cache file."""
    for path in Path().glob("**/__pycache__/*.pyc"):
        with suppress(OSError):
            source = source_of(path)
            bytecode = path.read_bytes()
            if bytecode[SOURCE_STAMP] == stamp_of(source):
                entries[str(path), digest_of(source)] = bytecode
    cache.write_bytes(marshal.dumps(entries))


def source_of(bytecode: Path) -> Path:
    """Returns the source file of a path such as `__pycache__/NAME.cpython-312.pyc`."""
    return bytecode.parent.parent / f"{bytecode.name.partition('.')[0]}.py"


def digest_of(source: Path) -> str:
    return hashlib.sha256(source.read_bytes()).hexdigest()


def stamp_of(source: Path) -> bytes:
    status = source.stat()
    return struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)
