"""The one door for running git on the host: anonymous, with no user's settings, hooks, filters or prompts."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from fullbench.host import processes, remote_hosts
from fullbench.util.values import Value

_INHERITED = ("PATH", "TMPDIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_FIXED = {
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
# Overrides a repository's .gitattributes, so that files are read and written byte for byte.
VERBATIM_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding !export-ignore !export-subst\n"
DELETED = "000000"
# A path's bytes that are not UTF-8 become private-use characters, which JSON and databases can hold.
_TO_TEXT = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_TO_BYTES = {text: byte for byte, text in _TO_TEXT.items()}


def decode_path(path: bytes) -> str:
    return path.decode(errors="surrogateescape").translate(_TO_TEXT)


def encode_path(path: str) -> bytes:
    return path.translate(_TO_BYTES).encode(errors="surrogateescape")


class Change(Value):
    """What a path holds: a mode and a blob, or nothing when the mode is DELETED."""

    path: str
    mode: str
    blob: str


@dataclass(frozen=True)
class Repository:
    path: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def create(cls, path: Path, borrow: Iterable[Path] = ()) -> Self:
        """An empty repository, which can read the objects in other object folders."""
        for folder in ("objects/info", "objects/pack", "refs", "info"):
            (path / folder).mkdir(parents=True)
        (path / "HEAD").write_text("ref: refs/heads/main\n")
        (path / "config").write_text("[gc]\nauto = 0\n[maintenance]\nauto = false\n")
        (path / "info/attributes").write_text(VERBATIM_ATTRIBUTES)
        if folders := "".join(f"{folder}\n" for folder in borrow):
            (path / "objects/info/alternates").write_text(folders)
        return cls(path)

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    def run(self, *args: str | Path, stdin: bytes = b"", work_tree: Path | None = None) -> bytes:
        place: list[str | Path] = ["--work-tree", work_tree] if work_tree else ["--bare"]
        argv: list[str | Path] = ["git", "--git-dir", self.path, *place, *args]
        return processes.run(argv, stdin=stdin, env={**environment(), **self.env}, cwd=work_tree or self.path)

    def text(self, *args: str | Path, stdin: bytes = b"") -> str:
        return self.run(*args, stdin=stdin).decode(errors="replace").strip()

    def add_pack(self, pack: bytes) -> None:
        self.run("index-pack", "--stdin", stdin=pack)

    def changes(self, old: str, new: str) -> list[Change]:
        fields = self.run("diff-tree", "-r", "-z", "--no-renames", old, new).split(b"\0")
        rows = zip((row.decode().split() for row in fields[0::2]), fields[1::2], strict=False)
        return [Change(path=decode_path(path), mode=row[1], blob=row[3]) for row, path in rows]

    def diff(self, old: str, new: str, *paths: str, context: int = 3) -> bytes:
        options = ("-p", "--binary", "--no-renames", f"-U{context}")
        return self.run(
            "diff-tree", "-r", *options, old, new, "--", *(os.fsdecode(encode_path(path)) for path in paths)
        )

    @contextmanager
    def files(self, tree: str) -> Iterator["Files"]:
        files = Files(self, tree)
        try:
            yield files
        finally:
            files.close()


class Files(Mapping[str, bytes]):
    """A tree's files by path, each read when it is asked for."""

    def __init__(self, repository: Repository, tree: str) -> None:
        from git import Git

        self._repository = repository
        self._tree = tree
        self._reader = Git(repository.path)
        self._reader.update_environment(
            GIT_DIR=str(repository.path), GIT_OBJECT_DIRECTORY=str(repository.objects), **_FIXED
        )

    @cached_property
    def entries(self) -> dict[str, Change]:
        entries = {}
        for row in filter(None, self._repository.run("ls-tree", "-r", "-z", self._tree).split(b"\0")):
            facts, path = decode_path(row).split("\t", 1)
            mode, kind, blob = facts.split()
            if kind == "blob":
                entries[path] = Change(path=path, mode=mode, blob=blob)
        return entries

    def __getitem__(self, path: str) -> bytes:
        return self._reader.get_object_data(self.entries[path].blob)[3]

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def close(self) -> None:
        self._reader.clear_cache()


def environment() -> dict[str, str]:
    return (
        {name: os.environ[name] for name in _INHERITED if name in os.environ} | remote_hosts.proxy_variables() | _FIXED
    )
