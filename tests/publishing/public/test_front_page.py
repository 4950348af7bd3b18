"""The leaderboard, and what a page says around it."""

import io
import json
import re

import pytest
from django.utils import timezone
from django.utils.html import strip_tags
from PIL import Image

from benchmarks.reports import plots
from benchmarks.scoring import leaderboard
from publishing.actions import publications
from publishing.models import Publication
from publishing.public import parts
from publishing.public.editions import Edition, load_edition
from publishing.public.render import front_page, head_to_head
from publishing.signing import documents
from publishing.snapshot.formats import Snapshot
from tests.publishing.helpers import FORMAT_1, LINKS
from tests.support import published, worlds


def first_screen(page):
    """Returns the text of a front page from its title down to its table of contents."""
    return strip_tags(page[page.index("<h1>") : page.index('<nav class="contents"')])


def leaderboard_row(page, name):
    table = re.search(r'(?s)<table class="board">.*?</table>', page)[0]
    return next(row for row in table.split("<tr") if f">{name}<" in row)


def edition_with_passes(publication, *passes_by_entrant, costs=(100, 100)):
    """Returns the page with 30 tasks, on each of which each entrant passes the given number of its six attempts."""
    snapshot = documents.load_snapshot(publication)
    tasks = [snapshot.tasks[0].model_copy(update={"ref": str(number)}) for number in range(30)]
    entrants = []
    for entrant, passes, cost in zip(snapshot.entrants, passes_by_entrant, costs, strict=True):
        attempts = [
            attempt.model_copy(
                update={"task": task.ref, "outcome": "passed" if slot < passed else "failed", "microdollars": cost}
            )
            for task, passed in zip(tasks, passes, strict=True)
            for slot, attempt in enumerate(entrant.attempts[:6])
        ]
        entrants.append(entrant.model_copy(update={"attempts": attempts, "cutoff": None}))
    results = leaderboard.score(tasks, entrants)
    return Edition(snapshot.model_copy(update={"tasks": tasks, "entrants": entrants, "results": results}))


def test_every_part_of_a_format_1_snapshot_still_renders_and_says_that_it_is_a_demonstration(monkeypatch):
    document = json.loads((FORMAT_1 / "snapshot.json").read_bytes())
    publication = Publication(number=1, digest=document["signature"]["digest"], published_at=timezone.now())
    edition = Edition(Snapshot.model_validate(document["snapshot"]), publication, [publication])
    monkeypatch.setattr("fullbench.host.storage.get", lambda digest: b"+A file that the fixture names.")
    rendered = {
        name: parts.PARTS[name].content(edition, LINKS, *args) for name, args in parts.linked_parts(edition, None)
    }
    assert set(rendered) == set(parts.PARTS) - {"contribution", "page-member", "member"}
    assert edition.board.conclusion in rendered["page"].decode()
    without_the_notice = {name for name, content in rendered.items() if b"no model" not in content}
    assert without_the_notice <= {"card", "pair-card", "snapshot", "blob", "results", "page-feed"}
    notice_colour = (0xFC, 0xF3, 0xD9)
    assert Image.open(io.BytesIO(rendered["card"])).getpixel((5, 625)) == notice_colour


def test_the_first_screen_states_a_shared_lead_once_and_marks_each_tied_rank(publication, client):
    page = client.get("/b/calc").text
    assert first_screen(page).count("share the highest score") == 1
    assert "tied" not in first_screen(page).lower()
    assert page.count('<td class="rank">1=</td>') == 2
    assert "= marks a tie" in page


def test_with_many_entrants_the_page_says_tied_once_and_lists_who_ties_with_whom(creator, mirrors, client):
    publication = published.generate(creator, mirrors, "many", entrants=6, spread=0.5)
    leader = load_edition(publication.page).leader
    page = client.get("/b/many").text
    assert 0 < len(leader.ties) < 5
    assert f"<li>{leader.label}<small>{', '.join(leader.ties)}</small></li>" in page
    assert first_screen(page).lower().count("tied") == 1


