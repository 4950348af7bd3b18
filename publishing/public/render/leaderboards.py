"""A page's front, and the lists that are too long for it."""

from dataclasses import dataclass, replace
from typing import Any

from django.template.loader import render_to_string

from benchmarks.reports.figures import HeadToHead, percent
from benchmarks.scoring.tallies import Tally
from fullbench.util.text import format_dollars
from mining.models import IneligibleReason
from publishing.public.editions import Edition
from publishing.public.links import Links, PreviewLinks
from publishing.public.render import plots, share_links
from publishing.signing import json_schema, keyring
from publishing.snapshot import log_entries
from publishing.snapshot.formats import Snapshot, TaskFacts
from publishing.verify.document_checks import UNPROVABLE

# The front shows this many of each list, and so stays light however large the benchmark is.
_SHOWN = 10


@dataclass(frozen=True)
class TaskLine:
    task: TaskFacts
    passed: int
    valid: int
    is_fresh: bool


def html(template: str, edition: Edition, links: Links, **more: Any) -> str:
    context = {"edition": edition, "snapshot": edition.snapshot, "board": edition.board, "links": links}
    defaults = {"summary": edition.qualified(edition.board.conclusion), "card": links.absolute(links.number, "card")}
    return render_to_string(f"publishing/public/{template}.html", context | defaults | more)


def front(edition: Edition, links: Links) -> str:
    snapshot, matches = edition.snapshot, _matches(edition, links)
    # A preview has no other pages.
    shown = _SHOWN if edition.publication else None
    return html(
        "front",
        edition,
        links,
        canonical=links.absolute(links.number, "page"),
        answers=answers(edition),
        plot=plots.cost_against_score(edition.board),
        community=[(guest, guest.lines(snapshot)) for guest in edition.guests],
        matches=matches[:shown],
        all_matches=len(matches),
        tasks=_tasks(edition)[:shown],
        exclusions=snapshot.version.exclusions[:shown],
        ineligible=[(size, _reason(code)) for code, size in snapshot.source.ineligible.items()],
        images=sorted({(each.backend, each.image_digest) for e in snapshot.entrants for each in e.grounds}),
        share=share_links.Share(edition, links),
        badge=links.to("badge"),
        keys=links.to_file(keyring.KEYS_PATH),
        log=links.to_file(log_entries.LOG_PATH),
        schema=links.to_file(json_schema.SCHEMA_PATH),
        unprovable=UNPROVABLE,
    )


def preview(snapshot: Snapshot) -> str:
    return front(Edition(snapshot), PreviewLinks(snapshot.origin, snapshot.page.address))


def tasks(edition: Edition, links: Links) -> str:
    return html("tasks", edition, links, canonical=links.absolute(links.number, "page-tasks"), tasks=_tasks(edition))


def pairs(edition: Edition, links: Links) -> str:
    canonical = links.absolute(links.number, "page-pairs")
    return html("pairs", edition, links, canonical=canonical, matches=_matches(edition, links))


def exclusions(edition: Edition, links: Links) -> str:
    canonical = links.absolute(links.number, "page-exclusions")
    return html("exclusions", edition, links, canonical=canonical, exclusions=edition.snapshot.version.exclusions)


def embed(edition: Edition, links: Links) -> str:
    ranked = [line for line in edition.board.lines if line.row.rank]
    return html("embed", edition, links, lines=ranked[:5], more=max(len(ranked) - 5, 0))


def answers(edition: Edition) -> list[tuple[str, str, str]]:
    """What a visitor asks first, each with its answer and a few more words."""
    if not (leader := edition.leader) or not leader.interval:
        return []
    tied = [line for line in edition.board.lines if line.row.id in leader.row.tied_with]
    results = edition.board.results
    tied_pairs = [pair for pair in results.pairs if {pair.a, pair.b} & set(leader.row.tied_with)]
    beaten = [pair for pair in tied_pairs if pair.ahead == leader.row.id]
    if not tied:
        is_alone = len(results.ranked) == 1
        lead = ("No rival", "Only one entrant is ranked") if is_alone else ("Yes", "No other interval reaches its own")
    else:
        others = f"{len(tied)} others" if len(tied) > 1 else tied[0].title
        some = "" if len(beaten) == len(tied) else f" of {len(beaten)} of them"
        paired = f"But task by task, it is ahead{some}" if beaten else "Task by task, it is unresolved too"
        lead = (f"Tied with {others}", paired)
    cost = "Made-up model cost for each solved task" if edition.snapshot.demo else "Model cost for each solved task"
    first = ("Ranked first", leader.title, f"{percent(leader.interval.score)} · {leader.subtitle}")
    if len(sharing := edition.leaders) > 1:
        names = [f"{line.title} (by @{line.by})" if line.by else line.title for line in sharing]
        who = " and ".join(names) if len(names) == 2 else f"{len(names)} entrants"
        first = ("Sharing first place", who, f"Each scores {percent(leader.interval.score)}")
        lead = ("No", "Their scores are equal")
        cost += f", of {leader.title}"
    if priced := [(line.row.microdollars_per_solve, line.title) for line in tied if line.row.microdollars_per_solve]:
        least, name = min(priced)
        cost += (
            f". The cheapest of those tied with it is {name}, at {format_dollars(least)}"
            if least < (leader.row.microdollars_per_solve or 0)
            else ""
        )
    return [
        first,
        ("Is the lead clear?", *lead),
        ("What it costs", leader.cost, cost),
    ]


def _matches(edition: Edition, links: Links) -> list[HeadToHead]:
    return [replace(each, url=links.to("page-pair", each.pair.a, each.pair.b)) for each in edition.board.matches]


def _tasks(edition: Edition) -> list[TaskLine]:
    """The newest first."""
    agents = [line.entrant for line in edition.board.lines if not line.entrant.is_control]
    tally, since = Tally(attempt for each in agents for attempt in each.attempts), edition.snapshot.results.fresh_since
    return [
        TaskLine(task, tally.passes[task.ref], tally.tries[task.ref], not since or task.public_date >= since)
        for task in sorted(edition.snapshot.tasks, key=lambda task: task.public_date)[::-1]
    ]


def _reason(code: str) -> str:
    return IneligibleReason(code).label if code in IneligibleReason.values else code
