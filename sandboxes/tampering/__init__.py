"""Reading a patch's source for code that would get past the tests without doing what they ask.

Exported tasks carry this package, so it needs nothing but Python 3.9 and imports its own modules relatively.
A frozen task names the revision of these rules that it is graded by. A rule that would change a verdict must
therefore come with a new revision, and must leave tasks of the earlier ones alone.
"""

from typing import Final

REVISION: Final = 1
