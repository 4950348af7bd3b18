"""`fullbench site` exports a page as static files."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import SuiteOrBenchmarkCommand
from fullbench.cli import files
from fullbench.cli.base import JsonFields
from fullbench.util.text import format_count
from publishing.public import static_export


class Command(SuiteOrBenchmarkCommand):
    help = "Write a page as static files, for any web host."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--out", metavar="DIR", type=files.disk_path, required=True, help="other files in it are left alone"
        )
        parser.add_argument("--base-url", metavar="URL", required=True, help="where that folder will be served")

    def act_on_subject(self, **options: Any) -> JsonFields:
        folder = options["out"]
        with self.terminal.progress("Writing") as show_progress:
            export = static_export.export_page(self.member, self.subject, folder, options["base_url"], show_progress)
        self.terminal.say(
            f"Wrote {format_count(export.files, 'file')} to {folder}. Upload all of it, with .well-known."
        )
        self.terminal.next(f"once it is there, fullbench verify {export.url}")
        return {
            "address": export.publication.page.address,
            "version": export.publication.number,
            "digest": export.publication.digest,
            "out": str(folder),
            "url": export.url,
            "files": export.files,
        }
