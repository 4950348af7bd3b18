"""Exchanges tasks with other runners, in the formats of Harbor, BenchFlow and SWE-bench.

Start with `exports/` or `imports/`, neither of which imports the other. They share, from top to bottom:

    registries  registry.json, which names versions of datasets and pins their tasks
    layout      the files in a task folder that Fullbench exported, and their digests
    parsing     text, TOML and validation errors from files that people wrote
    task_files  a task folder as files in memory, read within limits

This package may import `evaluations`, `runs` and `tasks`.
"""
