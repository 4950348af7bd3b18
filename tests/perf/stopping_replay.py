"""How the stopping rule fares on real agents' results: its errors, its cost and its power.

    .venv/bin/python -m tests.perf.stopping_replay FOLDER

FOLDER is as for `suite_coverage`. Tasks are drawn with replacement, and each attempt at the agent's rate on that task.
Equal setups are real agents whose results are shuffled among them on each task, so they differ on tasks as real ones do.
"""

import random
import sys
from itertools import permutations
from pathlib import Path
from statistics import fmean

from benchmarks.scoring import power, stopping
from benchmarks.scoring.stopping import CellResult, Rule
from tests.perf.suite_coverage import read_rates

TRIALS = {2: 10_000, 6: 400, 20: 100}


def draw_cells(chance, agents, tasks, attempts, shuffle=False):
    """Returns the cells of a whole matrix, each with its stage, and the rule. `agents` have a rate for each task."""
    ends = stopping.stage_ends(tasks, attempts)
    stages = [sum(end <= place for end in ends) for place in range(tasks * attempts)]
    cells = []
    for position in range(tasks):
        task = chance.randrange(len(agents[0]))
        rates = [agent[task] for agent in agents]
        if shuffle:
            chance.shuffle(rates)
        for setup, rate in enumerate(rates):
            cells += [
                CellResult(str(setup), str(position), stage, chance.random() < rate)
                for stage in stages[position::tasks]
            ]
    return cells, Rule(stages=len(ends))


def whole_matrix_finds(cells):
    return stopping.decide([cell._replace(stage=0) for cell in cells], Rule()).dropped.keys() == {"1"}


def measure_errors(chance, agents):
    for setups, trials in TRIALS.items():
        draws = (draw_cells(chance, chance.sample(agents, setups), 200, 3, shuffle=True) for _ in range(trials))
        dropped = [len(stopping.decide(*draw).dropped) for draw in draws]
        winners, any_dropped = fmean(count == setups - 1 for count in dropped), fmean(map(bool, dropped))
        print(
            f"  {setups} equal setups, {trials} trials: a winner {winners:.1%}, any dropped {any_dropped:.1%}",
            flush=True,
        )


def measure_savings(chance, pairs):
    costs, found, found_by_all = [], [], []
    near = [pair for gap, pair in pairs if 0.07 <= gap <= 0.12]
    for _ in range(TRIALS[2]):
        cells, rule = draw_cells(chance, chance.choice(near), 200, 3)
        decision = stopping.decide(cells, rule)
        costs.append(fmean(decision.needs(cell.setup, cell.stage) for cell in cells))
        found.append(decision.dropped.keys() == {"1"})
        found_by_all.append(whole_matrix_finds(cells))
    print(
        f"  gaps of 7 to 12 points: cost {fmean(costs):.3f}, power {fmean(found):.1%} against {fmean(found_by_all):.1%}"
    )


def measure_detectable(chance, pairs, tasks, attempts):
    """Finds by bisection the gap that the whole matrix finds four times in five."""
    low, high = 0.02, 0.6
    for _ in range(7):
        middle = (low + high) / 2
        nearest = [pair for _, pair in sorted(pairs, key=lambda each: abs(each[0] - middle))[:40]]
        found = fmean(
            whole_matrix_finds(draw_cells(chance, chance.choice(nearest), tasks, attempts)[0]) for _ in range(200)
        )
        low, high = (middle, high) if found < 0.8 else (low, middle)
    predicted = power.detectable_difference(tasks, attempts) / 1e6
    print(
        f"  {tasks} tasks × {attempts}: predicted {predicted:.1%}, found {middle:.1%}, ratio {predicted / middle:.2f}",
        flush=True,
    )


def main(folder):
    chance = random.Random(1)
    for path in sorted(Path(folder).glob("*.csv")):
        agents = [list(rates.values()) for rates in read_rates(path).values()]
        means = [(fmean(agent), agent) for agent in agents]
        pairs = [(a[0] - b[0], (a[1], b[1])) for a, b in permutations(means, 2) if a[0] > b[0]]
        print(f"{path.name}: {len(agents)} agents")
        measure_errors(chance, agents)
        measure_savings(chance, pairs)
        # Results with one attempt at each task say nothing of what a second would add.
        has_repeats = any(0 < rate < 1 for rate in agents[0])
        for tasks in (20, 50, 200):
            for attempts in (1, 3) if has_repeats else (1,):
                measure_detectable(chance, pairs, tasks, attempts)


if __name__ == "__main__":
    main(sys.argv[1])
