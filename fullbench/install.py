"""First use: the data folder, the secrets and the database."""

from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from fullbench import caches, storage


def is_installed() -> bool:
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return "django_migrations" in connection.introspection.table_names()


def is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def install() -> None:
    """Makes what is missing and applies new migrations. Safe to call from many processes at once."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with caches.locked(settings.DATA_DIR / "install"):
        if settings.SECRET_KEY_FILE:
            settings.SECRET_KEY = kept_secret(settings.SECRET_KEY_FILE, str(settings.SECRET_KEY))
        if not is_current():
            call_command("migrate", verbosity=0, interactive=False)


def kept_secret(path: Path, new: str) -> str:
    """The secret in that file, which is `new` if there was none."""
    if not path.exists():
        storage.write_atomically(path, new.encode(), replace=False)
    return path.read_text().strip()
