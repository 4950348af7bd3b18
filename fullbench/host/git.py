"""Runs git on the host, anonymously and with no user's settings, hooks, filters or prompts."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from fullbench.host import processes, remote_hosts
from fullbench.util.values import Value

# Overrides a repository's .gitattributes, so that files are read and written byte for byte.
VERBATIM_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding !export-ignore !export-subst\n"
# The mode that git gives to a deleted file.
DELETED = "000000"
_SUBMODULE = "160000"
# So many of the longest paths still fit on a command line.
_PATHS_PER_COMMAND = 200

_INHERITED_VARIABLES = ("PATH", "TMPDIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_FIXED_VARIABLES = {
    "HOME": "/nonexistent",
    "LC_ALL": "C",
    "TZ": "UTC",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "file:http:https",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
}
_SURROGATE_TO_PRIVATE_USE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_PRIVATE_USE_TO_SURROGATE = {private: surrogate for surrogate, private in _SURROGATE_TO_PRIVATE_USE.items()}


def environment() -> dict[str, str]:
    """Returns the only environment variables that git is run with."""
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    return inherited | remote_hosts.proxy_variables() | _FIXED_VARIABLES


def decode_path(path: bytes) -> str:
    """Decodes a path from git. Bytes that are not UTF-8 become private-use characters, which JSON can hold."""
    return path.decode(errors="surrogateescape").translate(_SURROGATE_TO_PRIVATE_USE)


def encode_path(path: str) -> bytes:
    """Returns the exact bytes of a path that `decode_path` decoded."""
    return path.translate(_PRIVATE_USE_TO_SURROGATE).encode(errors="surrogateescape")


class Change(Value):
    """The content of one path in a git tree: a mode and a blob, or nothing if the mode is DELETED."""

    path: str
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """True if the path has content, as a file or a symbolic link has, and a deleted file or a submodule has not."""
        return self.mode not in (DELETED, _SUBMODULE)


@dataclass(frozen=True)
class Repository:
    """A bare git repository on the host."""

    path: Path
    # Variables to run git with, beside those of `environment()`.
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def create(cls, path: Path, borrow: Iterable[Path] = ()) -> Self:
        """Creates an empty bare git repository at `path`, and returns it.

        `borrow` lists the object folders of other repositories, whose objects the new repository can then read.
        """
        for folder in ("objects/info", "objects/pack", "refs", "info"):
            (path / folder).mkdir(parents=True)
        (path / "HEAD").write_text("ref: refs/heads/main\n")
        (path / "config").write_text("[gc]\nauto = 0\n[maintenance]\nauto = false\n")
        (path / "info/attributes").write_text(VERBATIM_ATTRIBUTES)
        if alternates := "".join(f"{folder}\n" for folder in borrow):
            (path / "objects/info/alternates").write_text(alternates)
        return cls(path)

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    def run(self, *args: str | Path, stdin: bytes = b"", work_tree: Path | None = None) -> bytes:
        """Runs a git command and returns its output. Raises `ProcessFailed` if it fails."""
        tree_options: list[str | Path] = ["--work-tree", work_tree] if work_tree else ["--bare"]
        argv: list[str | Path] = ["git", "--git-dir", self.path, *tree_options, *args]
        return processes.run(argv, stdin=stdin, env={**environment(), **self.env}, cwd=work_tree or self.path)

    def text(self, *args: str | Path, stdin: bytes = b"") -> str:
        """Runs a git command and returns its output as stripped text."""
        return self.run(*args, stdin=stdin).decode(errors="replace").strip()

    def add_pack(self, pack: bytes) -> None:
        """Adds the objects of a pack file to the repository."""
        self.run("index-pack", "--stdin", stdin=pack)

    def read_config(self, commit: str, path: str) -> dict[str, str]:
        """Returns the settings in a commit's file of git's config format, or none if it is missing or malformed."""
        try:
            listing = self.run("config", "--no-includes", "--null", "--list", "--blob", f"{commit}:{path}")
        except processes.ProcessFailed:
            return {}
        rows = (decode_path(row).partition("\n") for row in listing.split(b"\0")[:-1])
        return {key: value for key, _, value in rows}

    def changes(self, old: str, new: str) -> list[Change]:
        """Returns the new mode and blob id of every path that differs between two git trees or commits.

        A deleted path has the mode DELETED, and a rename counts as a deletion and an addition.
        """
        fields = self.run("diff-tree", "-r", "-z", "--no-renames", old, new).split(b"\0")
        changes = []
        for header, path in zip(fields[0::2], fields[1::2], strict=False):
            _old_mode, mode, _old_blob, blob, _status = header.decode().split()
            changes.append(Change(path=decode_path(path), mode=mode, blob=blob))
        return changes

    def diff(self, old: str, new: str, *paths: str, context: int = 3) -> bytes:
        """Returns the patch between two trees or commits, binary files included, limited to `paths` if any is given."""
        options = ("-r", "-p", "--binary", "--no-renames", f"-U{context}")
        pathspecs = [os.fsdecode(encode_path(path)) for path in paths]
        return self.run("diff-tree", *options, old, new, "--", *pathspecs)

    @contextmanager
    def files(self, tree: str, only: Sequence[str] | None = None) -> Iterator["Files"]:
        """Yields the files of a tree or a commit, or `only` those at some paths, as a mapping from path to content."""
        files = Files(self, tree, only)
        try:
            yield files
        finally:
            files.close()


class Files(Mapping[str, bytes]):
    """The files of a git tree by path. Each is read when it is asked for, through one long-running git process."""

    def __init__(self, repository: Repository, tree: str, only: Sequence[str] | None = None) -> None:
        # GitPython is slow to load, and most commands never need it.
        from git import Git

        self._repository = repository
        self._tree = tree
        self._only = only
        self._reader = Git(repository.path)
        self._reader.update_environment(
            GIT_DIR=str(repository.path), GIT_OBJECT_DIRECTORY=str(repository.objects), **_FIXED_VARIABLES
        )

    @cached_property
    def entries(self) -> dict[str, Change]:
        """The mode and blob of each file, by path. Submodules are left out."""
        entries = {}
        for row in filter(None, self._listing().split(b"\0")):
            header, path = decode_path(row).split("\t", 1)
            mode, kind, blob = header.split()
            if kind == "blob":
                entries[path] = Change(path=path, mode=mode, blob=blob)
        return entries

    def _listing(self) -> bytes:
        command = ("ls-tree", "-r", "-z", self._tree)
        if self._only is None:
            return self._repository.run(*command)
        paths = [os.fsdecode(encode_path(path)) for path in self._only]
        batches = (paths[start : start + _PATHS_PER_COMMAND] for start in range(0, len(paths), _PATHS_PER_COMMAND))
        return b"".join(self._repository.run(*command, "--", *batch) for batch in batches)

    def __getitem__(self, path: str) -> bytes:
        return self.blob(self.entries[path].blob)

    def blob(self, blob_id: str) -> bytes:
        """Returns the content of any blob in the repository. An id of zeros, git's for a missing file, gives b""."""
        return self._reader.get_object_data(blob_id)[3] if blob_id.strip("0") else b""

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def close(self) -> None:
        """Ends the git process that reads the files."""
        self._reader.clear_cache()
