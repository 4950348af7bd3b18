"""Scores put into words and rows, the same for the terminal, the pages and the agent tools.

`leaderboards.py` has a version's leaderboard, `evaluation_report.py` has an evaluation's report, and `figures.py`
formats their numbers. The arithmetic is in `benchmarks.scoring`. This package may import `benchmarks.evaluations` and
what that imports.
"""
