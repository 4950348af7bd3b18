"""Importing task folders that were written for Harbor, and not by an export."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.exchange.imports.harbor import installs
from benchmarks.exchange.task_files import File
from sandboxes import images
from sandboxes.backends.docker import engine as engines
from sandboxes.backends.docker import engine_images
from tests.support import peers
from tests.support.registries import serving_index
from tests.support.repos import Repo

WITH_UVX = """#!/bin/bash
set -e
apt-get update && apt-get install -y curl
curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh > /dev/null 2>&1
source $HOME/.local/bin/env
if uvx \\
  --with pytest==8.4.1 \\
  --with pytest-json-ctrf==0.3.5 \\
  pytest --ctrf /logs/verifier/ctrf.json /tests/test_out.py -rA; then
  echo 1 >/logs/verifier/reward.txt
fi
"""
WITH_A_VENV = """uv venv .testing
source .testing/bin/activate
uv pip install -r /tests/requirements.txt
uv run pytest /tests/test_out.py && echo 1 >/logs/verifier/reward.txt
"""
WITH_APT_AND_PIP = """apt-get update -qq; sudo apt-get install -y --no-install-recommends python3-pip jq >/dev/null
python3 -m pip install -q 'pytest>=8'
jq -n 1 && pytest /tests/test_out.py && echo 1 >/logs/verifier/reward.txt
"""
PYTEST_FILES = {
    "tests/test_out.py": "def test_out():\n    assert open('/app/out.txt').read() == 'OWL\\n'\n",
    "tests/requirements.txt": "pytest==8.4.1\n",
}


def harbor_task(name, base, settings="", **changes):
    """Returns the files of a task's folder, whose image is built on `base`."""
    files = {
        "task.toml": f'schema_version = "1.3"\n{settings}',
        "instruction.md": "Write the word in seed.txt, in capitals, to /app/out.txt.\n",
        "environment/Dockerfile": f"FROM {base}\nWORKDIR /app\nCOPY seed.txt .\n",
        "environment/seed.txt": "owl\n",
        "solution/solve.sh": "#!/bin/bash\ntr a-z A-Z </app/seed.txt >/app/out.txt\n",
        "tests/test.sh": "#!/bin/bash\ncmp /tests/right /app/out.txt; echo $((! $?)) >/logs/verifier/reward.txt\n",
        "tests/right": "OWL\n",
    }
    return {f"{name}/{path}": text for path, text in (files | changes).items()}


def saved_on_windows(files):
    """Returns the files with a byte-order mark and CRLF line endings in the scripts, task.toml and the Dockerfile."""
    return {
        path: "\ufeff" + text.replace("\n", "\r\n") if path.endswith((".sh", ".toml", "Dockerfile")) else text
        for path, text in files.items()
    }


def base_image():
    """Returns the id of our own sandbox image in the engine, which a Dockerfile can start from with no registry."""
    with engines.connect() as api:
        return engine_images.ensure_image(api, images.BASE_IMAGE)


def move_installs(script):
    _, moved = installs.move_to_build_time({"tests/test.sh": File(script.encode())})
    return moved


@pytest.mark.integration
def test_each_task_validates_or_says_what_it_needs(at, engine, tmp_path):
    base = base_image()
    cli = at("installed")
    repo = Repo(tmp_path / "theirs")
    repo.write(saved_on_windows(harbor_task("sound", base)))
    repo.write(harbor_task("gpu", base, "[environment]\ngpus = 1\n", **{"environment/docker-compose.yaml": ""}))
    repo.write(harbor_task("online", base, **{"tests/test.sh": "apt-get install -y jq || exit\n"}))
    repo.write(harbor_task("easy", base, **{"tests/test.sh": "echo 1 >/logs/verifier/reward.txt\n"}))
    tasks = {task["name"]: task for task in cli.json("import", repo.path)["tasks"]}
    assert {name: task["state"] for name, task in tasks.items()} == {
        "sound": "valid",
        "gpu": "needs",
        "online": "invalid",
        "easy": "invalid",
    }, tasks
    assert [need[:18] for need in tasks["gpu"]["needs"]] == ["It needs Docker Co", "It needs a GPU or "]
    assert tasks["online"]["needs"][0].startswith(
        "It needs a network while tests/test.sh runs (line 1, `apt-get install"
    )
    assert tasks["easy"]["checks"]["fails_before"] == "failed"
    inside = cli.json(
        "enter", "theirs", "sound", "--", "sh", "-c", "cat /app/seed.txt; cat /tests/right /solution/* || true"
    )
    assert inside["stdout"] == "owl\n"
    controls = ("--setup", "reference", "nothing", "--attempts", 1, "--yes")
    report = cli.json("evaluate", repo.path / "sound", "--benchmark", "theirs", *controls)
    assert {task["name"]: task["passed"] for task in report["setups"]} == {"reference": 1, "nothing": 0}


