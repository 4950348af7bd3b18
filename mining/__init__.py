"""Reads a repository's history, and records which commits can become tasks.

Start at `sources`, which has the actions, and `miner`, which is the job that they queue. `selection` holds the rules of
eligibility. `git/` fetches and reads repositories, `forges/` asks GitHub and GitLab, and `kernel/` asks mailing lists.

This app imports `sandboxes`, for the recipes, and `fullbench`. It knows nothing of benchmarks.
"""
