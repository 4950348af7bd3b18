"""Making git trees out of other trees. It all happens in an index, so no file of a patch is ever acted on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fullbench.host import caches, processes
from fullbench.host.git import DELETED, Change, Repository, encode_path
from fullbench.host.processes import ProcessFailed

_NO_BLOB = "0" * 40
_ONE_COMMIT = """tree {tree}
author Fullbench <fullbench@fullbench.invalid> 946684800 +0000
committer Fullbench <fullbench@fullbench.invalid> 946684800 +0000

Starting point
"""
_CONFIG = """[core]
repositoryformatversion = 0
filemode = true
trustctime = false
[user]
name = Agent
email = agent@fullbench.invalid
"""


class PatchDoesNotApply(Exception):
    pass


class TreeStore(Repository):
    """A throw-away repository that borrows its objects. It has one index, so it is for one thread."""

    def borrow(self, objects: Path) -> None:
        alternates = self.objects / "info/alternates"
        folders = alternates.read_text().splitlines() if alternates.exists() else []
        alternates.write_text("".join(f"{each}\n" for each in {*folders, str(objects)} if Path(each).is_dir()))

    def with_changes(self, tree: str, changes: Iterable[Change]) -> str:
        self._load(tree, changes)
        return self.text("write-tree")

    def with_patch(self, tree: str, patch: bytes, *options: str) -> str:
        self._load(tree)
        try:
            self.run("apply", "--cached", "--whitespace=nowarn", *options, "-", stdin=patch)
            return self.text("write-tree")
        except ProcessFailed as error:
            if "No space left on device" in error.stderr:
                raise
            raise PatchDoesNotApply(error.stderr) from error

    def add_file(self, path: str, content: bytes) -> Change:
        return Change(path=path, mode="100644", blob=self.text("hash-object", "-w", "--stdin", stdin=content))

    def check_out(self, tree: str, folder: Path, changes: Iterable[Change] = ()) -> None:
        self._load(tree, changes)
        self.run("checkout-index", "--all", "--force", work_tree=folder)

    def pack(self, trees: Iterable[str], without: Iterable[str] = ()) -> bytes:
        """The objects of those trees, less those of others."""
        wanted = "".join([*(f"{tree}\n" for tree in trees), *(f"^{tree}\n" for tree in without)])
        return self.run("pack-objects", "--revs", "--quiet", "--stdout", stdin=wanted.encode())

    def one_commit(self, tree: str) -> Path:
        return caches.get_or_build("trees", tree, lambda folder: self.write_one_commit(tree, folder))

    def write_one_commit(self, tree: str, folder: Path, add_objects: Callable[[Path], object] | None = None) -> None:
        """Makes a git folder that holds this tree as its only commit, and no other object."""
        repository = Repository.create(folder)
        if add_objects:
            add_objects(repository.objects)
        else:
            repository.add_pack(self.pack([tree]))
        text = _ONE_COMMIT.format(tree=tree).encode()
        commit = repository.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)
        repository.run("update-ref", "refs/heads/main", commit)
        repository.run("read-tree", tree)
        (folder / "config").write_text(_CONFIG)
        processes.run(["chmod", "-R", "a+rX", folder])

    def _load(self, tree: str, changes: Iterable[Change] = ()) -> None:
        self.run("read-tree", tree)
        ordered = sorted(changes, key=lambda change: change.mode != DELETED)
        if rows := b"".join(encode_path(f"{each.mode} {each.blob}\t{each.path}\0") for each in ordered):
            self.run("update-index", "-z", "--index-info", stdin=rows)


def removal(path: str) -> Change:
    return Change(path=path, mode=DELETED, blob=_NO_BLOB)


@contextmanager
def open_tree_store(objects: Iterable[Path]) -> Iterator[TreeStore]:
    with caches.scratch() as folder:
        yield TreeStore.create(folder, objects)
