"""The steps of a refresh. Each looks at what is left to do, so a refresh that is killed can simply be run again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.core.mail import send_mail
from django.db.models import QuerySet

from benchmarks.models import Benchmark
from benchmarks.runs.launch import catching_up, orders
from benchmarks.runs.launch.group_plan import GroupPlan
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import CatalogueEntry, Entrant, Run, Version
from benchmarks.runs.results.run_status import RunState, load_status
from benchmarks.runs.versions import freezer
from benchmarks.suites import building, suite_runs
from benchmarks.suites.building import Builder, Wait
from benchmarks.suites.models import Suite
from benchmarks.suites.results import newest_run_version
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import site
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member, Role, User
from publishing.actions import publications, suite_publications
from publishing.models import Page, Publication, Subject

_BENCHMARK_RULES = freezer.FreezeRules(takes_what_is_ready=True)


class Outcome(NamedTuple):
    """How a refresh ended."""

    # Every attempt is graded.
    is_complete: bool
    # The version that this refresh published, if it did.
    publication: Publication | None
    # What it did, or what it needs. The first sentence is the subject of the mail.
    sentences: list[str]


@dataclass
class Refresher:
    """One refresh. Call `advance` until it returns None, then `plan` and `start`, and `conclude` once the runs stop."""

    member: Member
    subject: Subject
    started_at: datetime
    # These join the entrants that have been run.
    new_entrants: Sequence[str] = ()

    def __post_init__(self) -> None:
        require_refreshable(self.member, self.subject, self.new_entrants)

    @cached_property
    def builder(self) -> Builder:
        if isinstance(self.subject, Suite):
            return building.suite_builder(self.member, self.subject, self.started_at)
        newest = Version.objects.frozen(self.subject).last()
        minutes = newest.agent_seconds // 60 if newest else freezer.DEFAULT_AGENT_MINUTES
        return Builder(self.member, [self.subject], self.started_at, minutes, _BENCHMARK_RULES)

    def advance(self) -> Wait | None:
        """Queues the next jobs that build the next version and returns them, or returns None once it is frozen."""
        if wait := self.builder.advance():
            return wait
        if isinstance(self.subject, Suite):
            building.record_problems(self.subject, self.builder)
        elif problem := self.builder.problems.get(self.subject.pk):
            raise Refusal(Code.NOT_FROZEN, problem)
        elif self._needs_another_version(self.subject):
            minutes = self.builder.agent_minutes
            freezer.freeze_version(self.member, self.subject, minutes, again=True, rules=_BENCHMARK_RULES)
            return self.builder.advance()
        return None

    def plan(self, budget: int | None) -> GroupPlan:
        """Returns the plan for all that the entrants have not yet attempted."""
        earlier = _earlier_order(self.subject)
        order = Order([*earlier.entrants, *self.new_entrants], budget=budget, limit=earlier.limit)
        if isinstance(self.subject, Suite):
            return suite_runs.plan_suite_run(self.member, self.subject, order)
        return catching_up.plan_catching_up(self.member, [Version.objects.numbered(self.subject)], order)

    def start(self, plan: GroupPlan) -> QuerySet[Run]:
        if isinstance(self.subject, Suite):
            return suite_runs.start_suite_run(self.member, self.subject, plan)
        return catching_up.start_catching_up(self.member, plan)

    def conclude(self, runs: Sequence[Run]) -> Outcome:
        """Publishes the next version if every attempt of these runs is graded and there is a live page for it."""
        statuses = [load_status(run) for run in runs]
        unfinished = next((status for status in statuses if status.state != RunState.FINISHED), None)
        publication = None
        if unfinished and any(status.is_budget_spent for status in statuses):
            sentences = [
                f"The refresh of {self.subject} stopped at its budget, and nothing was published.",
                f"To go on, give it more: fullbench refresh {self.subject} --budget USD",
            ]
        elif unfinished:
            cause = unfinished.pause_reason or unfinished.last_error or "It was cancelled."
            sentences = [f"The refresh of {self.subject} did not finish, and nothing was published.", cause]
        else:
            publication, sentences = self._publish()
        if runs:
            made = sum(run.attempts().exclude(graded=None).count() for run in runs)
            cost = format_dollars(runs[0].budget_spent())
            caveat = f" ({runs[0].cost_caveat()})" if runs[0].cost_caveat() else ""
            sentences.append(f"Its runs have made {format_count(made, 'new attempt')}, for {cost}{caveat}.")
        return Outcome(not unfinished, publication, [*sentences, *self._describe_what_was_left_out()])

    def _needs_another_version(self, benchmark: Benchmark) -> bool:
        """Tells whether there is more to publish than the newest version's snapshot holds, which never changes."""
        version = Version.objects.numbered(benchmark)
        publication = Publication.objects.not_declined().filter(version=version).first()
        if not publication:
            return False
        return (
            bool(self.plan(budget=None).parts) or version.runs.filter(started_at__gt=publication.published_at).exists()
        )

    def _publish(self) -> tuple[Publication | None, list[str]]:
        subject = self.subject
        page = Page.objects.of(subject).first()
        if not page or not page.is_live():
            advice = [] if subject.is_private else ["It has no live page, so nothing was published."]
            return None, [f"The results of {subject} are up to date.", *advice]
        newest = page.publications.not_declined().last()
        details = (page.address, page.title, page.description)
        if isinstance(subject, Suite):
            publication = suite_publications.publish_suite(self.member, subject, *details)
        elif newest and newest.version == Version.objects.numbered(subject):
            publication = newest
        else:
            publication = publications.publish(self.member, Version.objects.numbered(subject), *details)
        if publication == newest:
            return None, [f"{subject} has nothing new since version {publication.number}."]
        state = "is published" if publication.is_released else "awaits review by staff"
        link = site.origin() + publication.get_absolute_url()
        return publication, [f"Version {publication.number} of {subject} {state}.", publication.conclusion, link]

    def _describe_what_was_left_out(self) -> list[str]:
        sentences = []
        if isinstance(self.subject, Suite):
            members = self.subject.current_members()
            sentences += [f"{each.benchmark}: {why}" for each in members if (why := each.absence or each.problem)]
        if waiting := building.count_awaiting_a_person(self.builder.benchmarks):
            sentences.append(f"Left out until a person edits or approves them: {format_count(waiting, 'draft')}.")
        return sentences


