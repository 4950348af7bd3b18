"""Puts a backup back: all of it into an empty or lost database, or only its files and keys into a running site."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from django.conf import settings
from pydantic import ValidationError

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import caches, key_files, sqlite_file, storage
from fullbench.jobs import restore_guard
from fullbench.jobs.foreground import Progress
from fullbench.operations import install, secret_key
from fullbench.operations.backups import create, keys_file, tables
from fullbench.operations.backups.create import Manifest
from fullbench.operations.doctor import integrity
from fullbench.util.notices import warn
from fullbench.util.text import format_count

_KEY_FILES = {"secret key": key_files.SECRET, "signing key": key_files.SIGNING, "encryption key": key_files.ENCRYPTION}
# Backups of format 1 hold the keys themselves, in this folder.
_KEYS_INSIDE = "data/secrets/"


@dataclass
class Restored:
    manifest: Manifest
    # The files that were in the way, under their new names.
    set_aside: list[Path] = field(default_factory=list)
    # The stored files and key files that a repair put back.
    repaired: list[str] = field(default_factory=list)


def restore(
    path: Path,
    progress: Progress,
    allow_incomplete: bool = False,
    keys_path: Path | None = None,
    without_keys: bool = False,
) -> Restored:
    """Restores into an empty database of either kind, or over a lost SQLite file. Run again, it finishes its work."""
    with _opened(path) as (archive, manifest):
        models = tables.models_at(manifest.schema_nodes)
        _require_members(archive, manifest, models)
        if not allow_incomplete:
            _require_complete(manifest)
        _require_variables(manifest)
        keys = _keys_of(archive, manifest, path, keys_path)
        if not without_keys:
            _require_keys(manifest, keys, path)
        database_is_lost = _is_database_lost()
        keys_in_the_way = _keys_in_the_way(keys, database_is_lost)
        storage.require_reachable()
        restored = Restored(manifest)
        settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
        with caches.locked(settings.DATA_DIR / "install"), install.one_host_at_a_time():
            if database_is_lost and (kept := sqlite_file.set_aside(key_files.replaced_suffix())):
                restored.set_aside.append(kept)
            with install.restoring():
                restored.set_aside += filter(None, map(key_files.set_aside, keys_in_the_way))
                for name, content in keys.items():
                    storage.write_atomically(key_files.path(name), content)
                _put_files(archive, progress)
                tables.replace_all(manifest.schema_nodes, models, lambda table: _lines(archive, table))
                install.migrate()
                restore_guard.announce()
                _make_secret_key_if_it_had_none(manifest)
                for mend in hooks.on_restore:
                    mend(manifest.data_dir)
    return restored


def repair(path: Path, progress: Progress, keys_path: Path | None = None) -> Restored:
    """Puts back the stored files and key files that the site has lost or damaged. It changes no row."""
    if not install.is_installed():
        step = "To restore the whole site, leave --repair out."
        raise Refusal(Code.NOT_FOUND, f"There is no database to repair, for {settings.DATA_DIR}.", step)
    install.install(checks_secret_key=False)
    with _opened(path) as (archive, manifest):
        restored = Restored(manifest)
        keys = _keys_of(archive, manifest, path, keys_path)
        lost = [_KEY_FILES[finding.name] for finding in integrity.examine_keys()]
        if not_found := [name for name in lost if name in manifest.keys and name not in keys]:
            message = f"The backup's keys are kept in a file apart, and these were not found: {', '.join(not_found)}."
            raise Refusal(Code.SECRETS_MISSING, message, _how_to_give_keys(path))
        for name in lost:
            if name in keys and keys[name] != keys_file.in_data_folder().get(name):
                restored.set_aside += filter(None, [key_files.set_aside(name)])
                storage.write_atomically(key_files.path(name), keys[name])
                restored.repaired.append(str(key_files.path(name)))
        members = set(archive.namelist())
        damaged = [digest for digest in integrity.damaged_files() if f"files/{digest}" in members]
        for at, digest in enumerate(damaged):
            progress(at, len(damaged))
            restored.repaired.append(storage.put(archive.read(f"files/{digest}")))
    return restored


def _is_database_lost() -> bool:
    try:
        sqlite_file.require_sound()
    except sqlite_file.Lost:
        return True
    return False


def _make_secret_key_if_it_had_none(manifest: Manifest) -> None:
    """A backup of format 1 holds whichever keys its data folder had, which may not include this one."""
    is_wanted = settings.SECRET_KEY_FILE and not settings.S3_URL
    if manifest.format == 1 and is_wanted and key_files.read(key_files.SECRET) is None:
        secret_key.reset()
        warn("The backup holds no secret key, so a new one was made. Everyone is signed out.")


def _lines(archive: zipfile.ZipFile, table: str) -> Iterator[bytes]:
    return iter(archive.open(f"tables/{table}.jsonl"))


def _require_members(archive: zipfile.ZipFile, manifest: Manifest, of_tables: Iterable[str]) -> None:
    names = set(archive.namelist())
    files = sum(name.startswith("files/") and not name.endswith("/") for name in names)
    lacking = [f"the table {table}" for table in of_tables if f"tables/{table}.jsonl" not in names]
    lacking += [format_count(manifest.files - files, "file")] if files < manifest.files else []
    if lacking:
        raise Refusal(Code.BAD_BACKUP, f"The backup has lost {lacking[0]} since it was made.", "Use another copy.")


def _require_complete(manifest: Manifest) -> None:
    step = "Use a whole one, or add --allow-incomplete."
    if manifest.lost:
        message = f"The backup lacks {format_count(len(manifest.lost), 'file')}, which its site's store did not have."
        raise Refusal(Code.BACKUP_INCOMPLETE, message, step)
    if manifest.lost_keys:
        message = f"The backup lacks the {' and the '.join(manifest.lost_keys)}, which its site had lost."
        raise Refusal(Code.BACKUP_INCOMPLETE, message, step)


def _require_variables(manifest: Manifest) -> None:
    if lacking := [name for name in manifest.variables if name not in create.given_variables()]:
        message = f"The backup's site had {' and '.join(lacking)} from its environment, and the backup holds none."
        raise Refusal(Code.SECRETS_MISSING, message, "Set each as it was. If one is lost, set a new one.")


def _keys_of(archive: zipfile.ZipFile, manifest: Manifest, path: Path, keys_path: Path | None) -> dict[str, bytes]:
    """Returns those of the backup's keys that can be found: in it, in its keys file, or still in the data folder."""
    inside = [name for name in archive.namelist() if name.startswith(_KEYS_INSIDE) and not name.endswith("/")]
    keys = {PurePosixPath(name).name: archive.read(name) for name in inside}
    sources = [keys_file.in_data_folder()]
    if keys_path or keys_file.beside(path).exists():
        sources.append(keys_file.read(keys_path or keys_file.beside(path)))
    for source in sources:
        right = keys_file.digests(source).items() & manifest.keys.items()
        keys |= {name: source[name] for name, _ in right}
    if unsafe := [name for name in keys if "/" in name]:
        raise Refusal(Code.UNSAFE_PATH, f"The key {unsafe[0][:200]} of {path} leaves its folder.")
    return keys


