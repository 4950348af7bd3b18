"""Pure functions over attempts. The pages, the snapshot and `fullbench verify` all call these.

Published snapshots are recomputed with them for good. A change that alters any figure needs a new
RULES number, with these rules kept beside it.
"""

from typing import Final

RULES: Final = 1