def require_refreshable(member: Member, subject: Subject, new_entrants: Sequence[str]) -> None:
    member.require(Role.PRIMARY_OWNER, subject.workspace_id)
    if isinstance(subject, Benchmark) and subject.can.be_contributed:
        raise Refusal(
            Code.IS_A_FORK, f"{subject} is a fork, so it has only the tasks of its page.", "Fork the page again."
        )
    if not new_entrants and not _earlier_order(subject).entrants:
        step = NextStep("Name some.", f"fullbench refresh {subject} --entrant CLIENT:MODEL")
        raise Refusal(Code.NO_ENTRANTS, f"Nothing has been run on {subject}, so it has no entrants to refresh.", step)


def mail_owner(subject: Subject, sentences: Sequence[str]) -> None:
    """Emails the primary owner what a refresh did or needs. The local workspace's mail goes to the site's admins."""
    body = "\n\n".join([*sentences, site.origin() + subject.get_absolute_url()])
    headline = sentences[0].rstrip(".")
    if not subject.workspace.is_local:
        subject.workspace.mail_primary_owner(headline, body)
        return
    admins = User.objects.filter(is_superuser=True, is_active=True).exclude(email__endswith=".invalid")
    if addresses := list(admins.values_list("email", flat=True)):
        send_mail(f"[Fullbench] {headline}", body, None, addresses)


def _earlier_order(subject: Subject) -> Order:
    """Returns the entrants of the newest versions that were run, with the newest run's limit for an attempt.

    An entrant that the owner has unranked, or whose model has been withdrawn, is not run again.
    """
    benchmarks = [each.benchmark for each in subject.usable_members()] if isinstance(subject, Suite) else [subject]
    versions = list(filter(None, map(newest_run_version, benchmarks)))
    entrants = list(Entrant.objects.filter(run__version__in=versions).select_related("setup", "run"))
    withdrawn = {entry.model for entry in CatalogueEntry.objects.all() if entry.is_withdrawn}
    retired = {
        each.setup.facts.name
        for each in entrants
        if each.unranked_by_owner or (each.setup.facts.agent and each.agent.model in withdrawn)
    }
    names = [name for name in dict.fromkeys(each.setup.facts.name for each in entrants) if name not in retired]
    with_agents = [each.run for each in entrants if each.setup.facts.agent]
    return Order(names, limit=orders.order_to_resume(with_agents[-1]).limit if with_agents else None)
