"""The checks of `fullbench verify`. They use no database, and trust nothing in the document that they are given.

Start with `audits.run_audit`, which runs them in order: `document_checks` on the document alone, `log_checks` against
its site, and with `--regrade` the `regrader`. Within `publishing`, this package imports only `signing` and `snapshot`.
"""
