"""Specs: the statements that agents read. Start at `spec_actions`, which drafts, edits and approves them.

`draft_job` writes a draft, with a model (`drafters`, `draft_costs`) or from upstream's text (`statement_text`,
`commit_docs`). `spec_builder` checks every text, and `leaks` finds where one gives the answer away. Once the deciding
tests are known, `finishing` adds what they check (`behaviours`), or has a model trace them to the spec (`tracing`).

This package imports `source_code` and the modules at the top of `benchmarks.tasks`.
"""
