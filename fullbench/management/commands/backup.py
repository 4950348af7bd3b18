"""`fullbench backup`: writes the site's database and stored files into a zip file, and its keys into a second file."""

from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from fullbench.cli import base, files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import database, sqlite_file
from fullbench.operations.backups.archive import Manifest
from fullbench.operations.backups.create import back_up
from fullbench.util.text import format_count, format_list, format_size


class Command(base.Command):
    help = "Write the database and the stored files into one file, and the keys into another."
    # A wrong setting must not create an empty database, whose backup would then replace a good one.
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", metavar="FILE", type=files.disk_path, help="a zip file; an earlier backup there is replaced"
        )
        parser.add_argument(
            "--keys", metavar="FILE", type=files.disk_path, help="where the keys go; default: FILE.keys"
        )

    def act(self, **options: Any) -> base.JsonFields:
        _require_usable_database()
        with self.terminal.progress("Backing up") as show:
            backup = back_up(options["file"], show, options["keys"])
        manifest = backup.manifest
        size = backup.path.stat().st_size
        contents = f"{format_count(manifest.rows, 'row')} and {format_count(manifest.files, 'file')}"
        self.terminal.say(f"Wrote {contents} to {backup.path}, {format_size(size)}.")
        self.terminal.say("It holds private code and people's accounts, but none of the site's keys.")
        if backup.keys_path:
            self.terminal.say(f"The keys are in {backup.keys_path}. A restore needs both. Store the two apart.")
        self._report_what_is_missing(manifest)
        keys_file = str(backup.keys_path) if backup.keys_path else None
        return {"file": str(backup.path), "keys_file": keys_file, "bytes": size, **manifest.summary()}

    def _report_what_is_missing(self, manifest: Manifest) -> None:
        if manifest.variables:
            self.terminal.say(f"It lacks {', '.join(manifest.variables)}. Keep those too.", "yellow")
        if manifest.lost:
            number = format_count(len(manifest.lost), "file")
            lost = f"{number} that the database names: {format_list(manifest.lost, 2)}"
            self.terminal.announce(f"It lacks {lost}. They are missing or damaged; see `fullbench doctor`.", "red")
        for name in manifest.lost_keys:
            self.terminal.announce(f"It lacks the {name}, which is missing or damaged; see `fullbench doctor`.", "red")
        if manifest.lost or manifest.lost_keys:
            self.exit_status = 1


def _require_usable_database() -> None:
    if not database.is_installed():
        step = "Check FULLBENCH_DATA_DIR and DATABASE_URL."
        raise Refusal(Code.NOT_FOUND, f"There is no database to back up, for {settings.DATA_DIR}.", step)
    sqlite_file.require_sound()
    if not database.is_current():
        step = "Back it up with the version that it belongs to."
        raise Refusal(Code.NOT_MIGRATED, "The database is of an earlier Fullbench.", step)
