"""Specs: the statements that agents read. Start at `spec_actions`, which drafts, edits and approves them.

`draft_job` writes a draft, with a model (`drafters`, `draft_costs`) or from upstream's text (`statement_text`).
`spec_builder` checks every text, and `leaks` finds where one gives the answer away.

This package imports the modules at the top of `benchmarks.tasks`, and none of its other folders.
"""
