"""Evaluations, which compare setups on a private benchmark and never pay twice for the same result.

An evaluation is a YAML file that expands to a matrix of setups. A *cell* is one setup on one task in one repetition,
and a cell that has a verdict is reused by every later run.

- `config/` parses the file and expands it into setups.
- `planner.py` builds an `EvaluationPlan`, which `benchmarks.runs.launch` starts like any other. Start reading there.
- `actions.py` saves an evaluation, and `run_history.py` finds its runs.
- `run_records.py` turns a run into the data that its report is made from, and `sync/` sends that to a server.

This app may import `benchmarks.runs` and what that imports.
"""
