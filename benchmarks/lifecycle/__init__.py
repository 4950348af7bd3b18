"""Actions and reads that span a whole benchmark: its status, stopping its work, and deleting it.

Start with `steps` for the status and `delete` for deletion. This folder may import everything in `benchmarks` except
the three interfaces.
"""
