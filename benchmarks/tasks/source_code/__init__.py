"""Reads and edits source code by its syntax, in any recipe's language. Nothing here does I/O or runs the code.

`changed_files` finds what a commit adds to a file. From that, `mutations` makes wrong fixes and `variants` makes other
right ones. `test_cases` finds the tests that a commit adds and their cases, and `doc_comments` what it documents.
"""