def test_a_control_has_a_score_and_no_interval(world, creator, client):
    worlds.add_run(creator, world.version, 3, ["nothing"])
    publications.publish(creator, world.version, "calc", "Calc")
    page = client.get("/b/calc").text
    control = leaderboard_row(page, "nothing")
    assert re.search(r"<strong>[\d.]+%</strong>", control)
    assert not re.search(r"\d to \d", control)
    assert "<svg" not in control
    assert "<svg" in leaderboard_row(page, "gpt-6.2-sol")


def test_a_clear_lead_needs_no_note(publication):
    assert front_page.notes_on_the_lead(edition_with_passes(publication, [6] * 30, [0] * 30)) == []


def test_a_tied_leader_that_is_ahead_task_by_task_is_said_to_be(publication):
    edition = edition_with_passes(publication, [6] * 20 + [0] * 10, [6] * 12 + [3] * 4 + [0] * 14)
    assert front_page.notes_on_the_lead(edition) == [f"Task by task, it is ahead of {worlds.ENTRANTS[1]}."]


def test_an_unresolved_tie_names_the_cheaper_rival(publication):
    edition = edition_with_passes(publication, [6] * 16 + [0] * 14, [6] * 15 + [0] * 15, costs=(500_000, 50_000))
    assert front_page.notes_on_the_lead(edition) == [
        "Comparing them task by task does not separate them either.",
        f"The cheapest of them is {worlds.ENTRANTS[1]}, at $0.10 for each solved task.",
    ]


def test_a_cost_in_dollars_is_not_called_tokens(publication, client):
    page = client.get("/b/calc").text
    assert "Model cost for each solved task" in page
    assert "In tokens" not in page


def test_the_warning_that_tasks_may_be_in_training_goes_wherever_the_result_does(publication, client):
    for path in ("/b", "/models/gpt-6.2-sol", "/b/calc", "/b/calc/embed", "/b/calc/badge.svg", "/b/calc/feed.xml"):
        assert "in training" in client.get(path).text, path


def test_an_unranked_entrant_is_compared_on_the_same_tasks_as_its_rival(creator, mirrors):
    snapshot = documents.load_snapshot(published.generate(creator, mirrors, "part", tasks=120, entrants=2))
    too_recent = snapshot.entrants[0].model_copy(update={"cutoff": "2026-11"})
    ranked = snapshot.entrants[1].model_copy(update={"cutoff": "2026-08"})
    results = leaderboard.score(snapshot.tasks, [too_recent, ranked])
    edition = Edition(snapshot.model_copy(update={"entrants": [too_recent, ranked], "results": results}))

    comparison = head_to_head.compare(edition, too_recent.id, ranked.id)
    assert comparison.match.pair.tasks == 63
    assert comparison.unranked == [comparison.a]
    gap = comparison.a.interval.score - comparison.b.interval.score
    assert gap == pytest.approx(comparison.match.pair.difference.score, abs=1)


@pytest.mark.integration
class TestALargeLeaderboard:
    @pytest.fixture
    def large(self, creator, mirrors):
        return published.generate(creator, mirrors, "large", tasks=60, entrants=20, spread=0.1)

    def test_it_stays_light_and_links_to_all_that_it_leaves_out(self, large, client):
        front = client.get("/b/large")
        assert len(front.content) < 100_000
        for part in ("tasks", "vs", "exclusions"):
            assert f'"/b/large/{part}"' in front.text
        assert client.get("/b/large/tasks").text.count("/tasks/") == 60
        assert client.get("/b/large/vs").text.count("/vs/") == 190
        assert client.get("/b/large/exclusions").text.count("<li>") == 20
        assert client.get("/b/large/embed").text.count('scope="row"') == 5

    def test_its_plot_orders_dots_by_cost_and_holds_every_interval(self, large):
        def position(percentage):
            return float(percentage.removesuffix("%"))

        dots = plots.cost_against_score(load_edition(large.page).board.lines).dots
        by_cost = sorted(dots, key=lambda dot: dot.line.row.microdollars_per_solve)
        positions = [position(dot.x) for dot in by_cost]
        assert positions == sorted(positions)
        assert by_cost[0].is_efficient
        assert dots[0].is_efficient
        for dot in dots:
            assert 0 <= position(dot.top) < position(dot.y) < position(dot.bottom) <= 100
