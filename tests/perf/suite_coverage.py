"""How often a suite's interval covers the truth, replayed on real agents' results.

    .venv/bin/python -m tests.perf.suite_coverage FOLDER

FOLDER has CSV files with a row for each task, a column for each agent, and cells such as 3/5. A task's repository is the
start of its name, up to its last dash. If few tasks share one, they are grouped by how hard they are instead, which is
the case in which stratifying narrows the interval most.

Each member's tasks are drawn from its group with replacement, and each attempt at the agent's rate on that task. The
truth is the mean of the groups' rates, weighted by the members' sizes.
"""

import csv
import random
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.scoring import intervals

TRIALS = 2000
MEMBERS = 6


def read_rates(path):
    """Returns each task's pass rate for each agent that attempted them all, as {agent: {task: rate}}."""
    with path.open() as file:
        heading, *rows = csv.reader(file)
    return {
        agent: {row[0]: int(row[at].split("/")[0]) / int(row[at].split("/")[1]) for row in rows}
        for at, agent in enumerate(heading[1:], 1)
        if all(row[at] for row in rows)
    }


def group_tasks(rates):
    tasks = list(next(iter(rates.values())))
    by_repository = defaultdict(list)
    for task in tasks:
        by_repository[task.rpartition("-")[0]].append(task)
    if len(groups := [group for group in by_repository.values() if len(group) >= 10]) >= MEMBERS:
        return groups
    tasks.sort(key=lambda task: fmean(own[task] for own in rates.values()))
    return [tasks[at * len(tasks) // MEMBERS : (at + 1) * len(tasks) // MEMBERS] for at in range(MEMBERS)]


def is_covered(chance, rates, groups, sizes, attempts):
    own = rates[chance.choice(list(rates))]
    members = list(zip(chance.sample(groups, MEMBERS), sizes, strict=True))
    truth = sum(size * fmean(own[task] for task in group) for group, size in members) / sum(sizes)
    interval = intervals.stratified_pass_rate(
        [
            (sum(chance.random() < own[task] for _ in range(attempts)), attempts)
            for task in chance.choices(group, k=size)
        ]
        for group, size in members
    )
    return interval.lower <= truth * intervals.MILLION <= interval.upper


def main(folder):
    chance = random.Random(1)
    for path in sorted(Path(folder).glob("*.csv")):
        rates = read_rates(path)
        groups = group_tasks(rates)
        print(f"{path.name}: {len(rates)} agents, {len(groups)} groups, {TRIALS} trials a figure")
        for label, weights in (
            ("equal members", [1] * MEMBERS),
            ("one ten times the others", [10] + [1] * (MEMBERS - 1)),
        ):
            for attempts in (2, 6):
                figures = []
                for tasks in (30, 60, 120, 240, 500):
                    sizes = [round(tasks * weight / sum(weights)) for weight in weights]
                    covered = sum(is_covered(chance, rates, groups, sizes, attempts) for _ in range(TRIALS))
                    figures.append(f"{tasks}: {covered / TRIALS:.1%}")
                print(f"  {label}, {attempts} attempts a task. {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
