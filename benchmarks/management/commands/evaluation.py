"""`fullbench evaluation`, which creates or validates an evaluation's file, or prints its schema or a run's report."""

import json
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, reports, starter_files
from benchmarks.cli.base import split_setup
from benchmarks.evaluations import planner, run_history, setup_descriptions
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.lifecycle import file_schemas
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.resolved import ResolvedSetup
from benchmarks.runs.setups.workspace_clients import WorkspaceClients
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.util.yaml_files import Document, did_you_mean
from fullbench.workspaces.local import local_member
from mining.models import Source


class Command(base.Command):
    help = "Create or validate an evaluation's file, print its schema, or show a run's report."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["create", "validate", "report", "schema"])
        parser.add_argument(
            "name", metavar="NAME", nargs="?", help="the evaluation, or its file; default: all, or the newest"
        )
        parser.add_argument("--setup", metavar="TOOL:MODEL", action="extend", nargs="+", help="for create: its blocks")
        parser.add_argument("--benchmark", metavar="NAME", help="for report; default: this checkout's")
        parser.add_argument(
            "--run", metavar="N", type=base.whole_number(1, 10**9), help="for report; default: the newest"
        )
        reports.add_file_options(parser)

    def act(self, **options: Any) -> base.JsonFields:
        name = options["name"]
        if options["action"] == "create":
            return self._create(name, options["setup"] or [])
        if options["action"] == "validate":
            return self._validate(name)
        if options["action"] == "report":
            return self._show_report(name, options)
        schema = file_schemas.json_schema("benchmark" if name == "benchmark" else "evaluation")
        self.terminal.say(json.dumps(schema, indent=2))
        return schema

    def _create(self, name: str | None, typed_setups: list[str]) -> base.JsonFields:
        if not name:
            raise Refusal(Code.USAGE, "Name the evaluation.", "For example: fullbench evaluation create efforts")
        setups = [split_setup(setup) for setup in typed_setups]
        clients = WorkspaceClients(local_member().workspace).names()
        for tool, model in setups:
            if tool not in (clients if model else CONTROLS):
                suggestion = "" if tool in clients else did_you_mean(tool, clients)
                raise Refusal(Code.USAGE, f"A setup is TOOL:MODEL. {suggestion}".strip())
        path = starter_files.write_evaluation(checkouts.require_folder(), evaluation_file.clean_name(name), setups)
        self.terminal.say(f"Wrote {checkouts.display_path(path)}")
        self.terminal.next(f"fullbench evaluate {path.stem} --dry-run")
        return {"name": path.stem, "path": str(path)}

    def _show_report(self, name: str | None, options: dict[str, Any]) -> base.JsonFields:
        benchmark = checkouts.find_benchmark(local_member(), options["benchmark"], require_current=False)
        evaluation_name = evaluation_file.clean_name(Path(name).name) if name else ""
        run = run_history.get_run(benchmark, options["run"], evaluation_name)
        return reports.show_evaluation_report(self.terminal, reports.section_of_run(run), options)

    def _validate(self, name: str | None) -> base.JsonFields:
        if name and Path(name).stem == "benchmark":
            path = Path(name) if Path(name).is_file() else checkouts.require_folder() / "benchmark.yaml"
            checkouts.read_settings(local_member(), path)
            self.terminal.say(f"{checkouts.display_path(path)} is sound.")
            return {"ok": True, "evaluations": []}
        paths = [] if name else checkouts.list_evaluation_files()
        # With no name and no files, this refuses and says how to write one.
        paths = paths or [checkouts.find_evaluation_file(name)]
        return {"ok": True, "evaluations": [self._validate_evaluation(path) for path in paths]}

    def _validate_evaluation(self, path: Path) -> base.JsonFields:
        document = Document(checkouts.read_text(path), checkouts.display_path(path))
        file = evaluation_file.parse_evaluation(document)
        setups = _expand_in_checkout(document, file)
        self.terminal.say(f"{document.name} is sound: {format_count(len(setups), 'setup')}.")
        for setup in setups:
            self.terminal.say(f"  {setup.name}", "dim")
        for caution in dict.fromkeys(step.caution for setup in setups for step in setup.steps if step.caution):
            self.terminal.say(caution, "yellow")
        setup_fields = [
            {
                "name": setup.name,
                "identity": setup.facts.identity,
                "about": setup_descriptions.describe_setup(setup.facts),
            }
            for setup in setups
        ]
        return {"name": path.stem, "attempts": file.attempts, "setups": setup_fields}


def _expand_in_checkout(document: Document, file: evaluation_file.EvaluationFile) -> list[ResolvedSetup]:
    """Returns the setups that an evaluation's file expands into.

    If the current git checkout has a benchmark settings file, the evaluation is checked against those settings, and
    against the benchmark's tasks if the benchmark exists.
    """
    member = local_member()
    root = checkouts.find_root()
    source = None
    tasks = []
    if settings_path := checkouts.find_settings_file(root):
        settings = checkouts.read_settings(member, settings_path)
        repository = checkouts.resolve_repository(member, settings, root)
        source = Source(repository=repository, is_private=True, settings=settings.parsed_settings.as_json())
        if benchmark := checkouts.find_private_benchmark(member, settings.name, repository):
            tasks = planner.tasks_named_in(file, document, benchmark)
    return Matrix(document, file, member.workspace, source, tasks, root).setups()
