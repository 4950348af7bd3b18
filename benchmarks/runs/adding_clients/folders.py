"""Packs the folder that a manifest's `path` names. The same files always give the same bytes."""

import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from fullbench.error_codes import Code
from fullbench.errors import Refusal

MAX_BYTES = 256 * 2**20
MAX_FILES = 20_000
# A .env file holds keys, which must never enter a sandbox.
_LEFT_OUT = (".git", ".env", ".venv", "__pycache__", ".DS_Store")


def pack_folder(folder: Path) -> bytes:
    """Returns a tar archive of a folder. Refuses one that is missing, too large, or a benchmark's own checkout."""
    if not folder.is_dir():
        raise Refusal(Code.UNREADABLE_FILE, f"There is no folder {folder}.", "`path` starts at the manifest's folder.")
    if (folder / ".fullbench").is_dir():
        message = f"{folder} is the checkout that is being measured, so it holds the fix of every task."
        raise Refusal(Code.BAD_VALUE, message, "Give the agent a folder of its own.")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for count, path in enumerate(_walk(folder), 1):
            member = tarfile.TarInfo(path.relative_to(folder).as_posix())
            member.size = 0 if path.is_symlink() else path.stat().st_size
            if count > MAX_FILES or packed.tell() + member.size > MAX_BYTES:
                limits = f"{MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB"
                raise Refusal(
                    Code.FILE_TOO_LARGE, f"{folder} has over {limits}.", "Install packages with `pypi` or `npm`."
                )
            if path.is_symlink():
                member.type = tarfile.SYMTYPE
                member.linkname = os.readlink(path)
                archive.addfile(member)
            else:
                content = path.read_bytes()
                member.mode = 0o755 if path.stat().st_mode & 0o100 or content.startswith(b"#!") else 0o644
                archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name in _LEFT_OUT or path.name.startswith(".env."):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from _walk(path)
