"""Builds the grid of a run's attempts, with a row for each task and a column for each entrant."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from benchmarks.runs.models import Run


class Mark(NamedTuple):
    """The sign and the words that stand for an attempt's outcome or state."""

    sign: str
    label: str


# The key is an attempt's outcome or, if it has none yet, its state. It is also the mark's CSS class.
MARKS = {
    "passed": Mark("✓", "passed"),
    "failed": Mark("✕", "failed"),
    "provider_error": Mark("!", "provider error"),
    "infra_error": Mark("!", "infrastructure error"),
    "running": Mark("…", "running"),
    "queued": Mark("·", "waiting"),
    "paused": Mark("·", "paused"),
    "cancelled": Mark("–", "cancelled"),
}


@dataclass(frozen=True)
class Grid:
    """A table of a run's attempts, with a row for each task and a column for each entrant, for `_grid.html` to draw."""

    entrants: list[str]
    # Each task's ref and title, and the HTML of its cell for each entrant.
    rows: list[tuple[str, str, list[SafeString]]]
    # Each mark that is in the grid, with its key in `MARKS` and the number of attempts that have it.
    legend: list[tuple[str, Mark, int]]


def build_grid(run: Run) -> Grid:
    """Returns the grid of a run's attempts, in which each attempt is a link to its page."""
    entrants = list(run.entrants.select_related("setup"))
    url_prefix = reverse("attempt", args=[run.version.benchmark_id, 0]).removesuffix("0")
    cells: dict[tuple[int, int], str] = defaultdict(str)
    counts: Counter[str] = Counter()
    attempts = run.attempts().order_by("arm", "repetition").values_list("pk", "task", "entrant", "outcome", "state")
    # A template is too slow for thousands of links. These hold no text of anyone's, so nothing needs escaping.
    for pk, task_id, entrant_id, outcome, state in attempts:
        key = outcome or state
        sign, label = MARKS[key]
        link = f'<a class="{key}" href="{url_prefix}{pk}" aria-label="Attempt {pk}: {label}">{sign}</a>'
        cells[task_id, entrant_id] += link
        counts[key] += 1
    rows = []
    for task_id, ref, statement in run.version.tasks.values_list("pk", "ref", "revision__statement"):
        title = statement.partition("\n")[0].lstrip("# ")
        rows.append((ref, title, [mark_safe(cells[task_id, entrant.pk]) for entrant in entrants]))
    legend = [(key, mark, counts[key]) for key, mark in MARKS.items() if counts[key]]
    return Grid([entrant.setup.facts.name for entrant in entrants], rows, legend)
