"""A run's attempts, by task and entrant."""

from collections import defaultdict
from dataclasses import dataclass

from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from benchmarks.runs.models import Run

# By outcome, or with none by state: its sign, and its words.
MARKS = {
    "passed": ("✓", "passed"),
    "failed": ("✕", "failed"),
    "provider_error": ("!", "provider error"),
    "infra_error": ("!", "infrastructure error"),
    "running": ("…", "running"),
    "queued": ("·", "waiting"),
    "paused": ("·", "paused"),
    "cancelled": ("–", "cancelled"),
}


@dataclass(frozen=True)
class Grid:
    entrants: list[str]
    # Each task's commit and title, and a cell for each entrant.
    rows: list[tuple[str, str, list[SafeString]]]
    # Each mark that is in the grid: its name, its sign, its words and how many attempts have it.
    key: list[tuple[str, str, str, int]]


def build_grid(run: Run) -> Grid:
    """Its cells are made here, since a template takes too long over thousands. No text of anyone's is in them."""
    entrants = list(run.entrants.select_related("setup"))
    link = reverse("attempt", args=[run.version.benchmark_id, 0]).removesuffix("0")
    cells: dict[tuple[int, int], str] = defaultdict(str)
    sizes: dict[str, int] = defaultdict(int)
    attempts = run.attempts().order_by("arm", "repetition").values_list("pk", "task", "entrant", "outcome", "state")
    for pk, task, entrant, outcome, state in attempts:
        sign, words = MARKS[mark := outcome or state]
        cells[task, entrant] += f'<a class="{mark}" href="{link}{pk}" aria-label="Attempt {pk}: {words}">{sign}</a>'
        sizes[mark] += 1
    rows = [
        (ref, statement.partition("\n")[0].lstrip("# "), [mark_safe(cells[task, each.pk]) for each in entrants])
        for task, ref, statement in run.version.tasks.values_list("pk", "ref", "revision__statement")
    ]
    key = [(mark, *MARKS[mark], sizes[mark]) for mark in MARKS if mark in sizes]
    return Grid([each.setup.facts.name for each in entrants], rows, key)
