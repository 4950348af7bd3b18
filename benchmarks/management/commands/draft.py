"""`fullbench draft`, which drafts the missing specs."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.cli.base import BenchmarkCommand, dollars_argument
from benchmarks.tasks.specs import draft_costs, drafters
from benchmarks.tasks.specs.draft_requests import DraftRequest
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Draft a spec for each eligible commit that has none, asking first if a stored key would pay."
    name_is_optional = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--budget", metavar="USD", type=dollars_argument, help="pause at this model cost; default: 100"
        )
        parser.add_argument(
            "--model", metavar="PROVIDER:MODEL", default="", help="send the code to this model, for every unedited spec"
        )
        parser.add_argument("--endpoint", metavar="URL", default="", help="the base URL of a local or Azure model")
        parser.add_argument("--again", action="store_true", help="also draft again each spec that nobody has edited")
        parser.add_argument("--dry-run", action="store_true", help="only show the estimate, and spend nothing")
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        model = drafters.parse_model_choice(options["model"], options["endpoint"])
        request = DraftRequest(again=options["again"], model=model)
        if options["dry_run"]:
            estimate = draft_costs.estimate_drafting(self.benchmark, request, options["budget"])
            self.terminal.announce(estimate.in_words if estimate else "Drafting costs you nothing.")
            return {"estimate": estimate.as_json() if estimate else None}
        spent = tasks.draft(
            self.terminal, self.member, self.benchmark, options["yes"], options["budget"], request=request
        )
        fields = tasks.show_specs(self.terminal, self.benchmark)
        suggestion = drafters.suggest_model(self.member.workspace)
        if suggestion and self.benchmark.can.draft_specs and not request.drafter(self.benchmark):
            self.terminal.say(
                f"To have a model draft them: fullbench draft {self.benchmark} --model {suggestion}", "dim"
            )
        return {**fields, "spent_microdollars": spent}
