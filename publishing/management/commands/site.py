from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from fullbench.cli import files
from fullbench.cli.base import JsonFields
from fullbench.util.text import format_count
from publishing.public import static_export


class Command(BenchmarkCommand):
    help = "Write a benchmark's page as static files, for any web host."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--out", metavar="DIR", type=files.disk_path, required=True, help="other files in it are left alone"
        )
        parser.add_argument("--base-url", metavar="URL", required=True, help="where that folder will be served")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        folder = options["out"]
        with self.terminal.progress("Writing") as show:
            done = static_export.export_page(self.member, self.benchmark, folder, options["base_url"], show)
        self.terminal.say(f"Wrote {format_count(done.files, 'file')} to {folder}. Upload all of it, with .well-known.")
        self.terminal.next(f"once it is there, fullbench verify {done.url}")
        publication = done.publication
        facts = {"address": publication.page.address, "version": publication.number, "digest": publication.digest}
        return facts | {"out": str(folder), "url": done.url, "files": done.files}
