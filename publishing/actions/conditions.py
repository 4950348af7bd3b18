"""Checks the conditions that a version must meet before it can be published."""

from typing import NamedTuple

from django.conf import settings

from benchmarks.runs.models import Version
from benchmarks.runs.results.version_scores import Standings
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.workspaces.models import Workspace
from mining.git import mirrors
from publishing.actions import creators
from publishing.models import Page, Subject
from publishing.snapshot import sample_size
from publishing.snapshot.sample_size import Minimum
from sandboxes.diagnostics import egress


class Condition(NamedTuple):
    """One line of the checklist that is shown before publishing."""

    description: str
    is_met: bool


def require_public(subject: Subject, code: Code = Code.PRIVATE_BENCHMARK) -> None:
    """Refuses a private benchmark or suite.

    Every action that needs a public benchmark calls this first, so that its other refusals never advise a step that
    could not help a private one.
    """
    if subject.is_private:
        message = f"{subject} is private, so it can never be published: nobody else could check it."
        raise Refusal(code, message, "To publish results, make a public benchmark of a public repository.")


def require_publishable(version: Version, standings: Standings) -> None:
    """Refuses a version that may not be published.

    That is the case if it has no ranked entrant, if it has fewer tasks, entrants or repetitions than the operator
    requires, if a ranked entrant ran without attested closed egress, if this machine cannot attest closed egress now,
    or if the repository can no longer be read publicly. The last check contacts the repository's host.
    """
    if not standings.results.ranked:
        finish = NextStep("Finish a run.", f"fullbench run {version.benchmark} --entrant CLIENT:MODEL")
        raise Refusal(Code.NOBODY_RANKED, f"Version {version.number} has no ranked entrant.", finish)
    require_sound_results(f"Version {version.number}", standings)
    mirrors.require_readable(version.benchmark.source.repository)


def require_sound_results(title: str, standings: Standings) -> None:
    """Refuses results that are under the minimums, or that were not made with closed egress."""
    if unmet := unmet_minimums(standings):
        gaps = "; ".join(f"{minimum.name}: {minimum.actual} of {minimum.required}" for minimum in unmet)
        step = f"Add more, or publish it labelled as a small sample by setting {settings_to_meet(unmet)}."
        raise Refusal(Code.BELOW_MINIMUMS, f"{title} is under the minimums ({gaps}).", step)
    if names := unattested_entrants(standings):
        raise Refusal(Code.EGRESS_OPEN, f"{', '.join(names)} ran without attested closed egress.", "Run it again.")
    egress.require_closed()


def checklist(version: Version, standings: Standings) -> list[Condition]:
    """Returns each condition for publishing and whether it is met, as far as is known without asking the forge."""
    benchmark = version.benchmark
    is_public = not benchmark.is_private and not benchmark.source.hidden_since
    items = [Condition("The repository is public", is_public), *results_checklist(standings, benchmark.workspace)]
    if Page.objects.taken_down().filter(benchmark=benchmark).exists():
        items.append(Condition("Staff have not taken the page down", False))
    return items


def results_checklist(standings: Standings, workspace: Workspace) -> list[Condition]:
    """Returns the conditions for publishing that a version and a suite have in common."""
    items = [Condition("An entrant is ranked", bool(standings.results.ranked))]
    for minimum in minimums(standings):
        description = f"{minimum.label}: {minimum.actual:,}, and it needs {minimum.required:,}"
        items.append(Condition(description, minimum.is_met))
    items.append(Condition("Every ranked entrant ran with closed egress", not unattested_entrants(standings)))
    items.append(Condition("The workspace has a creator profile", creators.has_profile(workspace)))
    return items


def minimums(standings: Standings) -> list[Minimum]:
    """Returns the numbers of tasks, entrants and repetitions that the operator requires for publishing.

    Each `Minimum` also holds the actual number in `standings`. The list is empty for a demonstration, which is exempt.
    """
    if standings.is_demo:
        return []
    return sample_size.compare_sizes(standings, required_sizes())


def required_sizes() -> dict[str, int]:
    return {
        "tasks": settings.MINIMUM_TASKS,
        "entrants": settings.MINIMUM_ENTRANTS,
        "repetitions": settings.MINIMUM_REPETITIONS,
    }


def unmet_minimums(standings: Standings) -> list[Minimum]:
    return [minimum for minimum in minimums(standings) if not minimum.is_met]


def settings_to_meet(unmet: list[Minimum]) -> str:
    """Returns the variable assignments that lower the unmet publishing minimums to the version's actual numbers.

    They are written as typed before a shell command, such as "FULLBENCH_MINIMUM_TASKS=5".
    """
    return " ".join(f"FULLBENCH_MINIMUM_{minimum.name.upper()}={minimum.actual}" for minimum in unmet)


def unattested_entrants(standings: Standings) -> list[str]:
    """Returns the names of the ranked entrants that ran in a sandbox with no proof of closed egress."""
    ranked_ids = {row.id for row in standings.results.ranked}
    return [
        entrant.name
        for entrant in standings.entrants
        if entrant.id in ranked_ids and not all(sandbox.egress_attested for sandbox in entrant.grounds)
    ]
