"""Writes a benchmark's tasks in another runner's format.

Start with `exporter`, which decides what an export holds. `task_writer` makes one task's files, with a Dockerfile from
`build_context` and a copy of `verifier`, which grades it in the other runner. `trajectories` converts transcripts, and
`output_folder` saves an export to disk. This package does not import `imports/`.
"""
