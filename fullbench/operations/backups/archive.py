"""The layout of a backup's zip file, and the checks that a file is a whole backup.

fullbench-backup.json   the `Manifest`
tables/TABLE.jsonl      the rows of each table
files/DIGEST            each stored file
data/PATH               the data folder's own files
"""

import hashlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from pydantic import BaseModel, ValidationError

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.operations.backups.tables import MigrationKey
from fullbench.util.text import format_count

FORMAT = 2
MANIFEST_NAME = "fullbench-backup.json"


class Manifest(BaseModel):
    """The description of a backup: where and when it was taken, what it holds, and what it lacks."""

    format: int = FORMAT
    version: str
    taken_at: datetime
    data_dir: str
    # The newest migration of each app.
    schema_nodes: list[MigrationKey]
    rows: int
    files: int
    # The variables that gave the site's keys, which are therefore not in the backup.
    variables: list[str]
    # The digests of files that rows refer to, and that the store had lost.
    lost: list[str]
    # The SHA-256 of each file in `secrets/`, by its name. The files themselves are in the keys file.
    keys: dict[str, str] = {}
    # The names of the keys that the site had lost.
    lost_keys: list[str] = []

    def summary(self) -> dict[str, Any]:
        """Returns the fields that `backup --json` and `restore --json` print."""
        return self.model_dump(mode="json", exclude={"schema_nodes", "keys"})


def table_member(table: str) -> str:
    """Returns the path, inside a backup's zip file, of the file that holds a database table's rows."""
    return f"tables/{table}.jsonl"


def file_member(digest: str) -> str:
    """Returns the path, inside a backup's zip file, of the stored file with this digest."""
    return f"files/{digest}"


def key_variables_in_use() -> list[str]:
    """Returns the names of the environment variables that supply this site's secret, signing or encryption keys."""
    is_used = {
        "FULLBENCH_SECRET_KEY": not settings.SECRET_KEY_FILE,
        "FULLBENCH_SIGNING_KEY": settings.SIGNING_KEY,
        "FULLBENCH_ENCRYPTION_KEYS": settings.ENCRYPTION_KEYS,
    }
    return [name for name in is_used if is_used[name]]


@contextmanager
def open_verified(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Reads a whole backup to check it, and then yields its open zip file and its manifest.

    Refuses a backup that is missing or damaged, has a path that leaves its folder, or is too new for this release.
    """
    if not path.is_file():
        raise Refusal(Code.NOT_FOUND, f"There is no file {path}.", "Check the path.")
    try:
        with zipfile.ZipFile(path) as zip_file:
            manifest = Manifest.model_validate_json(zip_file.read(MANIFEST_NAME))
            damaged = zip_file.testzip() or _first_file_with_wrong_digest(zip_file)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        raise Refusal(Code.BAD_BACKUP, f"{path} is not a whole backup of Fullbench's.", "Copy it again.") from error
    if damaged:
        raise Refusal(Code.BAD_BACKUP, f"{path} is damaged, at {damaged[:200]}.", "Copy it again, or use another.")
    if manifest.format > FORMAT:
        message = f"The backup is of Fullbench {manifest.version}."
        raise Refusal(Code.BACKUP_TOO_NEW, message, "Upgrade, then restore it.")
    with zipfile.ZipFile(path) as zip_file:
        for name in zip_file.namelist():
            if ".." in name.split("/"):
                raise Refusal(Code.UNSAFE_PATH, f"The path {name[:200]} in {path} leaves its folder.")
        yield zip_file, manifest


def require_all_members(zip_file: zipfile.ZipFile, manifest: Manifest, tables: Iterable[str]) -> None:
    """Refuses a backup from which a table or a stored file has been removed since it was made."""
    names = set(zip_file.namelist())
    missing = [f"the table {table}" for table in tables if table_member(table) not in names]
    missing_files = manifest.files - sum(map(_is_stored_file, names))
    if missing_files > 0:
        missing.append(format_count(missing_files, "file"))
    if missing:
        raise Refusal(Code.BAD_BACKUP, f"The backup has lost {missing[0]} since it was made.", "Use another copy.")


def _is_stored_file(name: str) -> bool:
    return name.startswith("files/") and not name.endswith("/")


def _first_file_with_wrong_digest(zip_file: zipfile.ZipFile) -> str | None:
    """Returns the name of the first stored file in a backup whose content does not match its digest, or None.

    The zip file's own checksums are not enough, since zipping a changed file again would renew them.
    """
    for name in filter(_is_stored_file, zip_file.namelist()):
        if name != file_member(hashlib.sha256(zip_file.read(name)).hexdigest()):
            return name
    return None
