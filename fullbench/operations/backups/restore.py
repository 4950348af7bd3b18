"""Puts a backup back: all of it into an empty or lost database, or only its files and keys into a running site."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from django.conf import settings

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import database, key_files, sqlite_file, storage
from fullbench.jobs import restore_guard
from fullbench.jobs.foreground import Progress
from fullbench.operations import install, secret_key
from fullbench.operations.backups import archive, keys_file, tables
from fullbench.operations.backups.archive import Manifest
from fullbench.operations.doctor import integrity
from fullbench.util.notices import warn
from fullbench.util.text import format_count

# The file of each key, by the name of the finding that reports its loss.
_KEY_FILES = {"secret key": key_files.SECRET, "signing key": key_files.SIGNING, "encryption key": key_files.ENCRYPTION}
# A backup of format 1 holds the keys themselves, in this folder.
_FORMAT_1_KEYS = "data/secrets/"


@dataclass
class Restored:
    """The result of a restore or a repair."""

    manifest: Manifest
    # The files that were in the way, under their new names.
    set_aside: list[Path] = field(default_factory=list)
    # The stored files and key files that a repair put back.
    repaired: list[str] = field(default_factory=list)


def restore_site(
    path: Path,
    progress: Progress,
    *,
    keys_path: Path | None = None,
    allow_incomplete: bool = False,
    without_keys: bool = False,
) -> Restored:
    """Restores a backup's rows, files and keys into an empty SQLite or PostgreSQL database, or over a lost SQLite file.

    Returns the backup's manifest, and the new names of any files that were in the way. Refuses a backup that was
    incomplete when it was made, unless `allow_incomplete` is set, and a backup whose keys cannot be found, unless
    `without_keys` is set.

    Nothing is written until every check has passed. If it is interrupted, running it again finishes the work.
    """
    with archive.open_verified(path) as (zip_file, manifest):
        schema = tables.resolve_schema(manifest.schema_nodes)
        models = tables.models_at(schema)
        archive.require_all_members(zip_file, manifest, models)
        if not allow_incomplete:
            _require_complete(manifest)
        _require_key_variables(manifest)
        keys = _find_keys(zip_file, manifest, path, keys_path)
        missing_keys = sorted(set(manifest.keys) - set(keys))
        if missing_keys and not without_keys:
            raise _keys_not_found(missing_keys, path, "If it is lost for good, add --without-keys.")
        is_database_lost = _is_database_lost()
        conflicting_keys = _conflicting_keys(keys, is_database_lost)
        storage.require_reachable()

        restored = Restored(manifest)
        with install.lock_data_folder(), database.one_host_at_a_time():
            if is_database_lost and (old_database := sqlite_file.set_aside(key_files.replaced_suffix())):
                restored.set_aside.append(old_database)
            with database.marked_as_restoring():
                restored.set_aside += filter(None, map(key_files.set_aside, conflicting_keys))
                for name, content in keys.items():
                    storage.write_atomically(key_files.path(name), content)
                _extract_files(zip_file, progress)
                tables.load_tables(schema, models, lambda table: iter(zip_file.open(archive.table_member(table))))
                _finish_restore(manifest)
    return restored


def repair_site(path: Path, progress: Progress, keys_path: Path | None = None) -> Restored:
    """Puts back from a backup the stored files and key files that the site has lost or damaged. It changes no row."""
    if not database.is_installed():
        step = "To restore the whole site, leave --repair out."
        raise Refusal(Code.NOT_FOUND, f"There is no database to repair, for {settings.DATA_DIR}.", step)
    install.install(checks_secret_key=False)
    with archive.open_verified(path) as (zip_file, manifest):
        restored = Restored(manifest)
        _repair_keys(_find_keys(zip_file, manifest, path, keys_path), path, restored)
        members = set(zip_file.namelist())
        repairable = [digest for digest in integrity.damaged_files() if archive.file_member(digest) in members]
        for done, digest in enumerate(repairable):
            progress(done, len(repairable))
            restored.repaired.append(storage.put(zip_file.read(archive.file_member(digest))))
    return restored


def _repair_keys(keys: dict[str, bytes], backup_path: Path, restored: Restored) -> None:
    lost = [_KEY_FILES[finding.name] for finding in integrity.check_keys()]
    not_found = [name for name in lost if name in restored.manifest.keys and name not in keys]
    if not_found:
        raise _keys_not_found(not_found, backup_path)
    for name in lost:
        if name in keys and keys[name] != keys_file.keys_in_data_folder().get(name):
            if old_file := key_files.set_aside(name):
                restored.set_aside.append(old_file)
            storage.write_atomically(key_files.path(name), keys[name])
            restored.repaired.append(str(key_files.path(name)))


def _require_complete(manifest: Manifest) -> None:
    step = "Use a whole one, or add --allow-incomplete."
    if manifest.lost:
        message = f"The backup lacks {format_count(len(manifest.lost), 'file')}, which its site's store did not have."
        raise Refusal(Code.BACKUP_INCOMPLETE, message, step)
    if manifest.lost_keys:
        message = f"The backup lacks the {' and the '.join(manifest.lost_keys)}, which its site had lost."
        raise Refusal(Code.BACKUP_INCOMPLETE, message, step)


def _require_key_variables(manifest: Manifest) -> None:
    missing = [name for name in manifest.variables if name not in archive.key_variables_in_use()]
    if missing:
        message = f"The backup's site had {' and '.join(missing)} from its environment, and the backup holds none."
        raise Refusal(Code.SECRETS_MISSING, message, "Set each as it was. If one is lost, set a new one.")


def _find_keys(zip_file: zipfile.ZipFile, manifest: Manifest, path: Path, keys_path: Path | None) -> dict[str, bytes]:
    """Returns the content, by name, of each of a backup's keys that can be found.

    It looks inside the backup's zip file, in the backup's keys file, and in the data folder.
    """
    inside = [name for name in zip_file.namelist() if name.startswith(_FORMAT_1_KEYS) and not name.endswith("/")]
    keys = {PurePosixPath(name).name: zip_file.read(name) for name in inside}
    sources = [keys_file.keys_in_data_folder()]
    if keys_path or keys_file.default_path(path).exists():
        sources.append(keys_file.read(keys_path or keys_file.default_path(path)))
    for source in sources:
        for name, digest in keys_file.digests(source).items():
            if manifest.keys.get(name) == digest:
                keys[name] = source[name]
    for name in keys:
        if "/" in name:
            raise Refusal(Code.UNSAFE_PATH, f"The key {name[:200]} of {path} leaves its folder.")
    return keys


def _keys_not_found(names: list[str], backup_path: Path, *more_steps: str) -> Refusal:
    message = f"The backup's keys are kept in a separate file, and these were not found: {', '.join(names)[:200]}."
    expected_path = keys_file.default_path(backup_path)
    step = f"Put the file that was written with this backup at {expected_path}, or name it with --keys."
    return Refusal(Code.SECRETS_MISSING, message, step, *more_steps)


def _is_database_lost() -> bool:
    try:
        sqlite_file.require_sound()
    except sqlite_file.DatabaseLost:
        return True
    return False


def _conflicting_keys(keys: dict[str, bytes], is_database_lost: bool) -> list[str]:
    """Returns the names of the key files in the data folder whose content differs from the backup's keys.

    Such differences are allowed only if the site has lost its database, and are otherwise refused. It also refuses if
    Django's secret key shows that the data folder belongs to a different site than the backup.
    """
    present = keys_file.keys_in_data_folder()
    conflicting = sorted(name for name in keys if name in present and present[name] != keys[name])
    # A secret key that was truncated, perhaps along with the database, is still this site's.
    secret = key_files.SECRET
    is_another_site = secret in conflicting and not keys[secret].startswith(present[secret])
    if conflicting and (is_another_site or not is_database_lost):
        message = f"{key_files.path(conflicting[0])} is not the backup's, and would be lost."
        raise Refusal(Code.NOT_EMPTY, message, "Use an empty data folder.")
    return conflicting


def _extract_files(zip_file: zipfile.ZipFile, progress: Progress) -> None:
    """Copies the files in a backup's zip file back into the file store and the data folder."""
    members = zip_file.infolist()
    for done, member in enumerate(members):
        progress(done, len(members))
        if member.filename.startswith(_FORMAT_1_KEYS):
            continue
        section, *rest = PurePosixPath(member.filename).parts
        if section == "files" and not member.is_dir():
            storage.put(zip_file.read(member))
        elif section == "data" and member.is_dir():
            Path(settings.DATA_DIR, *rest).mkdir(parents=True, exist_ok=True)
        elif section == "data":
            storage.write_atomically(Path(settings.DATA_DIR, *rest), zip_file.read(member))


def _finish_restore(manifest: Manifest) -> None:
    """Does the last steps of restoring a backup: applies newer migrations, and runs the apps' `on_restore` hooks.

    It also tells workers that still use the old database to stop, and creates Django's secret key if an old backup
    lacks it.
    """
    database.migrate()
    restore_guard.announce_restore()
    # A backup of format 1 holds whichever keys its data folder had, which may not include the secret key.
    uses_key_file = settings.SECRET_KEY_FILE and not settings.S3_URL
    if manifest.format == 1 and uses_key_file and key_files.read(key_files.SECRET) is None:
        secret_key.reset()
        warn("The backup holds no secret key, so a new one was made. Everyone is signed out.")
    for hook in hooks.on_restore:
        hook(manifest.data_dir)
