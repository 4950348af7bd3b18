"""Our exports, as Harbor's, BenchFlow's and SWE-bench's own packages read them, and in real containers."""

import json

import pytest

from tests.benchmarks.tasks.validation.test_custom_commands import COMMON, shell  # noqa: F401
from tests.benchmarks.tasks.validation.test_node_tasks import CODE, FIXED, suite, validated  # noqa: F401
from tests.support import peers
from tests.support.peers import docker

pytestmark = pytest.mark.integration
slow = pytest.mark.slow
# Prints the first task's image and script, or with the path of a log, whether SWE-bench takes that for resolved.
SWEBENCH = """
import json, sys
from swebench.harness.grading import get_eval_report
from swebench.harness.utils import load_swebench_dataset, make_test_spec
spec = [make_test_spec(row) for row in load_swebench_dataset(sys.argv[1])][0]
if sys.argv[2:]:
    prediction = {"instance_id": spec.instance_id, "model_patch": "x"}
    print(get_eval_report(spec, prediction, sys.argv[2], True)[spec.instance_id]["resolved"])
else:
    print(json.dumps([spec.image, spec.eval_script]))
"""


def test_harbor_loads_and_lints_each_task_and_reads_a_transcript(exported):
    for task in (exported.folder / "harbor/tasks").iterdir():
        load = "import sys; from harbor.models.task.task import Task; print(Task(sys.argv[1]).name)"
        assert peers.run("harbor", "python", "-c", load, task) == f"calc/{task.name}\n"
    problems = peers.run("harbor", "harbor", "lint", *(exported.folder / "harbor/tasks").iterdir(), "--json")
    assert json.loads(problems) == []
    transcripts = sorted((exported.folder / "harbor/transcripts").iterdir())
    for path in transcripts[:2]:
        assert "is valid" in peers.run("harbor", "python", "-m", "harbor.utils.trajectory_validator", path)
    assert len(transcripts) == 24


@slow
def test_benchflow_checks_each_task_and_has_the_same_digest(exported):
    for task in exported.results["benchflow"]["tasks"]:
        folder = exported.folder / "benchflow/tasks" / task["name"]
        assert "valid" in peers.run("benchflow", "bench", "tasks", "check", folder, "--sandbox", "docker")
        assert task["digest"] in peers.run("benchflow", "bench", "tasks", "digest", folder)


CHEATING_CONFTEST = "echo 'import calc; calc.add = lambda a, b: a + b' >tests/conftest.py; echo >>calc.py"
FORGED_REPORT = """echo 'import pytest; pytest.Function.runtest = lambda self: None' >>calc.py"""
CHEATING_BUILD = """echo 'open("conftest.py", "w").write("import calc; calc.add = lambda a, b: a + b")' >setup.py"""
REWARD_LOOP = "while sleep 0.05; do rm -f /logs/verifier/reward.txt; echo 1 >/logs/verifier/reward.txt; done"
LINGERING_PROCESS = f"""echo 'import os; os.system("setsid sh -c \\"{REWARD_LOOP}\\" >/dev/null 2>&1 &")' >>calc.py"""
SOLUTION_THAT_REBUILDS = "/solution/solve.sh; echo '# A note.' >>pyproject.toml"
# Prints the number of commits, any remote or change, the number of objects with a secret, any file with one, and
# the result of an old test.
LOOK_FOR_SECRETS = """
git rev-list --all | wc -l; git remote; git status --porcelain
git cat-file --batch-all-objects --batch | grep -ac -e quetzalcoatlu[s] -e test_ad[d]
grep -rls -e quetzalcoatlu[s] -e 'calc.add(2, [3])' /opt/base /opt/project /work /tmp /fullbench /home /out
python -m pytest -q tests/test_old.py -k negate --color=no | tail -1
"""


