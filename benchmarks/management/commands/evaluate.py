import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from django.conf import settings
from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, evaluations, exchange, runs
from benchmarks.cli.base import dollars_argument, finish_free_validations
from benchmarks.evaluations import actions, planner, run_reference
from benchmarks.evaluations.config import evaluation_file
from benchmarks.exchange.imports import datasets
from benchmarks.models import Benchmark
from benchmarks.runs.models import Run
from benchmarks.runs.setups.resolver import normalize_name
from fullbench.cli import base
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.text import format_count
from fullbench.util.yaml_files import Document, did_you_mean
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member


class Command(base.Command):
    help = "Run an evaluation's setups on a private benchmark, reusing every verdict that it can."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "name", metavar="NAME", nargs="?", help="the evaluation, or its file; default: the only one. Or FROM."
        )
        parser.add_argument("--benchmark", metavar="NAME", help="default: this checkout's")
        parser.add_argument(
            "--task", metavar="TASK", action="extend", nargs="+", help="only these commits, or pull requests' numbers"
        )
        parser.add_argument("--from", metavar="FROM", help=f"import and use these tasks: {exchange.PLACE}")
        parser.add_argument("--setup", metavar="TOOL:MODEL", action="extend", nargs="+", help="in the place of a file")
        parser.add_argument("--attempts", metavar="K", type=base.whole_number(1, 100), help="with --setup; default: 3")
        parser.add_argument("--accept-deviations", metavar="WHY", default="", help="from a strict run-reference.toml")
        exchange.add_registry_options(parser)
        parser.add_argument(
            "--budget", metavar="USD", type=dollars_argument, help="in the place of the file's; default: 100"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show the setups, the cells and the cost")
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")

    def act(self, **options: Any) -> base.JsonFields:
        member, typed, place = local_member(), options["name"], options["from"]
        if typed and not place and datasets.is_dataset_location(typed):
            typed, place = None, typed
        name, text, shown = _evaluation(typed, options["setup"], options["attempts"])
        chosen = [each for given in options["task"] or () for each in given.split(",") if each.strip()]
        if options["task"] and not chosen:
            raise Refusal(Code.USAGE, "--task names no task.", "Leave it out to run all that are ready.")
        if place:
            evaluation_file.parse_evaluation(Document(text, shown))
            benchmark, chosen = self._imported(member, place, chosen, options)
        else:
            benchmark = checkouts.its_benchmark(member, options["benchmark"])
        finish_free_validations(self.terminal, benchmark)
        plan = planner.plan_evaluation(member, benchmark, name, text, chosen, options["budget"], shown)
        evaluations.show_plan(self.terminal, summary := plan.summary())
        if options["dry_run"]:
            for variable in summary.missing_keys:
                self.terminal.announce(f"To start it, set {variable}, or store a key with `fullbench key`.")
            return summary.as_json()
        plan.card(options["accept_deviations"])
        actions.require_keys(plan)
        ledger.require_balance(member.workspace, summary.credits)
        if summary.to_run and not options["yes"]:
            self.terminal.confirm("Start?")
        run = actions.start_evaluation(member, plan, accepted=options["accept_deviations"])
        trouble = runs.see_through(self.terminal, member, run)
        fields = evaluations.report(self.terminal, run)
        if run.card:
            card = Path(settings.DATA_DIR, "runs", f"{benchmark}-{run.number}", run_reference.CARD)
            storage.write_atomically(
                card, json.dumps({**run.card, "run": str(run), "tasks": _digests(run)}, indent=2).encode()
            )
            self.terminal.say(f"Its run card, with {format_count(len(run.card['deviations']), 'deviation')}: {card}")
            fields |= {"run_card": str(card), "deviations": run.card["deviations"]}
        evaluations.send_on(self.terminal, member)
        if trouble:
            self.terminal.announce(trouble, "yellow")
        return fields

    def _imported(
        self, member: Member, place: str, chosen: list[str], options: dict[str, Any]
    ) -> tuple[Benchmark, list[str]]:
        with datasets.open_dataset(member, place, options["registry"], options["any_runner"]) as dataset:
            known = {task.name.lower(): task for task in dataset.tasks}
            if unknown := [each for each in chosen if each.strip().lower() not in known]:
                raise Refusal(
                    Code.NOT_FOUND,
                    f"{place} has no task {unknown[0][:80]!r}.",
                    did_you_mean(unknown[0], list(known)[:50]),
                )
            wanted = [known[name] for name in dict.fromkeys(each.strip().lower() for each in chosen)] or dataset.tasks
            benchmark, tasks = exchange.bring_in(
                self.terminal,
                member,
                replace(dataset, tasks=wanted),
                options["benchmark"] or "",
                retries=False,
                may_spend=not options["dry_run"],
            )
        if not (valid := [each["sha"] for each in tasks if each["state"] == "valid"]):
            raise Refusal(
                Code.NO_TASKS, f"No task of {place} is valid.", f"`fullbench import {place}` says what each needs."
            )
        return benchmark, valid


def _evaluation(typed: str | None, setups: list[str] | None, attempts: int | None) -> tuple[str, str, str]:
    """Its name, its text, and what to call that in an error."""
    if setups and not typed:
        blocks = [
            {"tool": normalize_name(each).partition(":")[0], "model": each.partition(":")[2].strip() or None}
            for each in setups
        ]
        given = {
            "attempts": attempts or 3,
            "blocks": [{key: value for key, value in block.items() if value} for block in blocks],
        }
        return "setups", yaml.safe_dump(given, sort_keys=False), "--setup"
    if setups or attempts:
        raise Refusal(
            Code.USAGE, "--setup and --attempts take the place of an evaluation's file.", "Give one or the other."
        )
    if not typed and not checkouts.settings_file(checkouts.top()):
        raise Refusal(
            Code.USAGE,
            "Say what to run.",
            "Give --setup TOOL:MODEL or an evaluation's file, or run `fullbench init` in a checkout.",
        )
    path = checkouts.evaluation_file(typed)
    return path.stem, checkouts.text_of(path), checkouts.shown(path)


def _digests(run: Run) -> dict[str, str]:
    return dict(run.version.tasks.values_list("ref", "imported_digest"))
