"""The tools with which an agent builds and runs a benchmark, over MCP or A2A.

Each tool is a typed function that calls one action. Its docstring is the description that the agent reads, and
`make docs` copies it to the reference. Start with `mining`, and `progress` for the answer that most tools give.
This package may import anything in `benchmarks` except `pages` and `cli`.
"""

from benchmarks.tools import account, agents, attempts, audits, mining, private, runs, settings, specs, suites, tasks

__all__ = [
    "account",
    "agents",
    "attempts",
    "audits",
    "mining",
    "private",
    "runs",
    "settings",
    "specs",
    "suites",
    "tasks",
]