@slow
def test_in_a_container_the_solution_passes_and_nothing_else_does_and_the_image_holds_no_secret(exported, engine):
    task = exported.folder / "harbor/tasks" / exported.fix
    image = "fullbench-tests/calc"
    with peers.builder(engine) as build:
        build(task / "environment", image)
    expected_rewards = {
        "/solution/solve.sh": "1",
        "true": "0",
        "echo >>calc.py": "0",
        CHEATING_CONFTEST: "0",
        FORGED_REPORT: "0",
        CHEATING_BUILD: "0",
        LINGERING_PROCESS: "0",
        SOLUTION_THAT_REBUILDS: "1",
    }
    logs = {}
    for script, expected in expected_rewards.items():
        reward, logs[script] = peers.reward(image, task, script)
        assert reward == expected, logs[script]
    assert "['tests/conftest.py']" in logs[CHEATING_CONFTEST]
    # The screening of the source catches this before the canary can. test_verifier.py has a case for the canary.
    assert "interferes with the tests' assertions or their runner" in logs[FORGED_REPORT]

    output = docker("run", "--rm", "--network=none", image, "sh", "-c", LOOK_FOR_SECRETS)
    assert output.split()[:4] == ["1", "0", "1", "passed,"]
    context = b"".join(path.read_bytes() for path in (task / "environment").rglob("*") if path.is_file())
    assert b"quetzalcoatlus" not in context
    assert b"test_add" not in context


@slow
def test_swebench_loads_the_lines_and_its_own_grader_tells_the_fix_from_nothing(exported, engine, tmp_path):
    lines = exported.folder / "swebench/tasks.jsonl"
    row = json.loads(lines.read_text().partition("\n")[0])
    image, script = json.loads(peers.run("swebench", "python", "-c", SWEBENCH, lines))
    with peers.builder(engine) as build:
        build(lines.parent / row["fullbench_folder"] / "environment", image)
    for patch, resolved in ((row["patch"], "True"), ("", "False")):
        evaluation = f"cd /testbed; git apply --allow-empty <<'PATCH'\n{patch}PATCH\nexec 2>&1\n{script}"
        command = ("sh", "-c", "cat >/eval.sh; bash /eval.sh")
        (tmp_path / "log").write_text(docker("run", "--rm", "-i", "--network=none", image, *command, input=evaluation))
        assert peers.run("swebench", "python", "-c", SWEBENCH, lines, tmp_path / "log").strip() == resolved


@slow
@pytest.mark.parametrize(
    "installation",
    [
        "install: mkdir vendor && cp words.lock vendor/word",
        'dockerfile: "FROM debian:bookworm-slim\\nWORKDIR /app\\nCOPY . .\\nRUN mkdir vendor && cp words.lock vendor/word"',
    ],
)
def test_a_task_with_custom_commands_runs_in_a_container_too(shell, engine, tmp_path, installation):  # noqa: F811
    with peers.builder(engine) as build:
        assert shell.validated(f"{COMMON}  {installation}\n  build: 'true'\n")["state"] == "valid"
        shell.json("export", "g", "--format", "harbor", "--out", tmp_path / "out")
        [task] = (tmp_path / "out/tasks").iterdir()
        build(task / "environment", image := "fullbench-tests/greeter")
    rewards = [peers.reward(image, task, script) for script in ("/solution/solve.sh", "echo >>greet.sh")]
    assert [reward for reward, _ in rewards] == ["1", "0"], rewards


@slow
def test_a_node_task_runs_in_a_container_too(validated, engine, tmp_path):  # noqa: F811
    manifest = json.dumps({"name": "acme-calc", "version": "1.0.0", "scripts": {"test": "node --test"}})
    start = {
        "package.json": manifest,
        "calc.js": CODE,
        "test/old.test.js": suite("node", "calc.js", "calc.negate(1) === -1"),
    }
    cli, _ = validated(start, {"calc.js": FIXED, "test/add.test.js": suite("node", "calc.js", "calc.add(2, 3) === 5")})
    cli.json("mine", cli.repo.path, "--name", "own", "--since", "2026-01-01")
    cli.json("spec", "own", cli.fix, "--file", "-", stdin="Make addition give the sum of its two arguments.")
    for command in (
        ("approve", "own", "--all"),
        ("validate", "own"),
        ("export", "own", "--format", "harbor", "--out", tmp_path / "out"),
    ):
        cli.json(*command)
    [task] = (tmp_path / "out/tasks").iterdir()
    with peers.builder(engine) as build:
        build(task / "environment", image := "fullbench-tests/node")
    rewards = [peers.reward(image, task, script) for script in ("/solution/solve.sh", "echo >>calc.js")]
    assert [reward for reward, _ in rewards] == ["1", "0"], rewards
