"""The quickstart's steps in order: mine, draft, validate, freeze, run and publish."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from benchmarks import credentials
from benchmarks.cli import reports, runs, tasks
from benchmarks.creation import create
from benchmarks.models import Benchmark
from benchmarks.reports import figures
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import CatalogueEntry, Setup, Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.results.run_status import RunState
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.tasks import exclusions
from benchmarks.tasks.models import Task, Validity
from benchmarks.tasks.specs import draft_costs, spec_actions
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import site
from fullbench.provider_rows import PUBLIC_ROWS
from fullbench.workspaces.models import Member, Workspace
from mining import dates, sources
from publishing import cli
from publishing.actions import addresses, conditions, publications
from publishing.models import Page, Publication
from publishing.quickstart import budget_window, sample
from publishing.snapshot.sample_size import Minimum
from sandboxes.diagnostics import egress
from sandboxes.providers.table import PROVIDERS

SCRIPTED_AGENTS = ["claude-code:scripted-owl", "codex:scripted-wren"]
SCRIPTED_ENTRANTS = [*SCRIPTED_AGENTS, *CONTROLS]
DEFAULT_ENTRANT_BY_PROVIDER = {name: f"{row.client}:{row.model}" for name, row in PUBLIC_ROWS.items()}

_THIN_SPEC_REASON = "The commit message says too little to serve as a spec, and nobody wrote one."


class Quickstart:
    """The work of `fullbench quickstart`: it mines a repository, makes tasks, runs entrants and publishes a page.

    With no repository, it uses the sample project. Constructing it creates or updates the benchmark. Each step skips
    what is already done, so running it again goes on from where it stopped.
    """

    def __init__(
        self, terminal: Terminal, member: Member, repository: str | None, since: date | None, until: date | None
    ) -> None:
        self.terminal = terminal
        self.member = member
        self.is_sample = not repository
        self.seconds_by_step: dict[str, float] = {}
        location = sources.resolve_repository(repository, allow_local=True) if repository else sample.ensure_sample()
        self.benchmark = _create_or_update_benchmark(member, location, since, until)

    def url(self) -> str:
        """Returns the URL of the benchmark's public page or, if it is unpublished, of its signed-in web page."""
        page = Page.objects.filter(benchmark=self.benchmark).first()
        return site.origin() + (page or self.benchmark).get_absolute_url()

    def run(self, scripted: bool, budget: int | None, confirmed: bool) -> JsonFields:
        """Mines, drafts specs, validates, approves, freezes, runs and publishes, and returns the fields for
        `--json`.

        It uses scripted models if `scripted` is set or the repository is the sample project. Otherwise it stops after
        the freeze if no provider key is available. `budget`, in microdollars, covers both drafting and the run.
        `confirmed` skips the questions before spending.
        """
        scripted = scripted or self.is_sample
        entrants = SCRIPTED_ENTRANTS if scripted else choose_real_entrants(self.terminal, self.member.workspace)
        egress.require_closed()
        self._make_tasks(confirmed, self._budget_left(budget), may_spend=not scripted)
        order = Order(entrants, budget=self._budget_left(budget))
        with self._timed("freeze"):
            version = self._freeze(order, scripted)
        if order.budget and entrants and not scripted and not _has_graded_run(version, order):
            version = self._fit_to_budget(version, order, confirmed)

        fields: JsonFields = {
            "name": self.benchmark.name,
            "version": version.number,
            "seconds": self.seconds_by_step,
            "address": None,
            "snapshot": None,
            "keys": None,
        }
        if not entrants:
            announce_no_key(self.terminal)
            return fields
        fields |= self._run_entrants(version, order, confirmed or scripted)
        with self._timed("publish"):
            return fields | self._publish(version)

    def _make_tasks(self, confirmed: bool, budget: int | None, may_spend: bool) -> None:
        terminal, member, benchmark = self.terminal, self.member, self.benchmark
        with self._timed("mine"):
            tasks.mine(terminal, member, benchmark)
        with self._timed("specs"):
            tasks.draft(terminal, member, benchmark, confirmed, budget, may_spend)
        with self._timed("validate"):
            drafted = Task.objects.in_window(benchmark).filter(exclusion="", spec__leaks=[])
            tasks.validate(
                terminal, member, benchmark, [task for task in drafted if task.validity != Validity.INVALID], None
            )
            # Validation finishes the drafts, so they are approved after it.
            spec_actions.approve_specs(member, benchmark)
            tasks.show_specs(terminal, benchmark, only_problems=True)
            tasks.show_validations(terminal, benchmark, list(drafted.all()))
            for task in drafted.filter(spec__is_thin=True):
                if task.validity != Validity.INVALID:
                    exclusions.exclude_commit(member, task, _THIN_SPEC_REASON)

    def _freeze(self, order: Order, scripted: bool) -> Version:
        """Freezes a version and returns it, making sure that scripted and real models do not share a version.

        If the tasks are unchanged and their version has already been run with the other kind of model, a new version is
        frozen.
        """
        version = runs.freeze(self.terminal, self.member, self.benchmark)
        earlier_setups = [setup.facts for setup in Setup.objects.filter(entrant__run__version=version)]
        if order.entrants and any(facts.agent and facts.is_scripted != scripted for facts in earlier_setups):
            return runs.freeze(self.terminal, self.member, self.benchmark, again=True)
        return version

    def _fit_to_budget(self, version: Version, order: Order, confirmed: bool) -> Version:
        """Returns the given version if running all its tasks fits the budget.

        Otherwise it narrows the benchmark's window, mines it again, and returns a newly frozen version with fewer
        tasks.
        """
        since = budget_window.propose_start(self.terminal, self.member, version, order, confirmed)
        if not since:
            return version
        source = self.benchmark.source
        sources.move_window(self.member, source, since, source.until)
        tasks.mine(self.terminal, self.member, self.benchmark)
        return runs.freeze(self.terminal, self.member, self.benchmark)

    def _run_entrants(self, version: Version, order: Order, confirmed: bool) -> JsonFields:
        """Runs the order's entrants on the version, unless that has been done already, and prints the leaderboard.

        Refuses if the run does not finish.
        """
        status = None
        with self._timed("run"):
            if not _has_graded_run(version, order):
                status = runs.run_order(self.terminal, self.member, version, order, confirmed)
            fields = reports.show_leaderboard(self.terminal, version)
        if status and status.state != RunState.FINISHED:
            raise Refusal(Code.RUN_UNFINISHED, runs.explain_unfinished(status), runs.resume_advice(status))
        return fields

    def _publish(self, version: Version) -> JsonFields:
        """Publishes the version if that has not been done, verifies its snapshot, and returns the fields for `--json`.

        If the benchmark is private or the version is under the minimums for publishing, it only prints why and returns
        an empty dictionary. Refuses if the snapshot does not verify.
        """
        benchmark = self.benchmark
        if benchmark.is_private:
            self.terminal.announce("\nA benchmark of a local path is private, so it ends at this report.")
            return {}
        publication = Publication.objects.filter(version=version).first()
        if not publication:
            address, title, description = self._page_details()
            if unmet := conditions.unmet_minimums(version_scores.load_standings(version)):
                command = f"fullbench publish {benchmark} --address {address} --title TITLE"
                announce_under_minimums(self.terminal, unmet, command)
                return {}
            publication = publications.publish(self.member, version, address, title, description)
        return show_and_verify(self.terminal, publication)

    def _page_details(self) -> tuple[str, str, str]:
        """Returns the address, title and description of the benchmark's page, or defaults if it has no page yet."""
        if page := Page.objects.filter(benchmark=self.benchmark).first():
            return page.address, page.title, page.description
        taken = [*addresses.RESERVED, *Page.objects.values_list("address", flat=True)]
        return create.unused_name(self.benchmark.name, taken), publications.default_title(self.benchmark), ""

    def _budget_left(self, budget: int | None) -> int | None:
        """Returns `budget` minus all that drafting the benchmark's specs has cost, in microdollars and at least 1.

        Returns None if there is no budget.
        """
        return max(1, budget - draft_costs.spent_microdollars(self.benchmark)) if budget else None

    @contextmanager
    def _timed(self, step: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        seconds = round(time.monotonic() - started, 1)
        self.seconds_by_step[step] = seconds
        self.terminal.note(f"[{step}: {figures.duration(seconds)}]\n")


def announce_no_key(terminal: Terminal) -> None:
    variables = " or ".join(PROVIDERS[name].key_variable for name in DEFAULT_ENTRANT_BY_PROVIDER)
    terminal.announce(
        f"\nThe tasks are ready. To measure real models, set {variables} and run this again. "
        "To see a demonstration, add --scripted."
    )


def announce_under_minimums(terminal: Terminal, unmet: list[Minimum], publish_command: str) -> None:
    terminal.announce(
        "\nThat is under the minimums for publishing. To publish it, labelled as a small sample:\n"
        f"  {conditions.settings_to_meet(unmet)} {publish_command}"
    )


def show_and_verify(terminal: Terminal, publication: Publication) -> JsonFields:
    """Prints a publication and verifies its snapshot, and returns the fields for `--json`. Refuses if it fails."""
    fields = cli.show_publication(terminal, publication)
    if not cli.verify_and_report(terminal, fields["snapshot"], fields["keys"])["ok"]:
        next_step = NextStep("See which check fails.", "fullbench verify")
        raise Refusal(Code.NOT_VERIFIED, "The published snapshot does not verify.", next_step)
    return fields


def choose_real_entrants(terminal: Terminal, workspace: Workspace) -> list[str]:
    """Returns the quickstart's paid entrants as CLIENT:MODEL, one for each provider whose key is available.

    Each provider gets its entrant in DEFAULT_ENTRANT_BY_PROVIDER. If the catalogue no longer offers that model, the
    provider's cheapest model for the same client is used.
    """
    entrants = []
    for provider_name, default in DEFAULT_ENTRANT_BY_PROVIDER.items():
        provider = PROVIDERS[provider_name]
        if not credentials.has_key(workspace, provider):
            continue
        client, _, _ = default.partition(":")
        entries = CatalogueEntry.objects.on_offer().filter(provider=provider_name).exclude(output_price=None)
        offered = [f"{client}:{entry.model}" for entry in entries.order_by("output_price") if client in entry.clients]
        if default in offered:
            entrants.append(default)
        elif offered:
            terminal.announce(f"{default} is no longer on offer. The cheapest that is, {offered[0]}, runs instead.")
            entrants.append(offered[0])
        else:
            terminal.announce(f"The catalogue has no model of {provider.title} on offer.")
    return entrants


def _create_or_update_benchmark(member: Member, repository: str, since: date | None, until: date | None) -> Benchmark:
    """Returns the workspace's benchmark of a repository, creating the benchmark if there is none.

    An existing benchmark keeps its window unless `since` or `until` is given.
    """
    existing = Benchmark.objects.of(member).filter(source__repository=repository).first()
    if existing:
        name = existing.name
        if not since and not until:
            since, until = existing.source.since, existing.source.until
    else:
        name = create.unused_name(repository.rpartition("/")[2], Benchmark.objects.values_list("name", flat=True))
    return create.create_or_update(member, name, repository, "", since or dates.default_window_start(until), until)


def _has_graded_run(version: Version, order: Order) -> bool:
    """Returns whether a version has a fully graded run whose entrants are exactly `order.entrants`."""
    return any(
        {entrant.setup.facts.name for entrant in run.entrants.all()} == set(order.entrants) and run.is_fully_graded()
        for run in version.runs.all()
    )
