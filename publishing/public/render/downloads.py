"""A version's files."""

import csv
import io

from django.http import Http404

from fullbench.host import storage
from publishing.models import Contribution
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.snapshot.formats import Measurement

_COLUMNS = (
    *("entrant", "entrant_id", "run", "counted", "rank", "demo", "contributed_by", "task", "commit", "public_date"),
    *("headline", "arm", "repetition", "outcome", "reason", "stopped", "cost_usd", "seconds", "patch_sha256"),
)


def snapshot(edition: Edition, links: Links) -> bytes:
    assert edition.publication
    return storage.get(edition.publication.document)


class ContributionGone(Exception):
    def __init__(self, contribution: Contribution) -> None:
        self.contribution = contribution


def contribution(edition: Edition, links: Links, ref: str) -> bytes:
    """Under the page's own address are those of all its versions, so that a link outlives a new one."""
    versions = [edition.publication] if links.number else edition.history
    attached = Contribution.objects.filter(publication__in=versions, digest__startswith=ref)
    if not (found := attached.first()) or found.ref != ref:
        raise Http404
    if found.withdrawn_at or found.taken_down_at:
        raise ContributionGone(found)
    return storage.get(found.document)


def blob(edition: Edition, links: Links, digest: str) -> bytes:
    # Storage also holds transcripts and other workspaces' files.
    if digest not in edition.blobs:
        raise Http404
    return storage.get(digest)


def results(edition: Edition, links: Links) -> str:
    """A row for each attempt, with those of contributions and of runs that do not count."""
    page, ranks = edition.snapshot, {row.id: row.rank for row in edition.board.results.rows}
    headline = {task.ref for task in edition.headline}
    tasks = {task.ref: (task.commit, task.public_date, task.ref in headline) for task in page.tasks}
    writer = csv.writer(file := io.StringIO())
    writer.writerow(_COLUMNS)
    sources: list[tuple[Measurement, str, str]] = [(page, "", "")]
    sources += [(guest.facts, f"{guest.ref}-", guest.facts.creator.handle) for guest in edition.guests]
    for facts, prefix, handle in sources:
        counted = {row.id for row in facts.results.rows}
        for entrant in facts.entrants:
            key = prefix + entrant.id
            who = (entrant.name, key, entrant.run, entrant.id in counted, ranks.get(key), page.demo, handle)
            for each in entrant.attempts:
                what = (
                    each.task,
                    *tasks[each.task],
                    each.arm,
                    each.repetition,
                    each.outcome,
                    each.reason,
                    each.stopped,
                )
                sizes = (_scaled(each.microdollars, 6), _scaled(each.milliseconds, 3))
                writer.writerow(map(_cell, (*who, *what, *sizes, each.patch)))
    return file.getvalue()


def _scaled(whole: int | None, places: int) -> str | None:
    return None if whole is None else f"{whole // 10**places}.{whole % 10**places:0{places}}"


def _cell(value: object) -> str:
    """A spreadsheet reads what starts with an apostrophe as text."""
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) else text
