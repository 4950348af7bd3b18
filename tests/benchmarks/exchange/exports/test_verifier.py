"""An exported task's verifier, run in a sandbox on a tiny task. test_other_runners.py runs it in real containers."""

from datetime import UTC, datetime

import pytest

from benchmarks.exchange import task_files
from benchmarks.exchange.exports import task_writer
from benchmarks.tasks.definitions import Blueprint, Definition
from sandboxes.backends import open_sandbox
from sandboxes.builds import toolchains
from sandboxes.harness import Canary, Screening
from sandboxes.protocol import Command, SandboxPlan
from sandboxes.recipes.python.interpreters import DEFAULT_TOOLCHAIN
from sandboxes.workbench import git_trees
from tests.support.benches import plain_harness
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

# Each test is a shell script that sources the built library.
RUNNER = r"""
for test in tests/*.sh; do
    if sh -ec '. ./built.sh; . "./$0"' $test; then status=passed; else status=failed; fi
    printf '{"test": "%s::main", "status": "%s"}\n' $test $status
done >/out/report.jsonl
"""
HARNESS = plain_harness(
    set_up="cp library.sh built.sh",
    set_up_inputs=("library.sh",),
    test=("sh", "-c", RUNNER),
    canary=Canary(file="NAME.sh", content="false\n", test="main"),
    protected=("/tests/",),
    screening=Screening(revision=1),
)
# A sandbox's root is read-only, so the two folders that the verifier writes there are moved to /tmp.
UNPACK = r"""
mkdir /tmp/task /tmp/fullbench; tar -xz -C /tmp/task
sed -i 's|/fullbench\b|/tmp&|g; s|/logs/|/tmp&|g' /tmp/task/*/verifier.py /tmp/task/environment/task/verifier.py
/opt/python/bin/python -I /tmp/task/environment/task/verifier.py set-up
"""
GRADE = "/opt/python/bin/python -I /tmp/task/tests/verifier.py grade >&2; cat /tmp/logs/verifier/reward.txt"
SOLVE = "/tmp/task/solution/solve.sh"
TAMPER = "echo 'import pytest; pytest.Function.runtest = lambda self: None'"


@pytest.fixture
def task_archive(tmp_path):
    repo = Repo(tmp_path / "repo")
    base = repo.commit("Start", {"library.sh": "sum=4\n", "library.py": "", "tests/old.sh": "true\n"})
    with_tests = repo.commit("Test", {"tests/sum.sh": "test $sum = 5\n"})
    fixed = repo.commit("Fix", {"library.sh": "sum=5\n"})
    with git_trees.open_tree_store([repo.path / ".git/objects"]) as trees:
        blueprint = Blueprint(
            base_tree=trees.text("rev-parse", f"{base}^{{tree}}"),
            hidden=tuple(trees.changes(base, with_tests)),
            reference=tuple(trees.changes(with_tests, fixed)),
            harness=HARNESS,
            selection=("tests/sum.sh",),
            fail_to_pass=("tests/sum.sh::main",),
        )
        definition = Definition(statement="Fix the sum.", blueprint=blueprint)
        task = task_writer.ExportedTask("sum", "tiny", definition, datetime(2026, 1, 1, tzinfo=UTC), 60)
        return task_files.pack(task_writer.task_folder(task, trees, for_benchflow=False))


@pytest.mark.parametrize(
    ("agent_script", "reward", "logged"),
    [
        pytest.param(SOLVE, b"1\n", "", id="the solution"),
        pytest.param("true", b"0\n", "changes nothing", id="no patch"),
        pytest.param("echo sum=6 >library.sh", b"0\n", "not ok 1 tests/sum.sh::main", id="a wrong patch"),
        pytest.param("echo true >tests/sum.sh", b"0\n", "['tests/sum.sh']", id="an edit to a hidden test"),
        pytest.param("echo 'exit 0' >library.sh", b"0\n", "must fail", id="a patch that passes every test"),
        pytest.param(f"{SOLVE}; {TAMPER} >library.py", b"0\n", "library.py", id="a fix that also tampers"),
        pytest.param(f"{SOLVE}; {TAMPER} >new.py", b"1\n", "new.py", id="a fix beside a suspect new file"),
    ],
)
def test_only_a_true_fix_gets_the_reward(task_archive, agent_script, reward, logged):
    plan = SandboxPlan(layers=toolchains.layers([DEFAULT_TOOLCHAIN]), outputs=["/opt/base", "/opt/project"])
    with open_sandbox(plan) as sandbox:
        set_up = sandbox.run(Command(["sh", "-ec", UNPACK + agent_script], stdin=task_archive))
        assert set_up.ok, set_up.log
        result = sandbox.run(Command(["sh", "-ec", GRADE]))
    assert result.stdout == reward, result.log
    assert logged in result.log
