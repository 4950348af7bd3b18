"""`fullbench evaluate`, which runs an evaluation on a private benchmark, or on tasks that it imports first."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from django.conf import settings
from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, imports, reports, runs, suites
from benchmarks.cli.base import dollars_argument, finish_free_validations, split_commas, split_setup
from benchmarks.evaluations import plan_summaries, planner, run_reference
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.plan_summaries import PlanSummary
from benchmarks.exchange.imports import datasets
from benchmarks.exchange.imports.datasets import Dataset
from benchmarks.models import Benchmark
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.reports.report_files import Section
from benchmarks.runs.launch import launcher
from benchmarks.runs.models import Run
from benchmarks.suites import suite_runs
from benchmarks.suites.models import Suite
from benchmarks.tasks.grades import Grade
from benchmarks.tasks.models import Validity
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.text import format_count
from fullbench.util.yaml_files import Document, did_you_mean
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member


class _Evaluation(NamedTuple):
    """The evaluation to run, which comes from a file or from `--setup`."""

    name: str
    text: str
    # What an error calls the text.
    file_name: str


class Command(base.Command):
    help = "Run an evaluation's setups on a private benchmark, reusing every verdict that it can."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "name", metavar="NAME", nargs="?", help="the evaluation, or its file; default: the only one. Or FROM."
        )
        parser.add_argument("--benchmark", metavar="NAME", help="or a private suite; default: this checkout's")
        parser.add_argument(
            "--task", metavar="TASK", action="extend", nargs="+", help="only these commits, or pull requests' numbers"
        )
        parser.add_argument("--from", metavar="FROM", help=f"import and use these tasks: {imports.LOCATION_HELP}")
        parser.add_argument("--setup", metavar="TOOL:MODEL", action="extend", nargs="+", help="instead of a file")
        parser.add_argument("--attempts", metavar="K", type=base.whole_number(1, 100), help="with --setup; default: 3")
        parser.add_argument("--accept-deviations", metavar="WHY", default="", help="from a strict run-reference.toml")
        imports.add_registry_options(parser)
        parser.add_argument("--budget", metavar="USD", type=dollars_argument, help="replaces the file's; default: 100")
        parser.add_argument("--dry-run", action="store_true", help="only show the setups, the cells and the cost")
        reports.add_file_options(parser)
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")

    def act(self, **options: Any) -> base.JsonFields:
        member = local_member()
        name = options["name"]
        location = options["from"]
        if name and not location and datasets.is_dataset_location(name):
            name, location = None, name
        evaluation = _load_evaluation(name, options["setup"], options["attempts"])
        task_refs = split_commas(options["task"])
        if options["task"] and not task_refs:
            raise Refusal(Code.USAGE, "--task names no task.", "Leave it out to run all that are ready.")
        if location:
            # A mistake in the file is refused before the slow import.
            evaluation_file.parse_evaluation(Document(evaluation.text, evaluation.file_name))
            benchmark, task_refs = self._import_tasks(member, location, task_refs, options)
        elif suite := Suite.objects.of(member).filter(name=(options["benchmark"] or "").strip().lower()).first():
            return self._evaluate_suite(member, suite, evaluation, options)
        else:
            benchmark = checkouts.find_benchmark(member, options["benchmark"])
        finish_free_validations(self.terminal, benchmark)

        plan = planner.plan_evaluation(
            member,
            benchmark,
            evaluation.name,
            evaluation.text,
            task_refs,
            options["budget"],
            evaluation.file_name,
            checkouts.find_root(),
        )
        plan = replace(plan, deviations_accepted_because=options["accept_deviations"])
        summary = plan_summaries.summarize_plan(plan)
        self._show_setups(summary)
        runs.show_estimate(self.terminal, plan)
        if options["dry_run"]:
            runs.show_obstacles(self.terminal, plan)
            return summary.as_json()

        status = runs.confirm_and_run(self.terminal, member, plan, options["yes"])
        fields = reports.show_evaluation_report(self.terminal, reports.section_of_run(status.run), options)
        fields |= self._write_card(benchmark, status.run)
        runs.sync_runs(self.terminal, member)
        if problem := runs.explain_unfinished(status):
            self.terminal.announce(f"{problem}\n{runs.resume_advice(status)}", "yellow")
        return fields

    def _evaluate_suite(
        self, member: Member, suite: Suite, evaluation: _Evaluation, options: dict[str, Any]
    ) -> base.JsonFields:
        if options["task"]:
            raise Refusal(Code.USAGE, "An evaluation of a suite runs all its tasks.", "Leave --task out.")
        plan = suite_runs.plan_suite_evaluation(
            member,
            suite,
            evaluation.name,
            evaluation.text,
            options["budget"],
            evaluation.file_name,
            checkouts.find_root(),
        )
        if options["dry_run"]:
            return suites.show_dry_run(self.terminal, plan)
        runs.show_estimate(self.terminal, plan)
        runs.confirm(self.terminal, plan, options["yes"])
        started = launcher.start_group(member, plan)
        runs.wait_for_runs(self.terminal, member, started)
        report = EvaluationReport(suite_runs.merge_records(suite, list(started)))
        fields = reports.show_evaluation_report(self.terminal, Section.of(report), options)
        runs.sync_runs(self.terminal, member)
        suites.show_ending(self.terminal, started)
        return fields

    def _show_setups(self, summary: PlanSummary) -> None:
        # The estimate gives the total, so a setup's own count is news only where the setups differ.
        setups_differ = len({setup.reused for setup in summary.setups}) > 1
        for setup in summary.setups:
            counts = f"  ({setup.cells - setup.reused:,} to run, {setup.reused:,} reused)" if setups_differ else ""
            self.terminal.say(f"{setup.name}{counts}", "bold")
            for line in (*setup.about, *setup.texts):
                self.terminal.say(f"  {line}", "dim")
        self.terminal.say()

    def _import_tasks(
        self, member: Member, location: str, task_names: list[str], options: dict[str, Any]
    ) -> tuple[Benchmark, list[str]]:
        """Imports and validates the named tasks of the dataset at `location`, or all its tasks if none is named.

        Returns the private benchmark that holds them, and the commit ids of the tasks that are valid and not unfair.
        Refuses if there is none.
        """
        with datasets.open_dataset(member, location, options["registry"], options["any_runner"]) as dataset:
            benchmark, tasks = imports.import_dataset(
                self.terminal,
                member,
                _with_only_tasks(dataset, location, task_names),
                options["benchmark"] or "",
                retry_invalid=False,
                may_spend=not options["dry_run"],
            )
        valid_shas = [task["sha"] for task in tasks if task["state"] == Validity.VALID]
        if not valid_shas:
            advice = f"`fullbench import {location}` says what each needs."
            raise Refusal(Code.NO_TASKS, f"No task of {location} is valid.", advice)
        unfair_shas = set(benchmark.tasks.filter(grade=Grade.UNFAIR).values_list("commit__sha", flat=True))
        fair_shas = [sha for sha in valid_shas if sha not in unfair_shas]
        advice = f"`fullbench audit {benchmark}` says why."
        if not fair_shas:
            raise Refusal(Code.NO_TASKS, f"Every valid task of {location} is unfair.", advice)
        if left_out := len(valid_shas) - len(fair_shas):
            self.terminal.announce(f"Left out as unfair: {format_count(left_out, 'task')}. {advice}", "yellow")
        return benchmark, fair_shas

    def _write_card(self, benchmark: Benchmark, run: Run) -> base.JsonFields:
        """Writes the run card to the data folder, and returns the card's path and deviations for `--json`.

        For a run that has no run card, it writes nothing and returns an empty dictionary.
        """
        if not run.card:
            return {}
        path = Path(settings.DATA_DIR, "runs", f"{benchmark}-{run.number}", run_reference.CARD_FILE_NAME)
        task_digests = dict(run.version.tasks.values_list("ref", "imported_digest"))
        card = {**run.card, "run": str(run), "tasks": task_digests}
        storage.write_atomically(path, json.dumps(card, indent=2).encode())
        self.terminal.say(f"Its run card, with {format_count(len(card['deviations']), 'deviation')}: {path}")
        return {"run_card": str(path), "deviations": card["deviations"]}


def _with_only_tasks(dataset: Dataset, location: str, task_names: list[str]) -> Dataset:
    """Returns a copy of a dataset with only the named tasks, or all if none is named. Refuses an unknown name."""
    tasks_by_name = {task.name.lower(): task for task in dataset.tasks}
    selected = {}
    for typed in task_names:
        name = typed.strip().lower()
        if name not in tasks_by_name:
            suggestion = did_you_mean(typed, list(tasks_by_name)[:50])
            raise Refusal(Code.NOT_FOUND, f"{location} has no task {typed[:80]!r}.", suggestion)
        selected[name] = tasks_by_name[name]
    return replace(dataset, tasks=list(selected.values()) or dataset.tasks)


def _load_evaluation(name: str | None, setups: list[str] | None, attempts: int | None) -> _Evaluation:
    if setups and not name:
        return _Evaluation("setups", _setups_as_yaml(setups, attempts or 3), "--setup")
    if setups or attempts:
        message = "--setup and --attempts take the place of an evaluation's file."
        raise Refusal(Code.USAGE, message, "Give one or the other.")
    if not name and not checkouts.find_settings_file(checkouts.find_root()):
        advice = "Give --setup TOOL:MODEL or an evaluation's file, or run `fullbench init` in a checkout."
        raise Refusal(Code.USAGE, "Say what to run.", advice)
    path = checkouts.find_evaluation_file(name)
    return _Evaluation(path.stem, checkouts.read_text(path), checkouts.display_path(path))


def _setups_as_yaml(setups: list[str], attempts: int) -> str:
    blocks = []
    for setup in setups:
        tool, model = split_setup(setup)
        blocks.append({key: value for key, value in (("tool", tool), ("model", model)) if value})
    return yaml.safe_dump({"attempts": attempts, "blocks": blocks}, sort_keys=False)
