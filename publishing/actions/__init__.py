"""The actions on a page: publishing a version, withdrawing it, and editing its creator's profile.

Pages, commands and agent tools all call these functions. Start with `publications.publish`; `conditions` holds what a
version needs first. Within `publishing`, this package imports only `signing`, `models` and `snapshot`.
"""
