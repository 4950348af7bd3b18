"""Keeps huge trees as hard links into one store, so that each costs only its folders and the files that are new.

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

_FIXED_TIMES = (946684800, 946684800)
_SYMLINK_MODE = "120000"
_EXECUTABLE_MODE = "100755"


def cached_checkout(trees: TreeStore, tree: str) -> Path:
    """Returns a cached folder that holds a tree's files and belongs to the sandbox's user. Raises BuildFailed."""
    key = f"{tree}-{ownership.sandbox_uid()}"
    return caches.get_or_build("checkouts", key, lambda entry: _check_out(trees, tree, entry))


def link_objects(trees: TreeStore, tree: str, objects: Path) -> None:
    """Hard-links the git objects of a tree, and no others, into a repository's `objects` folder.

    The links lead to a shared store in this machine's cache, to which any missing objects are added first.
    """
    store = Repository(caches.get_or_build("stores", "objects", Repository.create))
    ids = trees.text("rev-list", "--objects", "--no-object-names", tree).split()
    loose_paths = {object_id: f"{object_id[:2]}/{object_id[2:]}" for object_id in ids}
    with caches.locked(store.path):
        missing = [object_id for object_id, path in loose_paths.items() if not (store.objects / path).exists()]
        if missing:
            wanted = "\n".join([*missing, ""]).encode()
            pack = trees.run("pack-objects", "--window=0", "--quiet", "--stdout", stdin=wanted)
            store.run("unpack-objects", "-q", stdin=pack)
    for prefix in {object_id[:2] for object_id in ids}:
        (objects / prefix).mkdir(exist_ok=True)
    for path in loose_paths.values():
        _link_or_copy(f"{store.objects}/{path}", f"{objects}/{path}")


def store_build(build: Path, is_shared: Callable[[str], bool]) -> None:
    """Gives every file in a build folder the same fixed date, and saves space by sharing files between builds.

    Each file whose name `is_shared` accepts is hard-linked with the identical file in this machine's cache.
    """
    processes.run(["chmod", "-R", "u+rwX", build])
    store = _file_store()
    for parent, folders, names in os.walk(build):
        interrupts.check()
        for name in (*folders, *names):
            path = Path(parent, name)
            os.utime(path, _FIXED_TIMES, follow_symlinks=False)
            if is_shared(name):
                _deduplicate(path, store)


def _deduplicate(path: Path, store: Path) -> None:
    mode = path.lstat().st_mode
    if not stat.S_ISREG(mode):
        return
    stored = store / f"{hashlib.sha256(path.read_bytes()).hexdigest()}-{stat.S_IMODE(mode):o}"
    try:
        os.link(path, stored)
    except FileExistsError:
        path.unlink()
        _link_or_copy(stored, path)


def _check_out(trees: TreeStore, tree: str, destination: Path) -> None:
    try:
        # git refuses paths that would lead out of the folder, or into a .git.
        trees.run("read-tree", tree)
    except processes.ProcessFailed as error:
        raise BuildFailed(f"The tree cannot be checked out: {error.stderr}") from error
    store = _file_store()
    root = os.fsencode(destination)
    with trees.files(tree) as files, caches.locked(store):
        for folder in {encode_path(path).rpartition(b"/")[0] for path in files}:
            os.makedirs(os.path.join(root, folder), exist_ok=True)
        # Every folder is there before any symbolic link, so nothing is written through one.
        for path, entry in files.entries.items():
            target = os.path.join(root, encode_path(path))
            stored = f"{store}/{entry.blob}-{entry.mode}"
            if entry.mode == _SYMLINK_MODE:
                os.symlink(files[path], target)
                os.utime(target, _FIXED_TIMES, follow_symlinks=False)
                continue
            if not os.path.exists(stored):
                interrupts.check()
                draft = store / "draft"
                draft.write_bytes(files[path])
                draft.chmod(0o755 if entry.mode == _EXECUTABLE_MODE else 0o644)
                os.utime(draft, _FIXED_TIMES)
                draft.rename(stored)
            _link_or_copy(stored, target)
    ownership.give_to_sandbox_user(destination)


def _file_store() -> Path:
    return caches.get_or_build("stores", f"files-{ownership.sandbox_uid()}", lambda folder: None)


def _link_or_copy(stored: str | Path, target: str | bytes | Path) -> None:
    """Makes a hard link to a stored file, or a copy once the file has as many links as its file system allows."""
    try:
        os.link(stored, target)
    except OSError as error:
        if error.errno != errno.EMLINK:
            raise
        shutil.copy2(stored, os.fsdecode(target))
