"""Our exports, in the peers' own packages and in real containers."""

import json

import pytest

from tests.benchmarks.tasks.validation.test_custom_commands import COMMON, shell  # noqa: F401
from tests.benchmarks.tasks.validation.test_node_tasks import CODE, FIXED, suite, validated  # noqa: F401
from tests.support import peers
from tests.support.peers import docker

slow = pytest.mark.slow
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
    assert (
        json.loads(peers.run("harbor", "harbor", "lint", *(exported.folder / "harbor/tasks").iterdir(), "--json")) == []
    )
    transcripts = sorted((exported.folder / "harbor/transcripts").iterdir())
    for path in transcripts[:2]:
        assert "is valid" in peers.run("harbor", "python", "-m", "harbor.utils.trajectory_validator", path)
    assert len(transcripts) == 24


@slow
def test_benchflow_checks_each_task_and_has_the_same_digest(exported):
    for task in exported.said["benchflow"]["tasks"]:
        folder = exported.folder / "benchflow/tasks" / task["name"]
        assert "valid" in peers.run("benchflow", "bench", "tasks", "check", folder, "--sandbox", "docker")
        assert task["digest"] in peers.run("benchflow", "bench", "tasks", "digest", folder)


@slow
def test_in_a_container_the_solution_passes_and_nothing_else_does_and_the_image_holds_no_secret(exported, engine):
    task = exported.folder / "harbor/tasks" / exported.fix
    with peers.builder(engine) as build:
        build(task / "environment", image := "fullbench-tests/calc")
    cheat = "echo 'import calc; calc.add = lambda a, b: a + b' >tests/conftest.py; echo >>calc.py"
    forge = """echo 'import pytest; pytest.Function.runtest = lambda self: None' >>calc.py"""
    built = """echo 'open("conftest.py", "w").write("import calc; calc.add = lambda a, b: a + b")' >setup.py"""
    loop = "while sleep 0.05; do rm -f /logs/verifier/reward.txt; echo 1 >/logs/verifier/reward.txt; done"
    lingers = f"""echo 'import os; os.system("setsid sh -c \\"{loop}\\" >/dev/null 2>&1 &")' >>calc.py"""
    rebuilt = "/solution/solve.sh; echo '# A note.' >>pyproject.toml"
    firsts = ("/solution/solve.sh", "true", "echo >>calc.py", cheat, forge, built, lingers, rebuilt)
    rewards = [peers.reward(image, task, first) for first in firsts]
    assert [reward for reward, _ in rewards] == ["1", "0", "0", "0", "0", "0", "0", "1"], rewards
    assert ("['tests/conftest.py']" in rewards[3][1], "must fail" in rewards[4][1]) == (True, True)
    look = """git rev-list --all | wc -l; git remote; git status --porcelain; git cat-file --batch-all-objects --batch | grep -ac -e quetzalcoatlu[s] -e test_ad[d]
        grep -rls -e quetzalcoatlu[s] -e 'calc.add(2, [3])' /opt/base /opt/project /work /tmp /fullbench /home /out; python -m pytest -q tests/test_old.py -k negate --color=no | tail -1"""
    assert docker("run", "--rm", "--network=none", image, "sh", "-c", look).split()[:4] == ["1", "0", "1", "passed,"]
    context = b"".join(path.read_bytes() for path in (task / "environment").rglob("*") if path.is_file())
    assert (b"quetzalcoatlus" in context, b"test_add" in context) == (False, False)


@slow
def test_swebench_loads_the_lines_and_its_own_grader_tells_the_fix_from_nothing(exported, engine, tmp_path):
    lines = exported.folder / "swebench/tasks.jsonl"
    row = json.loads(lines.read_text().partition("\n")[0])
    image, script = json.loads(peers.run("swebench", "python", "-c", SWEBENCH, lines))
    with peers.builder(engine) as build:
        build(lines.parent / row["fullbench_folder"] / "environment", image)
    for patch, resolved in ((row["patch"], "True"), ("", "False")):
        given = f"cd /testbed; git apply --allow-empty <<'PATCH'\n{patch}PATCH\nexec 2>&1\n{script}"
        (tmp_path / "log").write_text(
            docker(
                "run", "--rm", "-i", "--network=none", image, "sh", "-c", "cat >/eval.sh; bash /eval.sh", input=given
            )
        )
        assert peers.run("swebench", "python", "-c", SWEBENCH, lines, tmp_path / "log").strip() == resolved


@slow
@pytest.mark.parametrize(
    "how",
    [
        "install: mkdir vendor && cp words.lock vendor/word",
        'dockerfile: "FROM debian:bookworm-slim\\nWORKDIR /app\\nCOPY . .\\nRUN mkdir vendor && cp words.lock vendor/word"',
    ],
)
def test_a_task_of_own_commands_runs_in_a_container_too(shell, engine, tmp_path, how):  # noqa: F811
    with peers.builder(engine) as build:
        assert shell.validated(f"{COMMON}  {how}\n  build: 'true'\n")["state"] == "valid"
        shell.json("export", "g", "--format", "harbor", "--out", tmp_path / "out")
        [task] = (tmp_path / "out/tasks").iterdir()
        build(task / "environment", image := "fullbench-tests/greeter")
    rewards = [peers.reward(image, task, first) for first in ("/solution/solve.sh", "echo >>greet.sh")]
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
    rewards = [peers.reward(image, task, first) for first in ("/solution/solve.sh", "echo >>calc.js")]
    assert [reward for reward, _ in rewards] == ["1", "0"], rewards