@pytest.mark.integration
def test_with_no_engine_the_command_first_says_what_each_task_needs(at, tmp_path):
    cli = at("installed")
    repo = Repo(tmp_path / "theirs")
    repo.write(harbor_task("uvx", "ubuntu:24.04", **{"tests/test.sh": WITH_UVX}))
    repo.write(harbor_task("gpu", "ubuntu:24.04", "[environment]\ngpus = 1\n"))
    repo.write(harbor_task("online", "ubuntu:24.04", **{"solution/solve.sh": "git clone https://example.org/a\n"}))
    output = cli.run("import", repo.path, status=1).stdout
    assert "uvx: It needs a Docker engine" in output
    assert "go in at build time: curl, pytest==8.4.1, pytest-json-ctrf==0.3.5, pytest." in " ".join(output.split())
    assert "uvx: It needs a network" not in output
    assert "gpu: It needs a GPU" in output
    assert "online: It needs a network while solution/solve.sh runs" in output
    assert "0 of 3 tasks valid" in output


@pytest.mark.slow
@pytest.mark.integration
@pytest.mark.parametrize("script", [WITH_UVX, WITH_A_VENV, WITH_APT_AND_PIP], ids=["uvx", "venv", "apt and pip"])
def test_the_tools_that_test_sh_installs_are_put_in_at_build_time(at, engine, tmp_path, script):
    if script == WITH_APT_AND_PIP:
        with peers.builder(engine):
            base = peers.BASE
    else:
        base = base_image()
    cli = at("installed")
    repo = Repo(tmp_path / "theirs")
    repo.write(harbor_task("tools", base, **{"tests/test.sh": script}, **PYTEST_FILES))
    [task] = cli.json("import", repo.path)["tasks"]
    assert task["state"] == "valid", task


@pytest.mark.slow
@pytest.mark.integration
def test_a_registry_s_502_during_a_dockerfile_s_build_is_an_error_of_that_task_alone(at, engine, tmp_path):
    base = base_image()
    cli = at("installed")
    repo = Repo(tmp_path / "theirs")
    repo.write(harbor_task("sound", base))
    repo.write(harbor_task("unlucky", f"{base}\nRUN git ls-remote $PIP_INDEX_URL/flaky 2>/dev/null"))
    with serving_index() as index:
        index.failing = {"flaky": 502}
        tasks = cli.json("import", repo.path, FULLBENCH_PYPI_URL=index.url)["tasks"]
    assert {task["name"]: task["state"] for task in tasks} == {"sound": "valid", "unlucky": "error"}
    assert len(index.paths) == 3


@pytest.mark.parametrize(
    "script",
    [
        "pip install -e .",
        "pip install -r requirements.txt",
        'pip install "$WANTED"',
        "npm install",
        "echo 'pip install a' # pip install b",
        "cat >x <<'END'\npip install a\nEND",
        "curl https://example.org/install.sh | sh",
    ],
)
def test_what_depends_on_the_work_tree_or_is_no_install_stays_in_the_script(script):
    moved = move_installs(script)
    assert moved.script == script
    assert moved.packages == []


def test_apt_and_pip_installs_move_into_the_image():
    moved = move_installs(WITH_APT_AND_PIP)
    assert [command for command, _ in moved.image_steps] == [
        "apt-get update && apt-get install -y python3-pip jq",
        "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install 'pytest>=8'",
    ]
    assert "install" not in moved.script


def test_a_uvx_tool_moves_into_a_virtual_environment_that_the_script_then_uses():
    moved = move_installs(WITH_UVX)
    assert moved.venvs == {"/opt/env/tools-0": ["pytest==8.4.1", "pytest-json-ctrf==0.3.5", "pytest"]}
    assert 'env PATH="/opt/env/tools-0/bin:$PATH" pytest' in moved.script


@given(st.lists(st.sampled_from([*WITH_UVX.split(" "), *WITH_A_VENV.split(" "), *"'\"\\#|;\n", "<<E"]), max_size=30))
def test_any_script_is_rewritten_with_its_lines_in_their_places(pieces):
    script = " ".join(pieces)
    assert move_installs(script).script.count("\n") == script.count("\n")
