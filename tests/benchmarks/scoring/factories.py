"""Builds the inputs of scoring from a few numbers."""

from datetime import date, timedelta

from benchmarks.scoring.inputs import ScoredAttempt, ScoredEntrant, ScoredTask

FIRST_DAY = date(2026, 1, 1)


def make_tasks(count):
    """Returns tasks that became public on consecutive days."""
    return [ScoredTask(ref=str(number), public_date=FIRST_DAY + timedelta(days=number)) for number in range(count)]


def make_entrant(name, passes, override=lambda number: {}, **fields):
    """Returns an entrant with six attempts on each task, of which `passes[task]` pass.

    `override` takes an attempt's number, counted from 0 over all tasks, and returns fields to change in it.
    """
    attempts = []
    for task, passed in enumerate(passes):
        for slot in range(6):
            attempt = {
                "task": str(task),
                "arm": "ab"[slot % 2],
                "repetition": slot // 2 + 1,
                "outcome": "passed" if slot < passed else "failed",
                "microdollars": 100,
                "milliseconds": slot,
            }
            attempts.append(ScoredAttempt(**attempt | override(len(attempts))))
    defaults = {"id": name, "name": name, "setup": name, "run": 1, "run_finished": True}
    return ScoredEntrant(**defaults | fields, attempts=attempts)


def make_lopsided_entrant():
    """Returns an entrant "a" on eight tasks, whose arm a always passes and whose arm b always fails."""
    return make_entrant("a", [6] * 8, lambda number: {"outcome": "failed"} if number % 2 else {})
