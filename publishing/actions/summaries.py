"""Copies a publication's headline figures into rows, so that lists, feeds and model pages need load no snapshot."""

from contextlib import suppress
from typing import Any

from django.db import transaction

from benchmarks.reports.figures import DEMO_NOTICE
from benchmarks.reports.leaderboards import LeaderboardLine
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Counts, Results
from fullbench.errors import Refusal
from fullbench.host import database
from fullbench.util.values import Value
from publishing.models import Appearance, Publication
from publishing.signing import documents
from publishing.snapshot import contributed_entrants


class ModelLine(Value):
    """A model's rank, score and cost on one leaderboard, stored for the public web page about that model."""

    client: str
    rank: str
    # The number of ranked entrants, this one included.
    rivals: int
    interval: Interval | None
    # The number of tasks that the interval is computed on.
    tasks: int
    are_fresh: bool
    cost: str
    notes: tuple[str, ...]
    counts: Counts
    refusals: int


def with_caveat(sentence: str, is_demo: bool, is_small: bool) -> str:
    """Adds a warning to a sentence about results if they are a demonstration or a small sample.

    A result must carry that warning whenever it is quoted away from its page.
    """
    if is_demo:
        return f"{DEMO_NOTICE} {sentence}"
    if is_small:
        return f"{sentence} This is a small sample."
    return sentence


def quotable_conclusion(publication: Publication) -> str:
    """Returns a publication's conclusion for mail and feeds, with any warning of a demonstration or a small sample."""
    return with_caveat(publication.conclusion, publication.is_demo, publication.is_small)


def update_summary(publication: Publication) -> None:
    """Saves a publication's title, conclusion, task count and entrant names on its row, from its signed snapshot.

    It also replaces the publication's `Appearance` rows, which hold each model's result. Lists, feeds and model pages
    read these copies. Ranked contributions are included, so call this again whenever a contribution enters or leaves
    the page's ranking.
    """
    snapshot = documents.load_page_snapshot(publication)
    board = contributed_entrants.merged_board(snapshot, documents.load_all_attached(publication))
    agent_names = [line.row.name for line in board.lines if not line.entrant.is_control]
    publication.title = snapshot.page.title
    publication.conclusion = board.conclusion
    publication.tasks = len(snapshot.tasks)
    publication.is_small = snapshot.small_sample
    # The last newline makes this non-empty even with no agent, which marks the summary as current.
    publication.entrant_names = "\n".join(agent_names) + "\n"
    publication.save(update_fields=["title", "conclusion", "tasks", "is_small", "entrant_names"])
    publication.appearances.all().delete()
    Appearance.objects.bulk_create(
        Appearance(publication=publication, model=line.model, line=_model_line(line, board.results).as_json())
        for line in board.lines
        if line.model
    )


def refresh_outdated_summaries() -> None:
    """Recomputes the stored title, conclusion and entrant names of each publication that has no entrant names yet.

    Fullbench's first release did not store these names, which the search needs. A migration cannot add them, since that
    needs the stored snapshots. A publication whose snapshot is damaged is skipped.
    """
    for publication in Publication.objects.filter(entrant_names=""):
        # A damaged snapshot must not hold up the others, or an upgrade. `fullbench doctor` reports it.
        with suppress(Refusal), transaction.atomic():
            publication.page.lock()
            update_summary(publication)
            publication.page.change()


def refresh_after_migrating(plan: Any = None, **details: Any) -> None:
    """Handles Django's `post_migrate` signal by filling in the entrant names that older publications' rows lack.

    Does nothing if no migration was applied, or if any migration is still pending.
    """
    if plan and database.is_current():
        refresh_outdated_summaries()


def _model_line(line: LeaderboardLine, results: Results) -> ModelLine:
    return ModelLine(
        client=line.subtitle,
        rank=line.rank,
        rivals=len(results.ranked),
        interval=line.interval,
        tasks=results.headline_tasks if line.row.headline else results.all_tasks,
        are_fresh=bool(results.fresh_since and line.row.headline),
        cost=line.cost,
        notes=tuple(line.remarks),
        counts=line.row.counts,
        refusals=line.entrant.refusals,
    )
