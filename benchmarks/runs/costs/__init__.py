"""The two kinds of money that a run uses.

Credits pay the operator for sandboxes: see `billing.py`. Model cost is on the provider's bill: `caps.py` works out its
bounds before a run starts, `past_costs.py` predicts it, and `budgets.py` enforces the budget while the run goes on.

Of this app, the folder may import `setups/` and the models.
"""
