"""The pages of one task, and of two entrants head to head."""

from dataclasses import dataclass, replace
from fractions import Fraction

from django.http import Http404

from benchmarks.pages.grid import MARKS
from benchmarks.reports.figures import HeadToHead, LeaderboardLine
from benchmarks.scoring import ranking
from benchmarks.scoring.inputs import ScoredAttempt
from benchmarks.scoring.tallies import Tally
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS
from fullbench.host import storage
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render.leaderboards import html
from publishing.snapshot.formats import TaskFacts

# Of one patch, and of all on a page. The whole of each is a link away.
_PATCH_BYTES, _PAGE_BYTES = 30_000, 400_000
_ABSENT = {"withheld": "withheld, since it held something like a key", "too_large": "not kept, since it was over 1 MiB"}


@dataclass(frozen=True)
class Go:
    attempt: ScoredAttempt

    def __str__(self) -> str:
        return f"{self.attempt.arm}{self.attempt.repetition}"

    @property
    def sign(self) -> str:
        return self._mark[0]

    @property
    def words(self) -> str:
        why = REASON_DESCRIPTIONS.get(self.attempt.reason, "") if self.attempt.outcome == "failed" else ""
        return f"{self._mark[1]}: {why}" if why else self._mark[1]

    @property
    def absence(self) -> str:
        return _ABSENT.get(self.attempt.patch_absent or "", "none")

    @property
    def _mark(self) -> tuple[str, str]:
        return MARKS.get(self.attempt.outcome, MARKS["queued"])


@dataclass(frozen=True)
class Patch:
    digest: str
    goes: list[Go]
    size: int
    start: bytes


@dataclass(frozen=True)
class Duel:
    a: LeaderboardLine
    b: LeaderboardLine
    match: HeadToHead | None
    # Each headline task, with the passes and valid attempts of both, where they differ first.
    rows: list[tuple[TaskFacts, str, str, Fraction | None]]

    @property
    def counts(self) -> tuple[int, int, int]:
        """The tasks on which the first did better, the second did, and neither."""
        gaps = [gap for *_, gap in self.rows if gap is not None]
        return sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps), gaps.count(Fraction(0))

    @property
    def unranked(self) -> list[LeaderboardLine]:
        return [line for line in (self.a, self.b) if not line.row.rank]


def task(edition: Edition, links: Links, ref: str) -> str:
    if not (found := next((each for each in edition.snapshot.tasks if each.ref == ref), None)):
        raise Http404
    results, room = [], _PAGE_BYTES
    for line in edition.lines_with_patches:
        goes, patches = [Go(attempt) for attempt in line.entrant.attempts if attempt.task == ref], []
        for digest in dict.fromkeys(filter(None, (go.attempt.patch for go in goes))):
            content = storage.get(digest)
            start = content[: min(_PATCH_BYTES, room)]
            room -= len(start)
            patches.append(Patch(digest, [go for go in goes if go.attempt.patch == digest], len(content), start))
        results.append((line, goes, patches))
    since = edition.snapshot.results.fresh_since
    return html(
        "task",
        edition,
        links,
        canonical=links.absolute(links.number, "page-task", ref),
        task=found,
        results=results,
        is_stale=since and found.public_date < since,
    )


def pair(edition: Edition, links: Links, a: str, b: str) -> str:
    found = duel(edition, a, b)
    return html(
        "pair",
        edition,
        links,
        canonical=links.absolute(links.number, "page-pair", a, b),
        card=links.absolute(links.number, "pair-card", a, b),
        summary=edition.qualified(str(found.match or "They have no measured task in common.")),
        duel=found,
    )


def duel(edition: Edition, a: str, b: str) -> Duel:
    lines = {line.row.id: line for line in edition.board.lines}
    tasks = edition.headline
    if a == b or a not in lines or b not in lines:
        raise Http404
    one, other = (Tally(lines[who].entrant.attempts) for who in (a, b))
    refs = [task.ref for task in tasks]
    comparisons = ranking.comparisons_among(len(edition.board.results.ranked), edition.snapshot.scoring_rules)
    paired = ranking.head_to_head(a, b, {a: one, b: other}, refs, comparisons)
    rows = [
        (task, _share(one, task), _share(other, task), next(iter(one.differences(other, [task.ref])), None))
        for task in tasks
    ]
    rows.sort(key=lambda row: (not row[3], -(row[3] or 0)))
    # One that is not ranked has its score on all tasks, which is not what is being compared.
    first, second = (
        replace(lines[who], row=lines[who].row.model_copy(update={"headline": tally.interval(refs), "all_tasks": None}))
        for who, tally in ((a, one), (b, other))
    )
    return Duel(first, second, HeadToHead.of(paired, edition.board.labels) if paired else None, rows)


def _share(tally: Tally, task: TaskFacts) -> str:
    return f"{tally.passes[task.ref]} of {tally.tries[task.ref]}" if tally.tries[task.ref] else "unmeasured"
