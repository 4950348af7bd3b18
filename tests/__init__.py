"""The tests. Their folders mirror the source, and CONTRIBUTING.md says how to run them.

`journeys` has end-to-end tests, `upgrade` opens what releases stored, `docs` checks the docs, `perf` has the
benchmarks, and `support` has what tests share. The shared fixtures are in conftest.py.
"""
