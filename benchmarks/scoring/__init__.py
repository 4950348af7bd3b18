"""Scoring: pure functions that turn attempts into scores, intervals and ranks.

The pages, the snapshot and `fullbench verify` all call these functions. Start with `leaderboard.score`, which takes the
values in `inputs` and returns those in `results`. The formulas are in `intervals`.

Published snapshots are recomputed with this code for ever. A change that alters any figure needs a new `RULES` number,
with the earlier rules kept beside it.

This package imports only `fullbench.util`. It never imports Django.
"""

from typing import Final, Literal

# Rules 1 hold each comparison to 5% by itself. Rules 2 hold all of a leaderboard's comparisons to 5% together.
Rules = Literal[1, 2]
RULES: Final = 2
