"""Watchers: code that runs in the tests' process after the tests, and checks that their assertions can still fail.

The canary proves that the runner can report a failure. The watchers prove that the assertions which the tests use, as
the code under test has left them, can still cause one. `watch.sh` appends `watch.py` or `watch.js` to each test file.

These files are copied into harnesses, so any edit to them changes the digest of every task that is validated later.
"""

import json
import re

from sandboxes.recipes.project_files import read_resource

# Where the watchers write. The test command adds this file to its report.
FINDINGS_FILE = "/out/findings.jsonl"

# The JavaScript watcher reads each of these in the test file's scope, so it checks what that file's tests use.
_SCOPE_NAMES = ("assert", "expect", "chai", "strictEqual", "deepStrictEqual", "require", "afterAll")


def harness_files() -> dict[str, str]:
    """Returns the files that install the watchers, as texts by name, for a harness to carry in /fullbench.

    They are the Python and JavaScript watchers, and `watch.sh`, which appends a watcher to each test file that it is
    given.
    """
    return {
        "watch.sh": read_resource(__name__, "watch.sh"),
        "watch.py": read_resource(__name__, "watch.py"),
        "watch.txt": _javascript_snippet(),
    }


def _javascript_snippet() -> str:
    """Returns the JavaScript watcher as one line, with its logic in a string that compilers and type checkers skip."""
    source = re.sub(r"(?m)^\s*(//.*\n)?", "", read_resource(__name__, "watch.js"))
    scope = ", ".join(f"{name}: () => {name}" for name in _SCOPE_NAMES)
    scope += ", vitestAfterAll: () => fullbenchAfterAll, load: (name) => import(/* @vite-ignore */ name)"
    return f"\n// @ts-ignore\n;try {{ (0, eval)({json.dumps(source)})({{ {scope} }}); }} catch (_) {{}}\n"
