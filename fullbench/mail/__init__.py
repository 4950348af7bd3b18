"""Outgoing email. A request only queues a message (`outbox`) and a job sends it (`delivery`), so no page waits.

It imports `jobs` and what is below that.
"""
