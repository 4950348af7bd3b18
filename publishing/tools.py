"""The agent tools that publish, withdraw, fork and contribute. A tool's docstring is what the agent reads."""

from typing import Annotated, Literal

from django.urls import reverse
from pydantic import Field

from benchmarks.runs.models import Version
from benchmarks.runs.results import version_scores
from benchmarks.suites.actions import find_suite_or_benchmark
from benchmarks.tasks.specs import spec_actions
from benchmarks.tools import progress
from benchmarks.tools.lookups import VersionNumber, find_benchmark, find_version
from benchmarks.tools.progress import Progress
from benchmarks.tools.runs import Entrants
from benchmarks.tools.suites import find_suite
from fullbench.agent_api.registry import MANAGE, PUBLISH, READ, WRITE, tool
from fullbench.agent_api.tool_types import (
    Dollars,
    Done,
    Id,
    Listing,
    Name,
    PageNumber,
    Undo,
    Untrusted,
    paginate,
    parse_optional_dollars,
    untrusted,
)
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role
from publishing.actions import conditions, creators, publications, suite_publications, visibility
from publishing.community import contributions, forks
from publishing.models import Contribution, Publication
from publishing.public.editions import Edition
from publishing.refreshing import schedules
from publishing.signing import documents

Address = Annotated[Name, Field(description="3 to 40 letters, digits and dashes. The page is at /b/ and this.")]
Description = Annotated[str, Field(description="Markdown, up to 5,000 characters.")]


class Condition(Value):
    condition: str
    is_met: bool


class Preview(Value):
    conclusion: str
    conditions: list[Condition]
    disclosed_runs: int
    exclusions: int
    url: str = Field(description="Where a person can see the whole page before it is published.")


class Published(Value):
    address: str
    version: int
    digest: str
    state: str = Field(description="live, waiting (for review by staff), declined, withdrawn or taken_down")
    url: str


class Withdrawn(Value):
    address: str
    is_live: bool


class ContributionFacts(Value):
    contribution_id: str
    address: str
    version: int
    handle: Untrusted
    entrants: list[str]
    is_ranked: bool
    is_withdrawn: bool
    why_unrankable: str | None
    url: str


class Profile(Value):
    handle: str
    name: str
    link: str
    hears_of_models: bool


@tool("Publish", Role.MEMBER, READ, "publish.preview")
def preview_public_benchmark(
    caller: Caller,
    benchmark_id: Id,
    address: Address,
    title: Name,
    description: Description = "",
    version: VersionNumber = None,
) -> Preview:
    """Shows what publishing would say, and whether each of its conditions is met. Nothing is signed or kept."""
    frozen = _public_version(caller, benchmark_id, version)
    snapshot = publications.preview(caller.member, frozen, address, title, description)
    checklist = conditions.checklist(frozen, version_scores.load_standings(frozen))
    return Preview(
        conclusion=Edition(snapshot).summary,
        conditions=[Condition(condition=item.description, is_met=item.is_met) for item in checklist],
        disclosed_runs=len(snapshot.runs),
        exclusions=len(snapshot.version.exclusions),
        url=site.origin() + reverse("publish", args=[benchmark_id, frozen.number]),
    )


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "publish.publish", is_destructive=True)
def publish_public_benchmark(
    caller: Caller,
    benchmark_id: Id,
    address: Address,
    title: Name,
    description: Description = "",
    version: VersionNumber = None,
) -> Published:
    """Signs a version's results and puts them on a public page. That cannot be changed, so ask the person first.
    It puts a withdrawn page back."""
    frozen = _public_version(caller, benchmark_id, version)
    return _describe_publication(publications.publish(caller.member, frozen, address, title, description))


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "publish.withdraw", "publish.put_back", is_destructive=True)
def withdraw_public_benchmark(caller: Caller, benchmark_id: Id, undo: Undo = False) -> Withdrawn:
    """Takes a page, with all its versions, off the public site. Its snapshots are kept."""
    benchmark = find_benchmark(caller, benchmark_id)
    page = visibility.put_back(caller.member, benchmark) if undo else visibility.withdraw(caller.member, benchmark)
    return Withdrawn(address=page.address, is_live=page.is_live())


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "contribute.contribute", is_destructive=True)
def contribute_public_benchmark(caller: Caller, benchmark_id: Id, version: VersionNumber = None) -> ContributionFacts:
    """Signs a fork's results and puts them on the page that was forked, under the workspace's handle."""
    contributions.require_fork(find_benchmark(caller, benchmark_id))
    frozen = find_version(caller, benchmark_id, version)
    return _describe_contribution(contributions.contribute(caller.member, frozen))


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "contribute.withdraw", is_destructive=True)
def withdraw_contribution(caller: Caller, benchmark_id: Id, version: VersionNumber = None) -> ContributionFacts:
    """Takes a fork's contribution off the page that it is on."""
    benchmark = find_benchmark(caller, benchmark_id)
    frozen = _public_version(caller, benchmark_id, version) if version else contributions.newest_contributed(benchmark)
    return _describe_contribution(contributions.withdraw(caller.member, frozen))


@tool("Publish")
def list_contributions(caller: Caller, benchmark_id: Id, page: PageNumber = 1) -> Listing[ContributionFacts]:
    """Lists what others have contributed to the benchmark's page."""
    shown = Contribution.objects.shown().to(find_benchmark(caller, benchmark_id))
    return paginate(shown.select_related("publication__page"), page, _describe_contribution)


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "publish.rank", "publish.unrank")
def set_contribution_ranking(
    caller: Caller, benchmark_id: Id, contribution_id: Name, ranked: bool
) -> ContributionFacts:
    """Moves a contribution to your page into its ranking, or back to Community runs. Each move is in the public log."""
    benchmark = find_benchmark(caller, benchmark_id)
    return _describe_contribution(contributions.set_ranked(caller.member, benchmark, contribution_id, ranked))


