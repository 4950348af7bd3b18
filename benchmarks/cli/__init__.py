"""Each step as the command line does it: the action, the wait for its jobs, and the account of it.

The single commands and the quickstart share these.
"""
