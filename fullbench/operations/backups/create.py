"""One zip file with the database, the stored files and the data folder's own. Its keys go into a file apart."""

import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.jobs.foreground import Progress
from fullbench.operations.backups import keys_file, tables
from fullbench.operations.doctor import integrity

FORMAT = 2
MANIFEST = "fullbench-backup.json"
_DRAFT = ".fullbench-backup-draft-"
_OWN = ("published", "imports", "samples", "runs", "known-sites", "origin")
_SECRETS = ("FULLBENCH_SECRET_KEY", "FULLBENCH_SIGNING_KEY", "FULLBENCH_ENCRYPTION_KEYS")


class Manifest(BaseModel):
    format: int = FORMAT
    version: str
    taken_at: datetime
    data_dir: str
    schema_nodes: list[tables.Node]
    rows: int
    files: int
    # The secrets that came from the environment, and so are not in it.
    variables: list[str]
    # Files that rows name, and that the store lacked or had damaged.
    lost: list[str]
    # The SHA-256 of each file from `secrets/`, by its name. The files themselves are in the keys file.
    keys: dict[str, str] = {}
    # The keys that the site had lost or damaged.
    lost_keys: list[str] = []

    def summary(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"schema_nodes", "keys"})


@dataclass(frozen=True)
class Backup:
    path: Path
    # None if the data folder holds no key.
    keys_path: Path | None
    manifest: Manifest


def back_up(path: Path, progress: Progress, keys_path: Path | None = None) -> Backup:
    """Work may go on. One that lacks a file or a key gets another name, so that it never replaces a whole one."""
    if path.is_dir() or (path.exists() and not _may_replace(path)):
        raise Refusal(Code.ALREADY_EXISTS, f"{path} exists, and is not a backup.", "Name another file.")
    if keys_path == path:
        raise Refusal(Code.USAGE, "--keys must name a file other than the backup.")
    keys_file.require_replaceable(keys_path or keys_file.beside(path))
    with _draft(path) as draft:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            manifest, keys = _write(archive, progress)
        draft.flush()
        os.fsync(draft.fileno())
        if manifest.lost or manifest.lost_keys:
            path = _marked_incomplete(path)
            keys_path = keys_path and _marked_incomplete(keys_path)
        os.replace(draft.name, path)
    if not keys:
        return Backup(path, None, manifest)
    keys_path = keys_path or keys_file.beside(path)
    keys_file.write(keys_path, keys)
    return Backup(path, keys_path, manifest)


def _marked_incomplete(path: Path) -> Path:
    return path.with_suffix(f".incomplete{path.suffix}")


def _write(archive: zipfile.ZipFile, progress: Progress) -> tuple[Manifest, dict[str, bytes]]:
    """A file is stored before any row names it, so the files are listed after the rows are read."""
    nodes, taken_at, rows, kept = tables.schema(), timezone.now(), 0, set()
    models = tables.models_at(nodes)
    with tables.one_moment():
        for table, model in models.items():
            with archive.open(f"tables/{table}.jsonl", "w", force_zip64=True) as member:
                rows += sum(1 for _ in map(member.write, tables.lines_of(model))) - 1
        named = {digest for of_an_app in hooks.stored_files for digest in of_an_app()}
    keys = keys_file.in_data_folder()
    lost_keys = [finding.name for finding in integrity.examine_keys()]
    for own in _own_files():
        archive.write(own, f"data/{own.relative_to(settings.DATA_DIR)}")
    for at, digest in enumerate(digests := list(storage.digests())):
        progress(at, len(digests))
        with suppress(storage.Lost):
            archive.writestr(f"files/{digest}", storage.get(digest))
            kept.add(digest)
    manifest = Manifest(
        version=metadata.version("fullbench"),
        taken_at=taken_at,
        data_dir=str(settings.DATA_DIR),
        schema_nodes=nodes,
        rows=rows,
        files=len(kept),
        variables=given_variables(),
        lost=sorted(named - kept),
        keys=keys_file.digests(keys),
        lost_keys=lost_keys,
    )
    archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest, keys


def _own_files() -> Iterator[Path]:
    """With the folders, since git needs its empty ones."""
    for top in (Path(settings.DATA_DIR, name) for name in _OWN):
        yield from (each for each in (top, *top.rglob("*")) if each.exists() and each.suffix != ".lock")


def given_variables() -> list[str]:
    given = (not settings.SECRET_KEY_FILE, settings.SIGNING_KEY, settings.ENCRYPTION_KEYS)
    return [name for name, is_given in zip(_SECRETS, given, strict=True) if is_given]


@contextmanager
def _draft(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it."""
    if not path.parent.is_dir():
        raise Refusal(Code.NOT_FOUND, f"There is no folder {path.parent}.", "Make it first.")
    for abandoned in path.parent.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > 3600:
                abandoned.unlink()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=_DRAFT, delete=False) as draft:
        try:
            yield draft
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _may_replace(path: Path) -> bool:
    """A backup, or an empty file such as mktemp makes."""
    if not path.is_file():
        return False
    if not zipfile.is_zipfile(path):
        return not path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
