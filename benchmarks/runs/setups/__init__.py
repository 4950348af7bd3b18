"""Turning what a person names into setups that can run.

Start at `resolver.py`, which resolves `CLIENT:MODEL` through the catalogue. The other modules hold what a setup needs:
its prompt, its key, and the two kinds of entrant that need no key, which are controls and scripted models.

Of this app, the folder may import only the models, `catalogue.py` and `setup_facts.py`.
"""
