"""Freezing a benchmark's ready tasks into a numbered version.

Start at `freezer.py`. `task_selection.py` decides which tasks go in, and which are left out and why.

Of this app, the folder may import `setups/` and the models.
"""
