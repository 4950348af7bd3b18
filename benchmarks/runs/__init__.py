"""Running coding agents on a benchmark's tasks, from freezing a version to reading its results.

A *setup* is a client, a model and their settings. An *entrant* is a setup in a run. An *attempt* is one entrant on one
task, and a *try* is one execution of an attempt.

The folders follow a run's life:

- `versions/` freezes the ready tasks into a numbered version.
- `setups/` turns `CLIENT:MODEL` into a setup, and finds the key that pays for it.
- `launch/` plans a run, estimates it, and starts, resumes or cancels it. Start reading at `launch/run_plan.py`.
- `execution/` holds the jobs that workers do: probes and attempts.
- `costs/` holds credits, the quota, budgets and cost limits.
- `results/` reads a run's state, its attempts and a version's scores.

This app may import `benchmarks.tasks` and `benchmarks.scoring`, and never `benchmarks.evaluations`.
"""
