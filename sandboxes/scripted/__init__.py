"""A stand-in for the providers. It speaks their wire formats, and has its model run a list of shell commands."""
