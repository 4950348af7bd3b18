"""Folders as tar streams, on their way into a container and out of it."""

import io
import os
import shutil
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from fullbench.util import interrupts


class Archive:
    """What is to be unpacked at a container's root."""

    def __init__(self, file: IO[bytes]) -> None:
        self._tar = tarfile.TarFile(fileobj=file, mode="w", format=tarfile.GNU_FORMAT)

    def add_tree(self, place: str, folder: Path, owner: int = 0) -> None:
        def owned(member: tarfile.TarInfo) -> tarfile.TarInfo:
            interrupts.check()
            member.uid, member.gid, member.uname, member.gname = owner, owner, "", ""
            member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
            return member

        # A hard link cannot lead from one mount to another.
        self._tar.inodes.clear()  # type: ignore[attr-defined]
        self._tar.add(folder.resolve(), place.lstrip("/") or ".", filter=owned)

    def add_folder(self, place: str, owner: int) -> None:
        member = tarfile.TarInfo(place.lstrip("/"))
        member.type, member.mode, member.uid, member.gid = tarfile.DIRTYPE, 0o755, owner, owner
        self._tar.addfile(member)

    def add_files(self, place: str, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            member, content = tarfile.TarInfo(f"{place.lstrip('/')}/{name}"), text.encode()
            member.size = len(content)
            self._tar.addfile(member, io.BytesIO(content))

    def close(self) -> None:
        self._tar.close()


def unpack(file: IO[bytes], folder: Path) -> None:
    """For a tree that untrusted code made. Symbolic links are made last, so that nothing is written through one."""
    links = []
    with tarfile.TarFile(fileobj=file) as tar:
        for member in tar:
            interrupts.check()
            path = _inside(folder, member.name)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                links.append((path, member.linkname))
            elif member.islnk():
                if (twin := _inside(folder, member.linkname)).is_file():
                    with suppress(FileExistsError):
                        path.hardlink_to(twin)
                else:
                    links += [(path, target) for other, target in links if other == twin]
            elif member.isfile() and (content := tar.extractfile(member)):
                with path.open("wb") as target:
                    shutil.copyfileobj(content, target)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)
                os.utime(path, (member.mtime, member.mtime))
    for path, target_name in links:
        # Where names differ only in case, some file systems have the one already.
        with suppress(FileExistsError):
            path.symlink_to(target_name)


def _inside(folder: Path, name: str) -> Path:
    if name.startswith("/") or ".." in name.split("/"):
        raise tarfile.TarError(f"{name!r} leaves its folder.")
    return folder / name
