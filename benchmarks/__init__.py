"""Turns mined commits into tasks, runs agents on them, and scores the results.

The folders follow the work: `creation`, `tasks`, `runs`, `scoring`, `evaluations`, `exchange` and `reports`.
`lifecycle` has what spans a whole benchmark, such as its status and its deletion. `pages`, `cli` and `tools` are the
three interfaces, and hold no rules. Start with `models` and `kinds`.

This app may import `mining`, `sandboxes` and `fullbench`.
"""
