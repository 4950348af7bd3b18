"""An evaluation's page runs what is on the screen, and nothing that has changed since its estimate."""

import re
from html import unescape

import pytest

from benchmarks.evaluations import actions, run_history
from benchmarks.runs.models import Run
from tests.support import worlds

ONE_ATTEMPT = "attempts: 1\nblocks: {tool: codex, model: scripted-owl}\n"
TWO_ATTEMPTS = ONE_ATTEMPT.replace("1", "2")


class OpenPage:
    """An evaluation's page in a browser tab, which keeps its fields from one press of a button to the next."""

    def __init__(self, client, url):
        self.client = client
        self.url = url
        self.fields = {"text": ONE_ATTEMPT, "tasks": "", "budget": ""}
        self._read_hidden_fields(client.get(url))

    def press(self, button, **changed_fields):
        self.fields.update(changed_fields)
        response = self.client.post(self.url, {"do": button, **self.fields})
        self._read_hidden_fields(response)
        return response

    def _read_hidden_fields(self, response):
        self.fields.update(re.findall(r'name="(terms|once)" value="([^"]*)"', response.text))


@pytest.fixture
def benchmark(own_secrets, people, mirrors):
    return worlds.build(people.primary_owner, mirrors, "ours", private=True).benchmark


@pytest.fixture
def open_page(benchmark, people, browse):
    evaluation = actions.save_evaluation(people.owner, benchmark, "first", ONE_ATTEMPT)
    return OpenPage(browse("primary_owner"), evaluation.get_absolute_url())


@pytest.mark.parametrize(("field", "value"), [("budget", "7"), ("text", TWO_ATTEMPTS)])
def test_start_stops_at_a_change_and_keeps_it_on_the_screen(open_page, benchmark, field, value):
    page = unescape(open_page.press("start", **{field: value}).text)
    assert "The estimate has changed" in page
    assert re.search(rf'[\n"]{re.escape(value)}[<"]', page)
    assert not run_history.evaluation_runs(benchmark).exists()


def test_what_is_on_the_screen_runs(open_page, benchmark):
    open_page.press("replan", budget="7", text=TWO_ATTEMPTS.replace("\n", "\r\n"))
    assert open_page.press("start").status_code == 302
    run = Run.objects.get(version__evaluation="first")
    assert run.budget_microdollars == 7 * 10**6
    assert run.repetitions == 2
    assert benchmark.evaluations.get().text == TWO_ATTEMPTS


def test_saving_keeps_the_typed_budget(open_page):
    assert "budget=7" in open_page.press("save", budget="7").url
