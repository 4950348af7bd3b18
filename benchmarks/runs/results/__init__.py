"""Reading what runs have produced.

`run_status.py` says how far a run has come, `attempt_records.py` reads one attempt's transcript, log and patch, and
`version_scores.py` gathers a version's attempts for `benchmarks.scoring`.

Of this app, the folder may import `costs/`, `setups/` and the models.
"""
