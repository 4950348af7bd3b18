from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from fullbench.cli import base, files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import sqlite_file
from fullbench.operations import install
from fullbench.operations.backups import create
from fullbench.util.text import format_count, format_list, format_size


class Command(base.Command):
    help = "Write the database and the stored files into one file, and the keys into another."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", metavar="FILE", type=files.disk_path, help="a zip file; an earlier backup there is replaced"
        )
        parser.add_argument(
            "--keys", metavar="FILE", type=files.disk_path, help="where the keys go; default: FILE.keys"
        )

    def act(self, **options: Any) -> base.JsonFields:
        # Or a wrong setting would replace a good backup with an empty one.
        if not install.is_installed():
            step = "Check FULLBENCH_DATA_DIR and DATABASE_URL."
            raise Refusal(Code.NOT_FOUND, f"There is no database to back up, for {settings.DATA_DIR}.", step)
        sqlite_file.require_sound()
        if not install.is_current():
            step = "Back it up with the version that it belongs to."
            raise Refusal(Code.NOT_MIGRATED, "The database is of an earlier Fullbench.", step)
        with self.terminal.progress("Backing up") as show:
            backup = create.back_up(options["file"], show, options["keys"])
        path, made = backup.path, backup.manifest
        length = path.stat().st_size
        self.terminal.say(
            f"Wrote {format_count(made.rows, 'row')} and {format_count(made.files, 'file')} to {path}, {format_size(length)}."
        )
        self.terminal.say("It holds private code and people's accounts, but none of the site's keys.")
        if backup.keys_path:
            self.terminal.say(f"The keys are in {backup.keys_path}. A restore needs both. Store the two apart.")
        if made.variables:
            self.terminal.say(f"It lacks {', '.join(made.variables)}. Keep those too.", "yellow")
        if made.lost:
            lacks = f"{format_count(len(made.lost), 'file')} that the database names: {format_list(made.lost, 2)}"
            self.terminal.announce(f"It lacks {lacks}. They are missing or damaged; see `fullbench doctor`.", "red")
            self.exit_status = 1
        for name in made.lost_keys:
            self.terminal.announce(f"It lacks the {name}, which is missing or damaged; see `fullbench doctor`.", "red")
            self.exit_status = 1
        keys_file = str(backup.keys_path) if backup.keys_path else None
        return {"file": str(path), "keys_file": keys_file, "bytes": length, **made.summary()}