@tool("Publish", Role.PRIMARY_OWNER, PUBLISH, "creator-profile.save")
def edit_creator_profile(
    caller: Caller,
    handle: Name = "",
    name: Name = "",
    link: Annotated[Name | None, Field(description="Empty takes it off.")] = None,
    hears_of_models: bool | None = None,
) -> Profile:
    """Changes the given fields of the workspace's public profile. Only a person can make one, by agreeing to terms."""
    current = creators.require_profile(caller.member.workspace)
    saved = creators.save_profile(
        caller.member,
        handle,
        name=name or current.name,
        link=current.link if link is None else link,
        hears_of_models=current.hears_of_models if hears_of_models is None else hears_of_models,
    )
    return Profile(handle=saved.handle, name=saved.name, link=saved.link, hears_of_models=saved.hears_of_models)


@tool("Fork", Role.OWNER, WRITE, "add-model.fork")
def fork_public_benchmark(
    caller: Caller,
    address: Annotated[Name, Field(description="Of another workspace's page on this site, or its URL.")],
    version: VersionNumber = None,
    name: Name = "",
) -> Progress:
    """Makes a benchmark with that page's tasks and starts mining it, so that your entrants can be contributed to it."""
    publication = forks.find_publication(address, version)
    return progress.describe(forks.fork_page(caller.member, publication, name))


@tool("Fork", Role.OWNER, WRITE, "specs.draft", is_destructive=True)
def prepare_public_benchmark_fork(caller: Caller, benchmark_id: Id) -> Progress:
    """Starts copying the page's statements, locks and tests to a mined fork, for free. It undoes edits to specs."""
    benchmark = find_benchmark(caller, benchmark_id)
    if not benchmark.can.be_contributed:
        raise Refusal(Code.NOT_A_FORK, f"{benchmark} is not a fork of a page.", "Call infer_public_task_spec instead.")
    spec_actions.draft_specs(caller.member, benchmark)
    return progress.describe(benchmark)


@tool("Suites", Role.PRIMARY_OWNER, PUBLISH, "publish-suite.publish", is_destructive=True)
def publish_suite(
    caller: Caller, suite_id: Id, address: Address, title: Name, description: Description = ""
) -> Published:
    """Signs a suite's results as its next version, on a public page. It is for good, so ask the person first."""
    suite = find_suite(caller, suite_id)
    return _describe_publication(suite_publications.publish_suite(caller.member, suite, address, title, description))


@tool("Suites", Role.PRIMARY_OWNER, PUBLISH, "publish-suite.withdraw", "publish-suite.put_back", is_destructive=True)
def withdraw_suite(caller: Caller, suite_id: Id, undo: Undo = False) -> Withdrawn:
    """Takes a suite's page, with all its versions, off the public site. Its snapshots are kept."""
    suite = find_suite(caller, suite_id)
    page = visibility.put_back(caller.member, suite) if undo else visibility.withdraw(caller.member, suite)
    return Withdrawn(address=page.address, is_live=page.is_live())


@tool(
    "Suites",
    Role.PRIMARY_OWNER,
    MANAGE,
    *("refresh.start", "refresh.stop", "refresh-suite.start", "refresh-suite.stop"),
    is_destructive=True,
)
def refresh(
    caller: Caller,
    name: Annotated[Name, Field(description="Of a suite or a benchmark.")],
    every: Literal["once", "week", "month", "never"] = "once",
    budget_usd: Annotated[
        Dollars, Field(description="US dollars for each refresh. Needed, unless it is never.")
    ] = None,
    new_entrants: Entrants | None = None,
) -> Done:
    """Has workers build, run and publish the next version, paying only for what is new, and mail the owner. It spends
    money and publishes with nobody watching, so have the person agree to the budget first."""
    subject = find_suite_or_benchmark(caller.member, name)
    if every == "never":
        schedules.stop_refreshing(caller.member, subject)
    elif not (budget := parse_optional_dollars(budget_usd)):
        raise Refusal(Code.CONFIRMATION_REQUIRED, "A refresh needs a budget.", "Ask the person, and send budget_usd.")
    elif every == "once":
        schedules.queue_refresh(caller.member, subject, budget, new_entrants or ())
    else:
        schedules.set_schedule(caller.member, subject, every, budget, new_entrants or ())
    return Done(message="It will not be refreshed." if every == "never" else "The workers will refresh it.")


def _public_version(caller: Caller, benchmark_id: int, number: int | None) -> Version:
    conditions.require_public(find_benchmark(caller, benchmark_id))
    return find_version(caller, benchmark_id, number)


def _describe_publication(publication: Publication) -> Published:
    return Published(
        address=publication.page.address,
        version=publication.number,
        digest=publication.digest,
        state=publication.state,
        url=site.origin() + publication.page.get_absolute_url(),
    )


def _describe_contribution(contribution: Contribution) -> ContributionFacts:
    return ContributionFacts(
        contribution_id=contribution.ref,
        address=contribution.publication.page.address,
        version=contribution.publication.number,
        handle=untrusted(contribution.handle),
        entrants=[row.name for row in documents.load_contribution(contribution).results.rows],
        is_ranked=contribution.is_ranked,
        is_withdrawn=bool(contribution.withdrawn_at),
        why_unrankable=contributions.unrankable_reason(contribution) or None,
        url=site.origin() + contribution.get_absolute_url(),
    )
