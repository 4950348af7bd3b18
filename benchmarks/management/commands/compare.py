"""`fullbench compare`, which says whether a checkout's agent files work better or worse than a base commit's."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, reports, runs
from benchmarks.cli.base import dollars_argument, finish_free_validations
from benchmarks.evaluations import comparisons, plan_summaries, planner
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.evaluation_plan import EvaluationPlan
from benchmarks.reports import comparison_report
from benchmarks.reports.comparison_report import Change
from benchmarks.reports.report_files import Section
from benchmarks.runs.costs.caps import DEFAULT_BUDGET_MICRODOLLARS
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_list
from fullbench.util.yaml_files import Document
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member

_TITLE = "Did the change to the agent files help?"


class Command(base.Command):
    help = "Evaluate this checkout's agent files against a commit's. It exits 1 only if they are worse."
    # CI must be able to tell a worse change from a check that could not run.
    refusal_status = 2

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "name", metavar="NAME", nargs="?", help="the evaluation, or its file; default: the only one"
        )
        parser.add_argument("--base", metavar="REF", required=True, help="the branch, tag or commit to compare with")
        parser.add_argument("--budget", metavar="USD", type=dollars_argument, help="replaces the file's; default: 100")
        reports.add_file_options(parser)
        parser.add_argument("--dry-run", action="store_true", help="only show the cells and the cost")
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")

    def act(self, **options: Any) -> base.JsonFields:
        member = local_member()
        checkout = checkouts.require_folder().parent
        path = checkouts.find_evaluation_file(options["name"])
        file = evaluation_file.parse_evaluation(Document(checkouts.read_text(path), checkouts.display_path(path)))
        listed = comparisons.list_comparisons(member, file, options["base"], checkout)
        changed = {number: each for number, each in enumerate(listed, 1) if each.differences}
        if not changed:
            note = comparisons.describe_unchanged(options["base"], checkout)
            self.terminal.say(note)
            reports.write_files(self.terminal, options, _TITLE, [], note)
            return {"verdict": Change.UNCHANGED, "spent_microdollars": 0, "comparisons": []}

        benchmark = checkouts.find_benchmark(member, None)
        finish_free_validations(self.terminal, benchmark)
        # The budget is for all of them together.
        whole = (
            options["budget"] or file.budget_microdollars or (DEFAULT_BUDGET_MICRODOLLARS if len(changed) > 1 else None)
        )
        budget = whole and max(1, whole // len(changed))
        plans = [
            planner.plan_evaluation(
                member,
                benchmark,
                f"{path.stem[:45]}-compare-{number}",
                comparison.text,
                (),
                budget,
                f"{path.name}, as compared",
                checkout,
            )
            for number, comparison in changed.items()
        ]
        notes = [f"The change is to {format_list(each.differences, 10)}." for each in changed.values()]
        for comparison, note, plan in zip(changed.values(), notes, plans, strict=True):
            self.terminal.announce(f"\n{comparison.label}", "bold")
            self.terminal.announce(note)
            runs.show_estimate(self.terminal, plan)
            if options["dry_run"]:
                runs.show_obstacles(self.terminal, plan)
        if options["dry_run"]:
            return {"verdict": None, "comparisons": [plan_summaries.summarize_plan(plan).as_json() for plan in plans]}
        return self._run(member, plans, notes, options)

    def _run(
        self, member: Member, plans: list[EvaluationPlan], notes: list[str], options: dict[str, Any]
    ) -> base.JsonFields:
        for plan in plans:
            runs.confirm(self.terminal, plan, confirmed=True)
        if not options["yes"] and any(plan.attempts_to_run for plan in plans):
            self.terminal.confirm("Start?")
        sections: list[Section] = []
        fields: list[base.JsonFields] = []
        problems = []
        for plan, note in zip(plans, notes, strict=True):
            status = runs.confirm_and_run(self.terminal, member, plan, confirmed=True)
            change, section = comparison_report.judge(reports.section_of_run(status.run))
            section = section._replace(notes=[note, *section.notes])
            sections.append(section)
            answer = {"verdict": change, "conclusion": section.conclusion, "next_step": section.next_step}
            fields.append(reports.show_section(self.terminal, section) | answer | {"trade_off": section.trade_off})
            if problem := runs.explain_unfinished(status):
                self.terminal.announce(f"{problem}\n{runs.resume_advice(status)}", "yellow")
                # A budget that is spent leaves the question open. Any other cause means that the check did not work.
                if len(section.report.results.ranked) < 2 and not status.is_budget_spent:
                    problems.append(problem)
        reports.write_files(self.terminal, options, _TITLE, sections)
        runs.sync_runs(self.terminal, member)
        verdict = comparison_report.combine([each["verdict"] for each in fields])
        if problems and verdict != Change.WORSE:
            raise Refusal(Code.RUN_UNFINISHED, f"The comparison has no result. {problems[0]}")
        self.exit_status = 1 if verdict == Change.WORSE else 0
        spent = sum(each["spent_microdollars"] for each in fields)
        return {"verdict": verdict, "spent_microdollars": spent, "comparisons": fields}
