"""The quickstart for several repositories: it makes a suite of them, builds it, runs it and publishes it."""

from collections.abc import Sequence
from datetime import date

from benchmarks.cli import suites
from benchmarks.creation import create
from benchmarks.models import Benchmark
from benchmarks.runs.launch.orders import Order
from benchmarks.suites import actions
from benchmarks.suites import results as suite_results
from benchmarks.suites.models import Suite
from benchmarks.suites.repository_lists import Entry
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import format_list
from fullbench.workspaces.models import Member
from mining import sources
from publishing.actions import addresses, conditions, publications, suite_publications
from publishing.models import Page
from publishing.quickstart import walkthrough
from sandboxes.diagnostics import egress


class SuiteQuickstart:
    """What `Quickstart` does, for several repositories. Running it again goes on from where it stopped."""

    def __init__(
        self, terminal: Terminal, member: Member, repositories: Sequence[str], since: date | None, until: date | None
    ) -> None:
        self.terminal = terminal
        self.member = member
        candidates = actions.find_candidates(member, list(map(Entry, repositories)), allows_paths=True)
        for repository, problem in candidates.problems.items():
            terminal.announce(f"Left out {repository}: {problem}", "yellow")
        for benchmark in candidates.benchmarks if since or until else ():
            sources.move_window(member, benchmark.source, since or benchmark.source.since, until)
        existing = None if candidates.recipes_by_repository else _suite_of(member, candidates.benchmarks)
        names = [each.name for each in (*Suite.objects.of(member), *Benchmark.objects.of(member))]
        self.suite = existing or actions.create_suite(
            member, create.unused_name("suite", names), candidates, since, until
        )

    def url(self) -> str:
        return site.origin() + (Page.objects.of(self.suite).first() or self.suite).get_absolute_url()

    def run(self, scripted: bool, budget: int | None, confirmed: bool) -> JsonFields:
        """Returns the fields for `--json`. It stops after the build if no provider key is available."""
        terminal, member, suite = self.terminal, self.member, self.suite
        # Freezing tries the controls on every task. As entrants too, they would double the time of a large suite.
        entrants = (
            walkthrough.SCRIPTED_AGENTS if scripted else walkthrough.choose_real_entrants(terminal, member.workspace)
        )
        egress.require_closed()
        fields: JsonFields = {"address": None, "snapshot": None, "keys": None} | suites.build(terminal, member, suite)
        if not entrants:
            fields |= suites.show_members(terminal, suite)
            walkthrough.announce_no_key(terminal)
            return fields
        fields |= suites.run_order(terminal, member, suite, Order(entrants, budget=budget), confirmed or scripted)
        if not fields["complete"]:
            raise Refusal(Code.RUN_UNFINISHED, "The run has not finished.", "Run the same command to resume it.")
        return fields | self._publish()

    def _publish(self) -> JsonFields:
        suite = self.suite
        if suite.is_private:
            self.terminal.announce("\nA suite of local paths is private, so it ends at this report.")
            return {}
        address, title, description = self._page_details()
        if unmet := conditions.unmet_minimums(suite_results.load_results(suite).standings):
            command = f"fullbench suite publish {suite} --address {address} --title TITLE"
            walkthrough.announce_under_minimums(self.terminal, unmet, command)
            return {}
        publication = suite_publications.publish_suite(self.member, suite, address, title, description)
        return walkthrough.show_and_verify(self.terminal, publication)

    def _page_details(self) -> tuple[str, str, str]:
        if page := Page.objects.of(self.suite).first():
            return page.address, page.title, page.description
        taken = [*addresses.RESERVED, *Page.objects.values_list("address", flat=True)]
        title = f"Coding agents on {format_list([each.key for each in self.suite.current_members()], 3)}"
        return create.unused_name(self.suite.name, taken), title[: publications.MAX_TITLE_LENGTH], ""


def _suite_of(member: Member, benchmarks: Sequence[Benchmark]) -> Suite | None:
    """Returns the workspace's suite that has exactly these members, if it has one."""
    for suite in Suite.objects.of(member):
        if {each.benchmark for each in suite.current_members()} == set(benchmarks):
            return suite
    return None
