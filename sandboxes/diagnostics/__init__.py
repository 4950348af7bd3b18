"""Finds out what this machine's sandboxes can do.

`egress` proves that they have no network, which every run requires. `capabilities` lists what a worker can run, and
`doctor` explains all of it to a person. This package is the top of the app, and may import any of it.
"""
