"""Programs that the python recipe copies into sandboxes. They run under Python 3.8 or later, and never on the host.

Their text is part of a harness, so any edit changes the digest of every task that is validated later.
"""
