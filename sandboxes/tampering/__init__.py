"""Screens a patch's source for tampering: code that would get past the tests without doing what they ask.

Start at `screening`, which compares the changed files before and after a patch. `python_rules` and `pattern_rules` find
the suspicious constructs in one file, and `findings` lists their kinds.

Exported tasks carry this package, so it needs nothing but Python 3.9, imports its own modules relatively, and has no
subfolders. A frozen task names the revision of these rules that it is graded by. A rule that would change a verdict
must therefore come with a new REVISION, and must leave tasks of the earlier revisions alone.
"""

from typing import Final

REVISION: Final = 1
