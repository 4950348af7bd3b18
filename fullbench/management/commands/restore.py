"""`fullbench restore`: restores a site from a backup, or with --repair puts back only its lost files and keys."""

from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from fullbench.cli import base, files
from fullbench.operations.backups.restore import Restored, repair_site, restore_site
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
        key_problems = list(integrity.check_keys())
        for finding in key_problems:
            self.terminal.announce(f"{finding.detail} {finding.fix}", "yellow")
        if key_problems and options["repair"]:
            self.exit_status = 1
        if not (key_problems or options["repair"] or settings.ORIGIN):
            self.terminal.next("fullbench serve")
        return {
            **restored.manifest.summary(),
            "set_aside": [str(path) for path in restored.set_aside],
            "repaired": restored.repaired,
        }

    def _restore(self, options: dict[str, Any]) -> Restored:
        with self.terminal.progress("Restoring") as show:
            restored = restore_site(
                options["file"],
                show,
                keys_path=options["keys"],
                allow_incomplete=options["allow_incomplete"],
                without_keys=options["without_keys"],
            )
        manifest = restored.manifest
        contents = f"{format_count(manifest.rows, 'row')} and {format_count(manifest.files, 'file')}"
        self.terminal.say(f"Restored {contents}, as they were at {manifest.taken_at:%Y-%m-%d %H:%M} UTC.")
        if manifest.lost:
            self.terminal.say(f"It lacked {format_count(len(manifest.lost), 'file')}. What needs one will fail.")
        self.terminal.say("Runs that were under way go on when a worker starts.")
        return restored

    def _repair(self, options: dict[str, Any]) -> Restored:
        with self.terminal.progress("Repairing") as show:
            restored = repair_site(options["file"], show, options["keys"])
        self.terminal.say(f"Put back {format_count(len(restored.repaired), 'file')}.")
        if still_damaged := integrity.damaged_files():
            others = format_count(len(still_damaged), "other")
            self.terminal.announce(f"The backup does not have {others}, which `fullbench doctor` lists.", "red")
            self.exit_status = 1
        return restored