def _require_keys(manifest: Manifest, keys: dict[str, bytes], path: Path) -> None:
    if lacking := sorted(set(manifest.keys) - set(keys)):
        raise Refusal(
            Code.SECRETS_MISSING,
            f"The backup's keys are kept in a file apart, and these were not found: {', '.join(lacking)[:200]}.",
            f"{_how_to_give_keys(path)} If it is lost for good, add --without-keys.",
        )


def _how_to_give_keys(path: Path) -> str:
    return f"Put the file that was written with this backup at {keys_file.beside(path)}, or name it with --keys."


def _keys_in_the_way(keys: dict[str, bytes], database_is_lost: bool) -> list[str]:
    """Returns the key files that differ from the backup's. Only the site's own data folder may have any."""
    present = keys_file.in_data_folder()
    differing = sorted(name for name in keys if present.get(name, keys[name]) != keys[name])
    # A secret key that was cut short, perhaps along with the database, is still this site's.
    is_another_site = key_files.SECRET in differing and not keys[key_files.SECRET].startswith(present[key_files.SECRET])
    if differing and (is_another_site or not database_is_lost):
        message = f"{key_files.path(differing[0])} is not the backup's, and would be lost."
        raise Refusal(Code.NOT_EMPTY, message, "Use an empty data folder.")
    return differing


def _put_files(archive: zipfile.ZipFile, progress: Progress) -> None:
    for at, member in enumerate(members := archive.infolist()):
        progress(at, len(members))
        place, *rest = PurePosixPath(member.filename).parts
        if member.filename.startswith(_KEYS_INSIDE):
            continue
        if place == "files" and not member.is_dir():
            storage.put(archive.read(member))
        elif place == "data" and member.is_dir():
            Path(settings.DATA_DIR, *rest).mkdir(parents=True, exist_ok=True)
        elif place == "data":
            storage.write_atomically(Path(settings.DATA_DIR, *rest), archive.read(member))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """All of it is checked first."""
    if not path.is_file():
        raise Refusal(Code.NOT_FOUND, f"There is no file {path}.", "Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(create.MANIFEST))
            broken = archive.testzip() or _first_misnamed_file(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        raise Refusal(Code.BAD_BACKUP, f"{path} is not a whole backup of Fullbench's.", "Copy it again.") from error
    if broken:
        raise Refusal(Code.BAD_BACKUP, f"{path} is damaged, at {broken[:200]}.", "Copy it again, or use another.")
    if manifest.format > create.FORMAT:
        raise Refusal(
            Code.BACKUP_TOO_NEW, f"The backup is of Fullbench {manifest.version}.", "Upgrade, then restore it."
        )
    with zipfile.ZipFile(path) as archive:
        if odd := [name for name in archive.namelist() if ".." in name.split("/")]:
            raise Refusal(Code.UNSAFE_PATH, f"The path {odd[0][:200]} in {path} leaves its folder.")
        yield archive, manifest


def _first_misnamed_file(archive: zipfile.ZipFile) -> str | None:
    """Returns a stored file whose content is not what its name says. A zip's own checksums can be made anew."""
    for name in archive.namelist():
        is_stored_file = name.startswith("files/") and not name.endswith("/")
        if is_stored_file and f"files/{hashlib.sha256(archive.read(name)).hexdigest()}" != name:
            return name
    return None
