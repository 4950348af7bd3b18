"""What it takes to install, run and look after a site. The commands in `fullbench.management` call it.

    install, secret_key  first use and upgrades
    supervisor           the `fullbench worker` process
    monitoring/          /healthz, /readyz, /metrics and the queue's figures
    doctor/              the checks of `fullbench doctor` that need no sandbox
    backups/             backing up, restoring and repairing
    cleanup/             pruning the cache, and deleting old rows

It imports `web`, `workspaces`, `jobs` and what is below them.
"""
