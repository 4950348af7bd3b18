"""Planning, estimating, starting, resuming and cancelling runs.

All work starts in one way. The caller builds a `RunPlan` (`run_plan.py`), shows its estimate (`estimates.py`), and
hands it to `launcher.start_plan`. `version_plan.py` builds the plan for a frozen version from an `Order`, and
`benchmarks.evaluations.planner` builds the plan for an evaluation.

Of this app, the folder may import `costs/`, `setups/` and the models.
"""
