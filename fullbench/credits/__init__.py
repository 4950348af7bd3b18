"""Credits, which pay for sandboxes. Model tokens go on the workspace's own bill with its provider.

Start at `ledger`, which reserves credits for jobs and then charges or releases them. `prices` says what a job costs,
and `payments` sells credits through Stripe. It imports `web`, `workspaces`, `jobs` and what is below them.
"""
