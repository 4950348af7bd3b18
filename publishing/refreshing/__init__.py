"""Keeps a benchmark or a suite fresh: builds, runs and publishes its next version, paying only for what is new.

`refresher` has the steps, which `fullbench refresh` takes in its own process, and `schedules` has workers take them.
This package imports `actions` and what is below that.
"""
