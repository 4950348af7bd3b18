"""Grading a Go patch, against the project's own `go test` of the same patch with a warm build cache.

    .venv/bin/python -m tests.perf.grading_go

The project is generated: a chain of packages that use net/http, with the fix halfway along. The baseline runs in an
agent's sandbox that has already tested the base tree. The goal is a ratio of at most 1.3.
"""

import json
import statistics
import time

from tests.perf import with_django

PACKAGES = 8
FUNCTIONS = 100
TIMES = 9
GOAL = 1.3


def package_files(number):
    from tests.support.go_projects import suite

    imports = 'import "net/http"\n' + (f'import _ "example.com/calc/p{number - 1}"\n' if number else "")
    functions = "".join(f"func F{at}() int {{ return len(http.StatusText({at})) }}\n" for at in range(FUNCTIONS))
    tests = suite(package=f"p{number}", **{f"F{at}": f"F{at}() == 0" for at in range(FUNCTIONS)})
    return {f"p{number}/code.go": f"package p{number}\n{imports}{functions}", f"p{number}/code_test.go": tests}


def own_seconds(bench, blueprint, patch):
    """Returns how long the project's own tests take with a patch, once they have run without it."""
    from sandboxes.protocol import Command
    from sandboxes.workbench.patches import APPLY_COMMAND

    test = Command(["go", "test", "-count=1", "./..."], blueprint.harness.variables)
    with bench.open_agent_sandbox() as agent:
        agent.sandbox.run(test)
        assert agent.sandbox.run(Command(["sh", "-c", APPLY_COMMAND], stdin=patch)).ok
        result = agent.sandbox.run(test)
    assert result.ok, result.log
    return result.seconds


def measure(folder):
    from django.conf import settings

    from benchmarks.tasks import git_objects
    from benchmarks.tasks.definitions import Blueprint
    from benchmarks.tasks.grading import grader
    from tests.support.cli import Cli
    from tests.support.go_projects import CODE, FIXED, GO_MOD, suite
    from tests.support.repos import Repo

    name = f"p{PACKAGES // 2}"
    base = {path: text for number in range(PACKAGES) for path, text in package_files(number).items()}
    repo = Repo(folder / "mirrors/acme/calc")
    repo.commit("Start", base | {"go.mod": GO_MOD, f"{name}/calc.go": CODE.replace("calc", name)})
    hidden_test = suite(package=name, Add="Add(2, 3) == 5")
    repo.commit("Add", {f"{name}/calc.go": FIXED.replace("calc", name), f"{name}/add_test.go": hidden_test})
    cli = Cli(settings.DATA_DIR, folder / "mirrors")
    cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")
    assert cli.json("validate", "calc")["tasks"][0]["state"] == "valid"
    [(digest, packs)] = cli.sql(
        "SELECT blueprint_digest, packs FROM tasks_validation v JOIN tasks_task t ON t.validation_id = v.id"
    )
    blueprint = Blueprint.model_validate_json(cli.blob(digest))
    rows = []
    with git_objects.open_workbench(blueprint, json.loads(packs), "") as bench:
        patch = grader.reference_patch(bench, blueprint)
        whole_commit = bench.trees.with_changes(bench.base, [*blueprint.reference, *blueprint.hidden])
        for _ in range(TIMES):
            own = own_seconds(bench, blueprint, bench.trees.diff(bench.base, whole_commit))
            started = time.perf_counter()
            assert grader.grade(bench, blueprint, patch).outcome == "passed"
            rows.append((time.perf_counter() - started, own))
    ours, own = map(statistics.median, zip(*rows, strict=True))
    print(f"Grading {ours:.1f} s, the project's own build and tests {own:.1f} s: ratio {ours / own:.2f}, goal {GOAL}")


if __name__ == "__main__":
    with_django(measure)
