"""The commands that run and look after a site, one module each. They may import all the rest of `fullbench`.

Each parses its arguments, calls `fullbench.operations` or `fullbench.accounts`, and prints the result.
"""
