from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from fullbench.cli import base, files
from fullbench.operations.backups import restore
from fullbench.operations.doctor import integrity
from fullbench.util.text import format_count


class Command(base.Command):
    help = "Put a backup onto an empty machine or over a lost database, or repair a site's files from it."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=files.disk_path)
        parser.add_argument("--allow-incomplete", action="store_true", help="take a backup that lacks some files")
        parser.add_argument(
            "--keys", metavar="FILE", type=files.disk_path, help="the backup's keys; default: FILE.keys"
        )
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--without-keys", action="store_true", help="restore though the keys are lost for good")
        choice.add_argument(
            "--repair", action="store_true", help="only put back the stored files and keys that are missing or damaged"
        )

    def act(self, **options: Any) -> base.JsonFields:
        restored = self._repair(options) if options["repair"] else self._restore(options)
        for path in restored.set_aside:
            self.terminal.say(f"What was there before is kept as {path}.")
        key_problems = list(integrity.examine_keys())
        for finding in key_problems:
            self.terminal.announce(f"{finding.detail} {finding.fix}", "yellow")
        if key_problems and options["repair"]:
            self.exit_status = 1
        if not (key_problems or options["repair"] or settings.ORIGIN):
            self.terminal.next("fullbench serve")
        return {
            **restored.manifest.summary(),
            "set_aside": list(map(str, restored.set_aside)),
            "repaired": restored.repaired,
        }

    def _restore(self, options: dict[str, Any]) -> restore.Restored:
        with self.terminal.progress("Restoring") as show:
            restored = restore.restore(
                options["file"], show, options["allow_incomplete"], options["keys"], options["without_keys"]
            )
        made = restored.manifest
        held = f"{format_count(made.rows, 'row')} and {format_count(made.files, 'file')}"
        self.terminal.say(f"Restored {held}, as they were at {made.taken_at:%Y-%m-%d %H:%M} UTC.")
        if made.lost:
            self.terminal.say(f"It lacked {format_count(len(made.lost), 'file')}. What needs one will fail.")
        self.terminal.say("Runs that were under way go on when a worker starts.")
        return restored

    def _repair(self, options: dict[str, Any]) -> restore.Restored:
        with self.terminal.progress("Repairing") as show:
            restored = restore.repair(options["file"], show, options["keys"])
        self.terminal.say(f"Put back {format_count(len(restored.repaired), 'file')}.")
        if left := integrity.damaged_files():
            message = f"The backup does not have {format_count(len(left), 'other')}, which `fullbench doctor` lists."
            self.terminal.announce(message, "red")
            self.exit_status = 1
        return restored
