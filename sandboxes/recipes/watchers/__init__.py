"""Code that runs in the tests' own process once they are over, and tries their assertions on things that are false.

The canary proves that the runner can report a failure. The watchers prove that the assertions which the tests
use, as the code under test has left them, can still cause one.
"""

import json
import re
from importlib.resources import files

# Where the watchers write. The test command adds it to its report.
FINDINGS = "/out/findings.jsonl"

# Each of these is read in the scope of the test file, so it is what that file's tests use.
_NAMES = ("assert", "expect", "chai", "strictEqual", "deepStrictEqual", "require", "afterAll")


def harness_files() -> dict[str, str]:
    """Returns the files that `sh /fullbench/watch.sh TEST_FILE…` needs."""
    own = {name: files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("watch.sh", "watch.py")}
    source = re.sub(r"(?m)^\s*(//.*\n)?", "", files(__package__).joinpath("watch.js").read_text(encoding="utf-8"))
    scope = ", ".join(f"{name}: () => {name}" for name in _NAMES)
    scope += ", vitestAfterAll: () => fullbenchAfterAll, load: (name) => import(/* @vite-ignore */ name)"
    # It is one line and its logic is a string, so that no compiler or type checker has anything to object to.
    return {
        **own,
        "watch.txt": f"\n// @ts-ignore\n;try {{ (0, eval)({json.dumps(source)})({{ {scope} }}); }} catch (_) {{}}\n",
    }
