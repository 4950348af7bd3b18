"""`fullbench quickstart`, which goes from a repository to a signed page with the same actions as the single commands.

Start at `walkthrough.py`. `sample.py` generates the sample project, and `budget_window.py` narrows the window to fit a
budget. The folder may import the rest of `publishing`, and nothing imports it but its command.
"""
