"""Limits on how often something may be done, counted in the database so that every process agrees.

`allowances` counts uses in an hour, and `duplicate_forms` acts once on a form that is sent twice. The app's label is
`limits`. It imports only `hooks` and `util`.
"""
