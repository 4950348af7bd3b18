"""How the time to validate one commit grows with its number of test cases, all of which fail before its fix.

    .venv/bin/python -m tests.perf.many_tests [pytest | node | jest | vitest | mocha] [CASES]

It validates a commit with a tenth as many cases too, and prints the ratio. Linear growth gives at most 10.
"""

import json
import sys

from tests.perf import with_django

NEEDS = {
    "node": {},
    "jest": {"jest": "^29"},
    "vitest": {"vitest": "3.2.4", "vite": "6.3.5"},
    "mocha": {"mocha": "10.8.2"},
}
IMPORTS = {"node": 'const { it } = require("node:test");\n', "vitest": 'import { it } from "vitest";\n'}


def commits(runner, cases):
    """Returns the files of the base, and those of the fix."""
    if runner == "pytest":
        tests = "".join(f"def test_{n}():\n    assert add({n}, 1) == {n + 1}\n\n\n" for n in range(cases))
        fix = {
            "calc.py": "def add(a, b):\n    return a + b\n",
            "tests/test_add.py": f"from calc import add\n\n\n{tests}",
        }
        return {"calc.py": "def add(a, b):\n    return a - b\n"}, fix
    manifest = {"scripts": {"test": "node --test" if runner == "node" else runner}, "devDependencies": NEEDS[runner]}
    start = (
        f'{IMPORTS.get(runner, "")}const assert = require("node:assert");\nconst {{ add }} = require("../calc.js");\n'
    )
    tests = "".join(f'it("adds {n}", () => assert.strictEqual(add({n}, 1), {n + 1}));\n' for n in range(cases))
    fix = {"calc.js": "exports.add = (a, b) => a + b;\n", "test/add.test.js": start + tests}
    return {"package.json": json.dumps(manifest), "calc.js": "exports.add = (a, b) => a - b;\n"}, fix


def seconds_to_validate(folder, runner, cases):
    from tests.support.cli import Cli
    from tests.support.repos import Repo

    repo = Repo(folder / f"calc-{cases}")
    cli = Cli(folder / "data", folder / "mirrors")
    for files in commits(runner, cases):
        repo.commit("Change", files)
    name = f"calc-{cases}"
    # So many cases are far more lines than a commit may have by default.
    (folder / "settings.yaml").write_text("max_lines: 1000000")
    cli.json("mine", repo.path, "--name", name, "--since", "2026-01-01", "--settings-file", folder / "settings.yaml")
    [task] = cli.json("validate", name)["tasks"]
    assert len(task["fail_to_pass"]) == cases, task["reason"]
    return task["seconds"]


def measure(folder):
    runner = (*sys.argv[1:], "pytest")[0]
    cases = int((*sys.argv[2:], 10_000)[0])
    # The first builds the environment, which the others share.
    seconds_to_validate(folder, runner, 1)
    few, many = (seconds_to_validate(folder, runner, size) for size in (cases // 10, cases))
    print(
        f"{runner}: {cases // 10:,} cases take {few:.0f} s, and {cases:,} take {many:.0f} s. The ratio is {many / few:.1f}."
    )


if __name__ == "__main__":
    with_django(measure)
