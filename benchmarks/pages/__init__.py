"""The signed-in pages on which a creator builds and runs a benchmark. Each button calls one action function.

Start with `base.BenchmarkPage`. In the order in which a creator meets them, the pages are:

- `benchmark_list`, `new_benchmark`, `private`: list benchmarks, and create a public or a private one.
- `source`, `commits`, `specs`, `tasks`: mine, review specs and validate. The three lists share `list_base`.
- `versions`, `run_estimate`, `attempts`, `grid`, `exports`: freeze, run, read the results and download the tasks.
- `evaluations`, `synced_runs`: compare setups on a private benchmark.
- `stop_work`, `quota`: stop long work, and show the month's quota on the Billing page.

This package may import anything in `benchmarks` except `cli` and `tools`.
"""
