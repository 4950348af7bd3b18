"""What a monitoring system reads. Start at `health_checks`, which answers /healthz, /readyz and /metrics.

`metrics` defines the Prometheus metrics, and `queue_stats` counts the jobs for them and for the admin. Of the rest of
`operations`, it imports `doctor` and `models`.
"""
