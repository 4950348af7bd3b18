"""Renders the public page of one task: its statement, and every entrant's attempts and patches."""

from dataclasses import dataclass

from django.http import Http404

from benchmarks.pages.grid import MARKS, Mark
from benchmarks.reports.leaderboards import LeaderboardLine
from benchmarks.scoring.inputs import ScoredAttempt
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS
from fullbench.host import storage
from publishing.public import editions
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import suite_page
from publishing.public.render.layout import render_html
from publishing.signing import documents
from publishing.snapshot.suite_formats import SuiteTaskFacts

# The page shows only the start of a long patch, and links to the whole of it.
_MAX_BYTES_PER_PATCH = 30_000
_MAX_PATCH_BYTES_PER_PAGE = 400_000
_NO_PATCH_REASONS = {
    "withheld": "withheld, since it held something like a key",
    "too_large": "not kept, since it was over 1 MiB",
}


@dataclass(frozen=True)
class ShownAttempt:
    """An attempt with the words that a task's page shows for it. As a string it is its arm and repetition: "a1"."""

    attempt: ScoredAttempt

    def __str__(self) -> str:
        return f"{self.attempt.arm}{self.attempt.repetition}"

    @property
    def mark(self) -> Mark:
        return MARKS.get(self.attempt.outcome, MARKS["queued"])

    @property
    def description(self) -> str:
        """The outcome, followed for a failure by its reason."""
        reason = REASON_DESCRIPTIONS.get(self.attempt.reason, "") if self.attempt.outcome == "failed" else ""
        outcome = f"{self.mark.label}: {reason}" if reason else self.mark.label
        return f"{outcome} (run on {self.attempt.ran_on})" if self.attempt.ran_on else outcome

    @property
    def no_patch_reason(self) -> str:
        return _NO_PATCH_REASONS.get(self.attempt.patch_absent or "", "none")


@dataclass(frozen=True)
class ShownPatch:
    """A distinct patch that an entrant made for a task, as the task's public web page shows it.

    It holds the attempts that made the patch, its full size in bytes, and as much of its start as there is room for.
    """

    digest: str
    attempts: list[ShownAttempt]
    size: int
    excerpt: bytes


@dataclass(frozen=True)
class EntrantResult:
    """One entrant's attempts and patches on the task."""

    line: LeaderboardLine
    attempts: list[ShownAttempt]
    patches: list[ShownPatch]


def render_task(edition: Edition, links: Links, ref: str) -> str:
    task = next((task for task in edition.tasks if task.ref == ref), None)
    if not task:
        raise Http404
    repository_url = edition.repository_url
    if isinstance(task, SuiteTaskFacts):
        member = documents.load_member(suite_page.find_member(edition, task.member))
        repository_url = editions.real_url(member.source.repository)
        own_ref = task.own_ref
        task = next(each for each in member.tasks if each.ref == own_ref)
    return render_html(
        "task.html",
        edition,
        links,
        canonical=links.absolute(links.number, "page-task", ref),
        task=task,
        repository_url=repository_url,
        results=_entrant_results(edition, ref),
        is_fresh=edition.is_headline(task),
    )


def _entrant_results(edition: Edition, ref: str) -> list[EntrantResult]:
    results = []
    bytes_left = _MAX_PATCH_BYTES_PER_PAGE
    for line in edition.lines_with_patches:
        attempts = [ShownAttempt(attempt) for attempt in line.entrant.attempts if attempt.task == ref]
        patches = []
        for digest, same_patch in _group_by_patch(attempts).items():
            content = storage.get(digest)
            excerpt = content[: min(_MAX_BYTES_PER_PATCH, bytes_left)]
            bytes_left -= len(excerpt)
            patches.append(ShownPatch(digest, same_patch, len(content), excerpt))
        results.append(EntrantResult(line, attempts, patches))
    return results


def _group_by_patch(attempts: list[ShownAttempt]) -> dict[str, list[ShownAttempt]]:
    groups: dict[str, list[ShownAttempt]] = {}
    for shown in attempts:
        if shown.attempt.patch:
            groups.setdefault(shown.attempt.patch, []).append(shown)
    return groups
