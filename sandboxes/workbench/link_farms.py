"""Huge trees, kept as hard links into one store, so that each costs only its folders and the files that are new.

Every file has the same date. A build from them, dated alike, is then up to date wherever it is laid over them.
"""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from fullbench.host import caches, processes
from fullbench.host.git import Repository, encode_path
from fullbench.util import interrupts
from sandboxes.backends import ownership
from sandboxes.builds.errors import BuildFailed
from sandboxes.workbench.git_trees import TreeStore

_DATE = (946684800, 946684800)
_LINK, _PROGRAM = "120000", "100755"


def checkout(trees: TreeStore, tree: str) -> Path:
    """The tree's files, for the sandbox's user."""
    return caches.get_or_build("checkouts", f"{tree}-{ownership.uid()}", lambda entry: _check_out(trees, tree, entry))


def link_objects(trees: TreeStore, tree: str, objects: Path) -> None:
    """Puts the git objects of this tree, and no others, into that folder."""
    store = Repository(caches.get_or_build("stores", "objects", Repository.create))
    names = trees.text("rev-list", "--objects", "--no-object-names", tree).split()
    loose = [f"{name[:2]}/{name[2:]}" for name in names]
    with caches.locked(store.path):
        if new := [name for name, file in zip(names, loose, strict=True) if not (store.objects / file).exists()]:
            pack = trees.run("pack-objects", "--window=0", "--quiet", "--stdout", stdin="\n".join([*new, ""]).encode())
            store.run("unpack-objects", "-q", stdin=pack)
    for prefix in {name[:2] for name in names}:
        (objects / prefix).mkdir(exist_ok=True)
    for file in loose:
        _link(f"{store.objects}/{file}", f"{objects}/{file}")


def settle(build: Path, is_shared: Callable[[str], bool]) -> None:
    """Dates all that a sandbox has built, and has its chosen files share their space with other builds' equals."""
    processes.run(["chmod", "-R", "u+rwX", build])
    store = _store()
    for parent, folders, names in os.walk(build):
        interrupts.check()
        for name in (*folders, *names):
            os.utime(path := Path(parent, name), _DATE, follow_symlinks=False)
            if is_shared(name) and stat.S_ISREG(mode := path.lstat().st_mode):
                twin = store / f"{hashlib.sha256(path.read_bytes()).hexdigest()}-{stat.S_IMODE(mode):o}"
                try:
                    os.link(path, twin)
                except FileExistsError:
                    path.unlink()
                    _link(twin, path)


def _check_out(trees: TreeStore, tree: str, into: Path) -> None:
    try:
        # git refuses paths that would lead out of the folder, or into a .git.
        trees.run("read-tree", tree)
    except processes.ProcessFailed as error:
        raise BuildFailed(f"The tree cannot be checked out: {error.stderr}") from error
    store, top = _store(), os.fsencode(into)
    with trees.files(tree) as files, caches.locked(store):
        for folder in {encode_path(path).rpartition(b"/")[0] for path in files}:
            os.makedirs(os.path.join(top, folder), exist_ok=True)
        # Every folder is there before any symbolic link, so nothing is written through one.
        for path, entry in files.entries.items():
            target, kept = os.path.join(top, encode_path(path)), f"{store}/{entry.blob}-{entry.mode}"
            if entry.mode == _LINK:
                os.symlink(files[path], target)
                os.utime(target, _DATE, follow_symlinks=False)
                continue
            if not os.path.exists(kept):
                interrupts.check()
                (draft := store / "draft").write_bytes(files[path])
                draft.chmod(0o755 if entry.mode == _PROGRAM else 0o644)
                os.utime(draft, _DATE)
                draft.rename(kept)
            _link(kept, target)
    ownership.hand_over(into)


def _store() -> Path:
    return caches.get_or_build("stores", f"files-{ownership.uid()}", lambda folder: None)


def _link(kept: str | Path, target: str | bytes | Path) -> None:
    try:
        os.link(kept, target)
    except OSError as error:
        if error.errno != errno.EMLINK:
            raise
        shutil.copy2(kept, os.fsdecode(target))
