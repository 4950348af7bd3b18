"""`fullbench export`, which writes a version's tasks in another runner's format."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand, finish_free_validations
from benchmarks.exchange import registries
from benchmarks.exchange.exports import exporter, output_folder
from fullbench.cli import files
from fullbench.cli.base import JsonFields, whole_number
from fullbench.util.text import format_count


class Command(BenchmarkCommand):
    help = "Write a version's tasks for Harbor, BenchFlow or SWE-bench, with what the format cannot hold."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("number", metavar="VERSION", nargs="?", type=whole_number(1, 10**6), help="default: newest")
        parser.add_argument(
            "--format", required=True, type=lambda text: text.lower().replace("-", ""), choices=exporter.FORMATS
        )
        parser.add_argument(
            "--out",
            metavar="DIR",
            type=files.disk_path,
            required=True,
            help="a new folder, or one that was exported to before",
        )
        parser.add_argument("--transcripts", action="store_true", help="write each attempt's too, as ATIF")
        parser.add_argument(
            "--as", metavar="NAME@VERSION", default="", help="its registry entry; default: the benchmark's"
        )
        parser.add_argument("--registry", metavar="FILE", help="to add that to; default: registry.json in DIR")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        finish_free_validations(self.terminal, self.benchmark)
        export = exporter.create_export(
            self.member, self.benchmark, options["number"], options["format"], options["transcripts"]
        )
        folder = options["out"]
        output_folder.save_export(export, folder)
        self._show_export(export, folder, options["transcripts"])
        registry = Path(options["registry"]).expanduser() if options["registry"] else folder / "registry.json"
        is_registered = self._add_registry_entry(export, folder, registry, options["as"])
        return {
            "format": export.format,
            "out": str(folder),
            "version": export.version.number if export.version else None,
            "tasks": [{"name": name, "digest": digest} for name, digest in export.digests.items()],
            "transcripts": export.transcripts,
            "losses": [loss.as_json() for loss in export.losses],
            "registry": str(registry) if is_registered else None,
        }

    def _show_export(self, export: exporter.Export, folder: Path, with_transcripts: bool) -> None:
        written = format_count(len(export.digests), "task")
        if with_transcripts:
            written += f" and {format_count(export.transcripts, 'transcript')}"
        self.terminal.say(f"Wrote {written} to {folder}, for {exporter.FORMATS[export.format]}.", "bold")
        self.terminal.say("What the format cannot hold, as in losses.json:")
        for loss in export.losses:
            self.terminal.say(f"  {exporter.format_loss(loss)}")
        if self.benchmark.is_private:
            self.terminal.say("The folder holds your code, its hidden tests and its fixes.", "yellow")

    def _add_registry_entry(self, export: exporter.Export, folder: Path, registry: Path, typed_entry: str) -> bool:
        """Adds an entry for the exported tasks to the registry.json file at `registry`, and returns whether it did.

        `typed_entry` is the entry's NAME@VERSION, which defaults to the benchmark's name and version number. An entry
        needs `folder` to be committed in a git checkout that has an origin. Otherwise this only prints advice.
        """
        name, _, version = typed_entry.strip().partition("@")
        version = version or str(export.version.number if export.version else 1)
        entry = registries.entry_for_export(name or self.benchmark.name, version, folder, export.digests)
        if not entry:
            advice = "For a registry entry, commit the folder in a checkout that has an origin, and export again."
            self.terminal.say(advice)
            return False
        registries.add_entry(registry, entry)
        self.terminal.say(f"{registry} has the entry {entry}. Push the tasks, and publish that file.")
        return True
