"""Suites: one leaderboard across several of a workspace's benchmarks, which stay as they are.

Start at `actions`, which makes and changes a suite. `building` takes benchmarks to frozen versions, and `suite_runs`
runs entrants on them. `merging` has the rules by which their results become one, and `results` applies those.

This app imports `evaluations`, `runs`, `tasks` and `creation`. Publishing a suite is in `publishing.suites`.
"""
