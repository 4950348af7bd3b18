"""Writes a backup, while the site goes on working."""

import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db.models import Model
from django.utils import timezone

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.jobs.foreground import Progress
from fullbench.operations.backups import archive, keys_file, tables
from fullbench.operations.backups.archive import Manifest
from fullbench.operations.doctor import integrity

_DRAFT_PREFIX = ".fullbench-backup-draft-"
# What the data folder holds beside the database, the store and the keys.
_DATA_FOLDER_NAMES = ("published", "imports", "samples", "runs", "known-sites", "origin")


@dataclass(frozen=True)
class Backup:
    """The files that one backup wrote."""

    path: Path
    # None if the data folder holds no key.
    keys_path: Path | None
    manifest: Manifest


def back_up(path: Path, progress: Progress, keys_path: Path | None = None) -> Backup:
    """Writes a backup of the site and its keys file, and returns their paths and the backup's manifest.

    If a stored file or a key has been lost, the backup is written under a name that marks it as incomplete, so that it
    does not replace a complete backup.
    """
    if path.exists() and not _may_replace(path):
        raise Refusal(Code.ALREADY_EXISTS, f"{path} exists, and is not a backup.", "Name another file.")
    if keys_path == path:
        raise Refusal(Code.USAGE, "--keys must name a file other than the backup.")
    keys_file.require_replaceable(keys_path or keys_file.default_path(path))
    with _draft_beside(path) as draft:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zip_file:
            manifest, keys = _write_archive(zip_file, progress)
        draft.flush()
        os.fsync(draft.fileno())
        if manifest.lost or manifest.lost_keys:
            path = _marked_incomplete(path)
            keys_path = keys_path and _marked_incomplete(keys_path)
        os.replace(draft.name, path)
    if not keys:
        return Backup(path, None, manifest)
    keys_path = keys_path or keys_file.default_path(path)
    keys_file.write(keys_path, keys)
    return Backup(path, keys_path, manifest)


def _write_archive(zip_file: zipfile.ZipFile, progress: Progress) -> tuple[Manifest, dict[str, bytes]]:
    """Writes the site's contents into a backup's zip file, and returns the manifest and the keys for its keys file."""
    schema = tables.current_schema()
    taken_at = timezone.now()
    models = tables.models_at(schema)
    with tables.consistent_read():
        rows = sum(_write_table(zip_file, table, model) for table, model in models.items())
        referenced = hooks.referenced_digests()
    keys = keys_file.keys_in_data_folder()
    lost_keys = [finding.name for finding in integrity.check_keys()]
    for path in _data_folder_paths():
        zip_file.write(path, f"data/{path.relative_to(settings.DATA_DIR)}")
    # A file is stored before any row refers to it, so listing the files after reading the rows misses none.
    written = _write_stored_files(zip_file, progress)
    manifest = Manifest(
        version=metadata.version("fullbench"),
        taken_at=taken_at,
        data_dir=str(settings.DATA_DIR),
        schema_nodes=schema,
        rows=rows,
        files=len(written),
        variables=archive.key_variables_in_use(),
        lost=sorted(referenced - written),
        keys=keys_file.digests(keys),
        lost_keys=lost_keys,
    )
    zip_file.writestr(archive.MANIFEST_NAME, manifest.model_dump_json(indent=2))
    return manifest, keys


def _write_table(zip_file: zipfile.ZipFile, table: str, model: type[Model]) -> int:
    """Writes one database table into a backup's zip file, and returns the table's number of rows."""
    lines = 0
    with zip_file.open(archive.table_member(table), "w", force_zip64=True) as member:
        for line in tables.dump_table(model):
            member.write(line)
            lines += 1
    # The first line names the columns.
    return lines - 1


def _write_stored_files(zip_file: zipfile.ZipFile, progress: Progress) -> set[str]:
    """Writes every undamaged file of the file store into a backup's zip file, and returns those files' digests."""
    digests = list(storage.digests())
    written = set()
    for done, digest in enumerate(digests):
        progress(done, len(digests))
        with suppress(storage.FileLost):
            zip_file.writestr(archive.file_member(digest), storage.get(digest))
            written.add(digest)
    return written


def _data_folder_paths() -> Iterator[Path]:
    """Yields the paths of the files and folders that a backup copies directly from the data folder.

    Folders are included because a git repository needs its empty folders.
    """
    for name in _DATA_FOLDER_NAMES:
        top = Path(settings.DATA_DIR, name)
        yield from (path for path in (top, *top.rglob("*")) if path.exists() and path.suffix != ".lock")


def _marked_incomplete(path: Path) -> Path:
    return path.with_suffix(f".incomplete{path.suffix}")


@contextmanager
def _draft_beside(path: Path) -> Iterator[IO[bytes]]:
    """Yields a temporary file in the folder of `path`, readable only by its owner, into which a backup can be written.

    Temporary files that interrupted backups left in that folder more than an hour ago are removed first.
    """
    if not path.parent.is_dir():
        raise Refusal(Code.NOT_FOUND, f"There is no folder {path.parent}.", "Make it first.")
    for old_draft in path.parent.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError):
            if time.time() - old_draft.stat().st_mtime > 3600:
                old_draft.unlink()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=_DRAFT_PREFIX, delete=False) as draft:
        try:
            yield draft
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _may_replace(path: Path) -> bool:
    """Returns whether a new backup may overwrite `path`, which must be an earlier backup or an empty file.

    An empty file is allowed because `mktemp` creates its files empty.
    """
    if not path.is_file():
        return False
    if not zipfile.is_zipfile(path):
        return not path.stat().st_size
    with zipfile.ZipFile(path) as zip_file:
        return archive.MANIFEST_NAME in zip_file.namelist()
