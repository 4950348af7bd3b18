import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from benchmarks.cli import runs, tasks
from benchmarks.creation import create
from benchmarks.models import Benchmark
from benchmarks.reports import figures
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import CatalogueEntry, Setup, Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.setups import credentials
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.tasks import exclusions
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import draft_costs, spec_actions
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import site
from fullbench.workspaces.models import Member
from mining import dates, sources
from publishing import cli
from publishing.actions import addresses, conditions, publications
from publishing.models import Page, Publication
from publishing.quickstart import budget_window, sample
from sandboxes.diagnostics import egress
from sandboxes.providers.table import PROVIDERS

SCRIPTED = ["claude-code:scripted-owl", "codex:scripted-wren", *CONTROLS]
REAL = {
    "anthropic": "claude-code:claude-sonnet-5-5",
    "openai": "codex:gpt-6.2-sol",
    "openrouter": "opencode:google/gemini-4-argon",
}

_TOO_THIN = "The commit message says too little to serve as a spec, and nobody wrote one."
_UNPUBLISHED = {"address": None, "snapshot": None, "keys": None}


class Quickstart:
    """Each step skips what is already done, so running it again goes on from where it stopped."""

    def __init__(
        self, terminal: Terminal, member: Member, typed: str | None, since: date | None, until: date | None
    ) -> None:
        self.terminal, self.member, self.is_sample = terminal, member, not typed
        self.seconds: dict[str, float] = {}
        repository = sources.resolve_repository(typed, allow_local=True) if typed else sample.ensure()
        known = Benchmark.objects.of(member).filter(source__repository=repository).first()
        if known and not since and not until:
            since, until = known.source.since, known.source.until
        since = since or dates.default_window_start(until)
        name = (
            known.name
            if known
            else create.unused_name(repository.rpartition("/")[2], Benchmark.objects.values_list("name", flat=True))
        )
        self.benchmark = create.create_or_update(member, name, repository, "", since, until)

    def url(self) -> str:
        return (
            site.origin() + (Page.objects.filter(benchmark=self.benchmark).first() or self.benchmark).get_absolute_url()
        )

    def run(self, scripted: bool, budget: int | None, confirmed: bool) -> JsonFields:
        scripted = scripted or self.is_sample
        entrants = SCRIPTED if scripted else self._real_entrants()
        egress.require_closed()
        self._make_tasks(confirmed, _left_of(budget, self.benchmark), may_spend=not scripted)
        budget = _left_of(budget, self.benchmark)
        with self._timing("freeze"):
            version = runs.freeze(self.terminal, self.member, self.benchmark)
            earlier = [setup.facts for setup in Setup.objects.filter(entrant__run__version=version)]
            if entrants and any(facts.agent and facts.is_scripted != scripted for facts in earlier):
                version = runs.freeze(self.terminal, self.member, self.benchmark, again=True)
        if budget and entrants and not scripted and not _has_run(version, entrants):
            version = self._fitted(version, Order(entrants, budget=budget), confirmed)
        fields = {"name": self.benchmark.name, "version": version.number, "seconds": self.seconds, **_UNPUBLISHED}
        if not entrants:
            variables = [PROVIDERS[name].key_variable for name in REAL]
            self.terminal.announce(
                f"\nThe tasks are ready. To measure real models, set {' or '.join(variables)} and run this again. "
                "To see a demonstration, add --scripted."
            )
            return fields
        with self._timing("run"):
            trouble = ""
            if not _has_run(version, entrants):
                trouble = runs.run(
                    self.terminal, self.member, version, Order(entrants, budget=budget), confirmed or scripted
                )
            fields |= runs.report(self.terminal, version)
        if trouble:
            raise Refusal(Code.RUN_UNFINISHED, trouble)
        with self._timing("publish"):
            return fields | self._publish(version)

    def _real_entrants(self) -> list[str]:
        """Returns an entrant for each provider that has a key: the usual one, or else another that is on offer."""
        chosen = []
        for provider, usual in REAL.items():
            if not credentials.has_key(self.member.workspace, PROVIDERS[provider]):
                continue
            client = usual.partition(":")[0]
            entries = CatalogueEntry.objects.on_offer().filter(provider=provider).exclude(output_price=None)
            offered = [f"{client}:{each.model}" for each in entries.order_by("output_price") if client in each.clients]
            if usual in offered:
                chosen.append(usual)
            elif offered:
                self.terminal.announce(
                    f"{usual} is no longer on offer. The cheapest that is, {offered[0]}, runs instead."
                )
                chosen.append(offered[0])
            else:
                self.terminal.announce(f"The catalogue has no model of {PROVIDERS[provider].title} on offer.")
        return chosen

    def _fitted(self, version: Version, order: Order, confirmed: bool) -> Version:
        source = self.benchmark.source
        if not (since := budget_window.proposal(self.terminal, self.member, version, order, confirmed)):
            return version
        sources.move_window(self.member, source, since, source.until)
        tasks.mine(self.terminal, self.member, self.benchmark)
        return runs.freeze(self.terminal, self.member, self.benchmark)

    def _make_tasks(self, confirmed: bool, budget: int | None, may_spend: bool) -> None:
        terminal, member, benchmark = self.terminal, self.member, self.benchmark
        with self._timing("mine"):
            tasks.mine(terminal, member, benchmark)
        with self._timing("specs"):
            tasks.draft(terminal, member, benchmark, confirmed, budget, may_spend)
            spec_actions.approve_specs(member, benchmark)
            tasks.show_specs(terminal, benchmark, only_problems=True)
            for task in Task.objects.in_window(benchmark).filter(exclusion="", spec__is_thin=True, spec__leaks=[]):
                exclusions.exclude_commit(member, task, _TOO_THIN)
        with self._timing("validate"):
            wanted = Task.objects.in_window(benchmark).filter(exclusion="").exclude(spec__approved_at=None)
            tasks.validate(terminal, member, benchmark, [task for task in wanted if task.validity != "invalid"], None)
            tasks.show_validations(terminal, benchmark, list(wanted.all()))

    def _publish(self, version: Version) -> JsonFields:
        benchmark, source = self.benchmark, self.benchmark.source
        page = Page.objects.filter(benchmark=benchmark).first()
        taken = [*addresses.RESERVED, *Page.objects.values_list("address", flat=True)]
        address = page.address if page else create.unused_name(benchmark.name, taken)
        title = page.title if page else publications.default_title(benchmark)
        publication = Publication.objects.filter(version=version).first()
        if source.is_private:
            self.terminal.announce("\nA benchmark of a local path is private, so it ends at this report.")
            return {}
        if not publication and (short := conditions.unmet_minimums(version_scores.load_standings(version))):
            self.terminal.announce(
                "\nThat is under the minimums for publishing. To publish it, labelled as a small sample:\n"
                f"  {conditions.settings_to_meet(short)} fullbench publish {benchmark} --address {address} --title TITLE"
            )
            return {}
        publication = publication or publications.publish(
            self.member, version, address, title, page.description if page else ""
        )
        fields = cli.show_publication(self.terminal, publication)
        if not cli.verify_and_report(self.terminal, fields["snapshot"], fields["keys"])["ok"]:
            raise Refusal(
                Code.NOT_VERIFIED,
                "The published snapshot does not verify.",
                NextStep("See which check fails.", "fullbench verify"),
            )
        return fields

    @contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.seconds[step] = round(time.monotonic() - started, 1)
        self.terminal.note(f"[{step}: {figures.duration(self.seconds[step])}]\n")


def _left_of(budget: int | None, benchmark: Benchmark) -> int | None:
    """Returns what drafting has left of the one budget that covers the whole journey."""
    return max(1, budget - draft_costs.spent_microdollars(benchmark)) if budget else None


def _has_run(version: Version, entrants: list[str]) -> bool:
    return any(
        {entrant.setup.facts.name for entrant in run.entrants.all()} == set(entrants) and run.is_fully_graded()
        for run in version.runs.all()
    )
