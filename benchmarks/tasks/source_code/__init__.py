"""Reads and edits source code by its syntax, in any recipe's language. Nothing here does I/O or runs the code.

`changed_files` finds what a commit adds to a file, and `mutations` makes wrong versions of that.
"""
