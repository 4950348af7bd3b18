"""What other people do with a page: fork it, contribute entrants to it, and follow it by email.

Start with `forks.fork_page`, and then `contributions.contribute`. Within `publishing`, this package imports `actions`
and what lies below it.
"""
