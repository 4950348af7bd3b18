"""The bubblewrap backend, which makes sandboxes from Linux namespaces and needs no daemon or cgroup.

Start with `backend`, which builds bubblewrap's command line. `watchdog` enforces the limits, `seccomp` compiles the
list in `system_calls`, and `orphans` kills what a crashed worker left. This package does not import `docker/`.
"""
