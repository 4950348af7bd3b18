"""Programs that lock and download crates in a sandbox. They run on Python 3.8 or later, with its standard library.

Their text is part of an environment, so any edit changes the digest of every environment that is resolved later.
"""
