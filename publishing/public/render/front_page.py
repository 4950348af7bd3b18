"""Renders the main HTML view of a public page, which holds its leaderboard.

It also renders the lists that are too long for that view, and the leaderboard that other sites embed.
"""

from dataclasses import dataclass, replace

from benchmarks.reports import plots
from benchmarks.reports.leaderboards import HeadToHead, LeaderboardLine
from benchmarks.reports.over_time import over_time
from benchmarks.scoring.tallies import Tally
from fullbench.util.text import format_dollars
from publishing.public.editions import Edition
from publishing.public.links import Links, PreviewLinks
from publishing.public.render import grade_notes, share_links, suite_page
from publishing.public.render.layout import render_html
from publishing.public.render.methodology import methodology_context
from publishing.signing import json_schema, keyring
from publishing.snapshot import log_entries
from publishing.snapshot.formats import Snapshot
from publishing.snapshot.suite_formats import PageTask, SuiteSnapshot
from publishing.verify.document_checks import UNPROVABLE

# The front shows this many rows of each list, and so stays light however large the benchmark is.
_MAX_FRONT_ROWS = 10


@dataclass(frozen=True)
class TaskLine:
    """A row of a public page's list of tasks, with the numbers of passed and valid attempts by all its agents."""

    task: PageTask
    passed: int
    valid: int
    is_fresh: bool
    is_removed: bool


def render_front_page(edition: Edition, links: Links) -> str:
    """Returns the HTML of a public page's main view: its leaderboard, Community runs, tasks, method and how to verify.

    The lists of tasks, head-to-heads and exclusions are cut to ten rows, except in a preview.
    """
    snapshot = edition.snapshot
    matches = _linked_matches(edition, links)
    # A preview has no other pages, so it shows each list in full.
    max_rows = _MAX_FRONT_ROWS if edition.publication else None
    if isinstance(snapshot, SuiteSnapshot):
        particulars = suite_page.suite_context(edition, snapshot)
    else:
        particulars = methodology_context(snapshot, max_rows)
        particulars["community"] = [(each, each.lines_with_reasons(snapshot)) for each in edition.attached]
    return render_html(
        "front.html",
        edition,
        links,
        canonical=links.absolute(links.number, "page"),
        tie_notes=notes_on_the_lead(edition),
        grade_note=grade_notes.describe_grades(snapshot, edition.exclusions),
        plot=plots.cost_against_score(edition.board.lines),
        over_time=over_time(edition.board, edition.tasks),
        matches=matches[:max_rows],
        match_count=len(matches),
        tasks=_task_lines(edition)[:max_rows],
        share=share_links.Share(edition, links),
        badge_url=links.to("badge"),
        keys_url=links.to_file(keyring.KEYS_PATH),
        log_url=links.to_file(log_entries.LOG_PATH),
        schema_url=links.to_file(json_schema.SCHEMA_PATH),
        unprovable=UNPROVABLE,
        **particulars,
    )


def render_preview(snapshot: Snapshot) -> str:
    """Renders the main view of a page, with its leaderboard, as a preview before it is published."""
    return render_front_page(Edition(snapshot), PreviewLinks(snapshot.origin, snapshot.address))


def render_all_tasks(edition: Edition, links: Links) -> str:
    canonical = links.absolute(links.number, "page-tasks")
    return render_html("tasks.html", edition, links, canonical=canonical, tasks=_task_lines(edition))


def render_all_pairs(edition: Edition, links: Links) -> str:
    canonical = links.absolute(links.number, "page-pairs")
    return render_html("pairs.html", edition, links, canonical=canonical, matches=_linked_matches(edition, links))


def render_all_exclusions(edition: Edition, links: Links) -> str:
    canonical = links.absolute(links.number, "page-exclusions")
    exclusions = edition.exclusions
    return render_html("exclusions.html", edition, links, canonical=canonical, exclusions=exclusions)


def render_embed(edition: Edition, links: Links) -> str:
    """Returns an HTML page with the leaderboard's top five ranked entrants, for an iframe on another site."""
    ranked = edition.ranked_lines
    lines = ranked[: share_links.MAX_EMBED_ROWS]
    return render_html("embed.html", edition, links, lines=lines, hidden=len(ranked) - len(lines))


def notes_on_the_lead(edition: Edition) -> list[str]:
    """Returns sentences that help a reader choose between the leading entrant and those tied with it.

    They give the task-by-task result, and name any tied entrant that is cheaper. They are shown after the leaderboard's
    conclusion, so they repeat nothing that it says. The list is empty if the leader is not tied.
    """
    leader = edition.leader
    rivals = edition.tied_with_leader
    if not (leader and rivals):
        return []
    notes = [_task_by_task_note(edition, leader, rivals), _cheaper_rival_note(leader, rivals)]
    return [note for note in notes if note]


def _task_by_task_note(edition: Edition, leader: LeaderboardLine, rivals: list[LeaderboardLine]) -> str:
    if len(edition.top_scorers) > 1:
        return ""
    won = [pair for pair in edition.board.results.pairs if pair.ahead == leader.row.id]
    beaten = [rival for rival in rivals if any(rival.row.id in (pair.a, pair.b) for pair in won)]
    if not beaten:
        return "Comparing them task by task does not separate them either."
    if len(beaten) == 1:
        return f"Task by task, it is ahead of {beaten[0].label}."
    return f"Task by task, it is ahead of {'all' if len(beaten) == len(rivals) else len(beaten)} of them."


def _cheaper_rival_note(leader: LeaderboardLine, rivals: list[LeaderboardLine]) -> str:
    leader_cost = leader.row.microdollars_per_solve or 0
    costs = [(rival.row.microdollars_per_solve, rival.label) for rival in rivals if rival.row.microdollars_per_solve]
    lowest_cost, label = min(costs, default=(leader_cost, ""))
    if lowest_cost >= leader_cost:
        return ""
    return f"The cheapest of them is {label}, at {format_dollars(lowest_cost)} for each solved task."


def _linked_matches(edition: Edition, links: Links) -> list[HeadToHead]:
    return [replace(match, url=links.to("page-pair", match.pair.a, match.pair.b)) for match in edition.board.matches]


def _task_lines(edition: Edition) -> list[TaskLine]:
    """Returns a row for each of a page's tasks, newest first, with its agents' passed and valid attempts counted."""
    agents = [line.entrant for line in edition.board.lines if not line.entrant.is_control]
    tally = Tally(attempt for agent in agents for attempt in agent.attempts)
    oldest_first = sorted(edition.tasks, key=lambda task: task.public_date)
    return [
        TaskLine(
            task,
            tally.passes_by_task[task.ref],
            tally.valid_by_task[task.ref],
            edition.is_headline(task),
            edition.is_removed(task),
        )
        for task in reversed(oldest_first)
    ]
