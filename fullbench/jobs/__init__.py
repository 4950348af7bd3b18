"""Background work. A job is a row of its own app's table, and django-q2 carries only wake-ups and the schedule.

Start at `leases`, which claims a job, runs it and records exactly one result.

    models, kinds                          the `Job` base model, and what an app registers for each kind of job
    foreground                             how a command runs its own jobs, with no server
    lanes                                  how workers are woken, and the sweep of each minute
    clusters, cluster_main, cluster_state  the django-q2 processes, and how their supervisor talks to them
    restore_guard                          stops a worker whose database has been restored

It imports only `host`, `hooks` and `util`.
"""
