"""Makes git trees from other trees and patches. It all happens in an index, so the host acts on no patched file."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fullbench.host import caches, processes
from fullbench.host.git import DELETED, Change, Repository, encode_path
from fullbench.host.processes import ProcessFailed

_COMMIT_TEMPLATE = """tree {tree}
author Fullbench <fullbench@fullbench.invalid> 946684800 +0000
committer Fullbench <fullbench@fullbench.invalid> 946684800 +0000

Starting point
"""
_AGENT_GIT_CONFIG = """[core]
repositoryformatversion = 0
filemode = true
trustctime = false
[user]
name = Agent
email = agent@fullbench.invalid
"""


class PatchDoesNotApply(Exception):
    """git could not apply a patch. The message is git's own."""


class TreeStore(Repository):
    """A temporary repository that borrows other repositories' objects. Each thread has an index of its own."""

    def borrow(self, objects: Path) -> None:
        """Makes the objects in another repository's `objects` folder readable here."""
        alternates = self.objects / "info/alternates"
        with caches.locked(alternates):
            folders = {*(alternates.read_text().splitlines() if alternates.exists() else []), str(objects)}
            # The file is replaced whole, since git may be reading it for another thread.
            draft = alternates.with_suffix(".new")
            draft.write_text("".join(f"{folder}\n" for folder in folders if Path(folder).is_dir()))
            draft.replace(alternates)

    def with_changes(self, tree: str, changes: Iterable[Change]) -> str:
        """Returns the id of the tree with these changes made to it."""
        return self._load_index(tree, changes).text("write-tree")

    def with_patch(self, tree: str, patch: bytes, *options: str) -> str:
        """Returns the id of the tree with a patch applied by `git apply` and its options. Raises PatchDoesNotApply."""
        index = self._load_index(tree)
        try:
            index.run("apply", "--cached", "--whitespace=nowarn", *options, "-", stdin=patch)
            return index.text("write-tree")
        except ProcessFailed as error:
            if "No space left on device" in error.stderr:
                raise
            raise PatchDoesNotApply(error.stderr) from error

    def add_file(self, path: str, content: bytes) -> Change:
        """Stores a file's content, and returns the change that would put it at this path."""
        return Change(path=path, mode="100644", blob=self.text("hash-object", "-w", "--stdin", stdin=content))

    def check_out(self, tree: str, folder: Path, changes: Iterable[Change] = ()) -> None:
        """Writes the files of the tree, with these changes, into a folder."""
        self._load_index(tree, changes).run("checkout-index", "--all", "--force", work_tree=folder)

    def pack(self, trees: Iterable[str], without: Iterable[str] = ()) -> bytes:
        """Returns a git pack of the objects in `trees` that are not in the trees `without`."""
        wanted = "".join([*(f"{tree}\n" for tree in trees), *(f"^{tree}\n" for tree in without)])
        return self.run("pack-objects", "--revs", "--quiet", "--stdout", stdin=wanted.encode())

    def single_commit_repository(self, tree: str) -> Path:
        """Returns a cached git folder whose only commit holds this tree, and creates the folder first if needed."""
        return caches.get_or_build("trees", tree, lambda folder: self.write_single_commit(tree, folder))

    def write_single_commit(self, tree: str, folder: Path, add_objects: Callable[[Path], object] | None = None) -> None:
        """Makes a git folder that holds this tree as its only commit, and no other object.

        `add_objects`, if given, puts the tree's objects into the new `objects` folder in place of a copy.
        """
        repository = Repository.create(folder)
        if add_objects:
            add_objects(repository.objects)
        else:
            repository.add_pack(self.pack([tree]))
        text = _COMMIT_TEMPLATE.format(tree=tree).encode()
        commit = repository.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)
        repository.run("update-ref", "refs/heads/main", commit)
        repository.run("read-tree", tree)
        (folder / "config").write_text(_AGENT_GIT_CONFIG)
        processes.run(["chmod", "-R", "a+rX", folder])

    def _load_index(self, tree: str, changes: Iterable[Change] = ()) -> Repository:
        """Fills this thread's index with a tree and changes to it, and returns a repository that uses that index."""
        index = Repository(self.path, {"GIT_INDEX_FILE": str(self.path / f"index-{threading.get_ident()}")})
        index.run("read-tree", tree)
        # Deletions come first, since a file may take the place of a folder, or a folder of a file.
        ordered = sorted(changes, key=lambda change: change.mode != DELETED)
        if rows := b"".join(encode_path(f"{change.mode} {change.blob}\t{change.path}\0") for change in ordered):
            index.run("update-index", "-z", "--index-info", stdin=rows)
        return index


@contextmanager
def open_tree_store(objects: Iterable[Path]) -> Iterator[TreeStore]:
    """Opens a temporary tree store that can read the git objects in these folders."""
    with caches.scratch() as folder:
        yield TreeStore.create(folder, objects)
