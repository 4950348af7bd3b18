"""What lists, feeds and model pages show of a snapshot. It is copied into rows, since a snapshot can be large."""

from benchmarks.reports.figures import DEMO_NOTICE, LeaderboardLine
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Counts, Results
from fullbench.util.values import Value
from publishing.models import Appearance, Publication
from publishing.signing import documents
from publishing.snapshot import contributed_entrants


class ModelLine(Value):
    client: str
    rank: str
    rivals: int
    interval: Interval | None
    # That the interval is over.
    tasks: int
    are_fresh: bool
    cost: str
    notes: tuple[str, ...]
    counts: Counts
    refusals: int


def with_caveat(sentence: str, is_demo: bool, is_small: bool) -> str:
    """For wherever a result is quoted away from its page."""
    return f"{DEMO_NOTICE} {sentence}" if is_demo else f"{sentence} This is a small sample." if is_small else sentence


def update_summary(publication: Publication) -> None:
    """Call it again whenever a contribution enters or leaves the ranking."""
    snapshot = documents.load_snapshot(publication)
    board = contributed_entrants.merged_board(snapshot, documents.load_all_attached(publication))
    publication.appearances.all().delete()
    publication.title, publication.conclusion = snapshot.page.title, board.conclusion
    publication.tasks, publication.is_small = len(snapshot.tasks), snapshot.small_sample
    publication.entrant_names = "\n".join(line.row.name for line in board.lines if not line.entrant.is_control) + "\n"
    publication.save(update_fields=["title", "conclusion", "tasks", "is_small", "entrant_names"])
    Appearance.objects.bulk_create(
        Appearance(publication=publication, model=line.model, line=_line(line, board.results).as_json())
        for line in board.lines
        if line.model
    )


def _line(line: LeaderboardLine, results: Results) -> ModelLine:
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
