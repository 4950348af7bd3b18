"""Each step of a benchmark as the command line does it: call the action, wait for its jobs, and print the result.

The commands in `benchmarks/management/commands/` and the quickstart share these. Start at `base.py`. No rule lives
here: this package only calls actions, and may import anything in `benchmarks` except the pages and the agent tools.
"""
