"""Pure functions over attempts. The pages, the snapshot and `fullbench verify` all call these.

Published snapshots are recomputed with them for good. A change that alters any figure needs a new
RULES number, with the earlier rules kept beside it.
"""

from typing import Final, Literal

# Rules 1 hold each comparison to 5% by itself. Rules 2 hold all of a leaderboard's comparisons to 5% together.
Rules = Literal[1, 2]
RULES: Final = 2
