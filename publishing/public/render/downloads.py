"""Produces the files that visitors download from a page: signed documents, patches, and the results as CSV."""

import csv
import io
from collections.abc import Iterator

from django.http import Http404

from fullbench.host import storage
from fullbench.util.csv_cells import format_cell, format_decimal
from publishing.models import Contribution
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.snapshot.contributed_entrants import AttachedContribution

_ENTRANT_COLUMNS = ("entrant", "entrant_id", "run", "counted", "rank", "demo", "contributed_by")
_TASK_COLUMNS = ("task", "commit", "public_date", "headline")
_ATTEMPT_COLUMNS = ("arm", "repetition", "outcome", "reason", "stopped", "cost_usd", "seconds", "patch_sha256")


class ContributionGone(Exception):
    """The requested contribution has been withdrawn or taken down."""

    def __init__(self, contribution: Contribution) -> None:
        self.contribution = contribution


def read_snapshot(edition: Edition, links: Links) -> bytes:
    """Returns the signed snapshot, byte for byte as it was stored."""
    assert edition.publication
    return storage.get(edition.publication.document)


def read_contribution(edition: Edition, links: Links, ref: str) -> bytes:
    """Returns the bytes of the signed contribution whose public id is `ref`.

    If the URL has no version number, every version of the page is searched, so that links keep working after a new
    version is published. Raises Http404 for an unknown id, and ContributionGone for a removed contribution.
    """
    publications = [edition.publication] if links.number else edition.history
    contribution = Contribution.objects.filter(publication__in=publications, digest__startswith=ref).first()
    if not contribution or contribution.ref != ref:
        raise Http404
    if contribution.withdrawn_at or contribution.taken_down_at:
        raise ContributionGone(contribution)
    return storage.get(contribution.document)


def read_blob(edition: Edition, links: Links, digest: str) -> bytes:
    """Returns the task definition or patch that has this digest, for a visitor to download.

    Raises Http404 unless the page's version, or a contribution to that version, refers to the file.
    """
    # Storage also holds transcripts and other workspaces' files.
    if digest not in edition.blobs:
        raise Http404
    return storage.get(digest)


def render_results_csv(edition: Edition, links: Links) -> str:
    """Renders a CSV row for every attempt, including those of contributions and of runs that do not count."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(_ENTRANT_COLUMNS + _TASK_COLUMNS + _ATTEMPT_COLUMNS)
    for contribution in (None, *edition.attached):
        for row in _attempt_rows(edition, contribution):
            writer.writerow(map(format_cell, row))
    return file.getvalue()


def _attempt_rows(edition: Edition, contribution: AttachedContribution | None) -> Iterator[tuple[object, ...]]:
    """Yields a CSV row for each attempt of a contribution or, if `contribution` is None, of the page's own entrants."""
    page = edition.snapshot
    snapshot = contribution.snapshot if contribution else page
    handle = contribution.handle if contribution else ""
    ranks = {row.id: row.rank for row in edition.board.results.rows}
    counted_ids = {row.id for row in snapshot.results.rows}
    task_cells = {
        task.ref: (task.ref, task.commit, task.public_date, edition.is_headline(task)) for task in edition.tasks
    }
    for entrant in snapshot.entrants:
        entrant_id = contribution.id_on_page(entrant.id) if contribution else entrant.id
        is_counted = entrant.id in counted_ids
        entrant_cells = (entrant.name, entrant_id, entrant.run, is_counted, ranks.get(entrant_id), page.demo, handle)
        for attempt in entrant.attempts:
            yield (
                *entrant_cells,
                *task_cells[attempt.task],
                attempt.arm,
                attempt.repetition,
                attempt.outcome,
                attempt.reason,
                attempt.stopped,
                format_decimal(attempt.microdollars, places=6),
                format_decimal(attempt.milliseconds, places=3),
                attempt.patch,
            )
