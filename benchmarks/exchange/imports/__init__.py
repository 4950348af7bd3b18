"""Makes a private benchmark of tasks that come from another runner.

An import has two stages, so that nothing is built until every task has been read and checked:

1. `datasets` finds the tasks on disk, in git or in a registry. `task_folders` and `swebench` read each into an
   ExternalTask (`external_tasks`).
2. `importer` builds each one, and stores it as a commit. A folder that Fullbench exported is built by `reimport`,
   and any other folder by `harbor/`.

This package does not import `exports/`.
"""
