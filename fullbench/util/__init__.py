"""Small helpers that have no models. Of the project, they import only `fullbench.errors` and each other.

The most used are `text` (sanitizing and formatting), `values` (immutable values and their digests) and `interrupts`
(stopping slow work).
"""
