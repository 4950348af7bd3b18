import json
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, evaluations
from benchmarks.evaluations import actions, planner, setup_descriptions
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.lifecycle import file_schemas
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.resolver import normalize_name
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.util.yaml_files import Document, did_you_mean
from fullbench.workspaces.local import local_member
from mining.models import Source
from sandboxes.clients import CLIENTS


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

    def act(self, **options: Any) -> base.JsonFields:
        name = options["name"]
        if options["action"] == "schema":
            schema = file_schemas.json_schema("benchmark" if name == "benchmark" else "evaluation")
            self.terminal.say(json.dumps(schema, indent=2))
            return schema
        if options["action"] == "report":
            benchmark = checkouts.its_benchmark(local_member(), options["benchmark"], as_it_stands=True)
            run = actions.get_run(
                benchmark, options["run"], evaluation_file.clean_name(Path(name).name) if name else ""
            )
            return evaluations.report(self.terminal, run)
        if options["action"] == "create":
            return self._create(name, options["setup"] or [])
        if name and Path(name).stem == "benchmark":
            given = Path(name) if Path(name).is_file() else checkouts.folder() / "benchmark.yaml"
            checkouts.read_settings(local_member(), given)
            self.terminal.say(f"{checkouts.shown(given)} is sound.")
            return {"ok": True, "evaluations": []}
        paths = (
            [checkouts.evaluation_file(name)]
            if name
            else checkouts.evaluation_files() or [checkouts.evaluation_file(None)]
        )
        return {"ok": True, "evaluations": [self._validate(path) for path in paths]}

    def _create(self, name: str | None, setups: list[str]) -> base.JsonFields:
        if not name:
            raise Refusal(Code.USAGE, "Name the evaluation.", "For example: fullbench evaluation create efforts")
        blocks = [(normalize_name(each).partition(":")[0], each.partition(":")[2].strip()) for each in setups]
        for tool, model in blocks:
            if not (tool in CLIENTS and model) and not (tool in CONTROLS and not model):
                raise Refusal(
                    Code.USAGE,
                    f"A setup is TOOL:MODEL. {'' if tool in CLIENTS else did_you_mean(tool, CLIENTS)}".strip(),
                )
        path = checkouts.write_evaluation(checkouts.folder(), evaluation_file.clean_name(name), blocks)
        self.terminal.say(f"Wrote {checkouts.shown(path)}")
        self.terminal.next(f"fullbench evaluate {path.stem} --dry-run")
        return {"name": path.stem, "path": str(path)}

    def _validate(self, path: Path) -> base.JsonFields:
        member, document = local_member(), Document(checkouts.text_of(path), checkouts.shown(path))
        file = evaluation_file.parse_evaluation(document)
        source = None
        tasks = []
        if found := checkouts.settings_file(checkouts.top()):
            given = checkouts.read_settings(member, found)
            repository = checkouts.repository_of(member, given, checkouts.top())
            source = Source(repository=repository, is_private=True, settings=given.parsed_settings.as_json())
            if benchmark := checkouts.mined_from(member, given.name, repository):
                tasks = planner.tasks_named_in(file, document, benchmark)
        contenders = Matrix(document, file, member.workspace, source, tasks).setups()
        self.terminal.say(f"{document.name} is sound: {format_count(len(contenders), 'setup')}.")
        for each in contenders:
            self.terminal.say(f"  {each.facts.name}", "dim")
        for caution in dict.fromkeys(step.caution for each in contenders for step in each.steps if step.caution):
            self.terminal.say(caution, "yellow")
        setups = [
            {"name": f.name, "identity": f.identity, "about": setup_descriptions.describe_setup(f)}
            for f in (each.facts for each in contenders)
        ]
        return {"name": path.stem, "attempts": file.attempts, "setups": setups}
