"""Packs folders into tar streams for a container, and safely unpacks those that come out of one."""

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
    """A tar file that is being written, to be unpacked at a container's root."""

    def __init__(self, file: IO[bytes]) -> None:
        self._tar = tarfile.TarFile(fileobj=file, mode="w", format=tarfile.GNU_FORMAT)

    def add_tree(self, destination: str, folder: Path, owner: int = 0) -> None:
        def normalise(member: tarfile.TarInfo) -> tarfile.TarInfo:
            interrupts.check()
            member.uid = member.gid = owner
            member.uname = member.gname = ""
            member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
            return member

        # A hard link cannot lead from one mount to another.
        self._tar.inodes.clear()  # type: ignore[attr-defined]
        self._tar.add(folder.resolve(), destination.lstrip("/") or ".", filter=normalise)

    def add_folder(self, destination: str, owner: int) -> None:
        member = tarfile.TarInfo(destination.lstrip("/"))
        member.type = tarfile.DIRTYPE
        member.mode = 0o755
        member.uid = member.gid = owner
        self._tar.addfile(member)

    def add_files(self, destination: str, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            content = text.encode()
            member = tarfile.TarInfo(f"{destination.lstrip('/')}/{name}")
            member.size = len(content)
            self._tar.addfile(member, io.BytesIO(content))

    def close(self) -> None:
        self._tar.close()


def unpack(file: IO[bytes], folder: Path) -> None:
    """Unpacks into `folder` a tar file that untrusted code made. Raises TarError if a path leaves the folder.

    Symbolic links are created last, so that nothing is written through one. Devices and other special files are
    skipped.
    """
    links = []
    with tarfile.TarFile(fileobj=file) as tar:
        for member in tar:
            interrupts.check()
            path = _safe_path(folder, member.name)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                links.append((path, member.linkname))
            elif member.islnk():
                original = _safe_path(folder, member.linkname)
                if original.is_file():
                    with suppress(FileExistsError):
                        path.hardlink_to(original)
                else:
                    # A hard link to a symbolic link becomes a second symbolic link.
                    links += [(path, target) for other, target in links if other == original]
            elif member.isfile() and (content := tar.extractfile(member)):
                with path.open("wb") as target:
                    shutil.copyfileobj(content, target)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)
                os.utime(path, (member.mtime, member.mtime))
    for path, target_name in links:
        # On a file system that ignores case, another member may have taken this name.
        with suppress(FileExistsError):
            path.symlink_to(target_name)


def _safe_path(folder: Path, name: str) -> Path:
    if name.startswith("/") or ".." in name.split("/"):
        raise tarfile.TarError(f"{name!r} leaves its folder.")
    return folder / name
