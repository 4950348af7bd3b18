"""Says how many of a page's tasks have each grade, and whether its ranking holds on the sound ones alone."""

from collections import Counter
from collections.abc import Sequence

from benchmarks.runs.versions.task_selection import Exclusion
from benchmarks.scoring import leaderboard
from benchmarks.tasks.grades import Grade
from fullbench.util.text import format_count, format_list
from publishing.snapshot.suite_formats import PageSnapshot, PageTask, SuiteTaskFacts

# A score needs this many tasks to have an interval.
_MIN_SOUND_TASKS = 2


def describe_grades(snapshot: PageSnapshot, exclusions: Sequence[Exclusion]) -> str:
    """Returns sentences on the grades of a snapshot's tasks, or an empty string if none was audited."""
    counts = Counter(task.grade for task in snapshot.tasks)
    if counts[""] == len(snapshot.tasks):
        return ""
    unfair = sum(exclusion.code == Grade.UNFAIR for exclusion in exclusions)
    parts = [f"{counts[Grade.SOUND]:,} sound", f"{counts[Grade.DOUBTFUL]:,} doubtful"]
    parts += [f"{counts['']:,} not audited"] if counts[""] else []
    return f"Grades: {', '.join(parts)}, and {unfair:,} left out as unfair. {_describe_ranking(snapshot)}".strip()


def _describe_ranking(snapshot: PageSnapshot) -> str:
    results = snapshot.results
    tasks: Sequence[PageTask] = snapshot.tasks
    headline = [task for task in tasks if leaderboard.is_headline_task(task, results.fresh_since)]
    sound = [task for task in headline if task.grade == Grade.SOUND]
    if len(results.ranked) < 2:
        return ""
    if len(sound) == len(headline):
        return "The ranking rests on sound tasks alone."
    if len(sound) < _MIN_SOUND_TASKS:
        return "Too few tasks are sound to check the ranking on those alone."
    ranked_ids = {row.id for row in results.ranked}
    entrants = [entrant for entrant in snapshot.entrants if entrant.id in ranked_ids]
    strata = {task.ref: task.member for task in tasks if isinstance(task, SuiteTaskFacts)} or None
    on_sound = leaderboard.score(sound, entrants, lambda tasks, entrants: (None, {}), snapshot.scoring_rules, strata)
    ranks = {row.id: row.rank for row in on_sound.rows}
    where = f"On the {format_count(len(sound), 'sound task')} alone"
    moved = [
        f"{row.name} would go from rank {row.rank} to {ranks[row.id] or 'none'}"
        for row in results.ranked
        if ranks[row.id] != row.rank
    ]
    if not moved and all(row.rank == 1 for row in results.ranked):
        return f"{where}, they are tied too."
    return f"{where}, the ranking does not hold: {format_list(moved, 3)}." if moved else f"{where}, the ranking holds."
