"""Turns eligible commits into tasks, and grades patches against them.

A commit becomes a task in three steps, each with a folder: `specs/` writes the statement that an agent reads,
`preparation/` splits the commit and fixes how it is built, and `validation/` proves that its tests can judge a patch.
`grading/` then judges one. Start at `definitions`, which is what those steps produce, and at `models`. Validation also
gathers `evidence`, by which `grades` calls the task sound, doubtful or unfair.

This app imports `benchmarks.models`, `mining`, `sandboxes` and `fullbench`. It knows nothing of versions or runs.
"""
