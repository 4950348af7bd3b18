"""The jobs that workers do for a run.

Start at `attempt_job.py`, which runs an agent on a task and grades its patch. `probe_job.py` checks an entrant before
its attempts start. Both run the agent through `agent_runner.py`, on the gateway routes of `gateway_routes.py`.

Of this app, the folder may import `results/`, `costs/`, `setups/` and the models.
"""
