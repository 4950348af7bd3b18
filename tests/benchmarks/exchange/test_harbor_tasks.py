"""Task folders that were written for Harbor, and not by an export."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.exchange.imports import harbor_installs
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


def task(name, base, settings="", **changes):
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


def test_each_validates_or_says_what_it_needs(at, engine, tmp_path):
    with engines.connect() as api:
        base = engine_images.ensure_image(api, images.BASE_IMAGE)
    cli, repo = at("installed"), Repo(tmp_path / "theirs")
    repo.write(
        {
            path: "\ufeff" + text.replace("\n", "\r\n") if path.endswith((".sh", ".toml", "file")) else text
            for path, text in task("sound", base).items()
        }
    )
    repo.write(task("gpu", base, "[environment]\ngpus = 1\n", **{"environment/docker-compose.yaml": ""}))
    repo.write(task("online", base, **{"tests/test.sh": "apt-get install -y jq || exit\n"}))
    repo.write(task("easy", base, **{"tests/test.sh": "echo 1 >/logs/verifier/reward.txt\n"}))
    found = {each["name"]: each for each in cli.json("import", repo.path)["tasks"]}
    assert {name: each["state"] for name, each in found.items()} == {
        "sound": "valid",
        "gpu": "needs",
        "online": "invalid",
        "easy": "invalid",
    }, found
    assert [need[:18] for need in found["gpu"]["needs"]] == ["It needs Docker Co", "It needs a GPU or "]
    assert found["online"]["needs"][0].startswith(
        "It needs a network while tests/test.sh runs (line 1, `apt-get install"
    )
    assert found["easy"]["checks"]["fails_before"] == "failed"
    seen = cli.json(
        "enter", "theirs", "sound", "--", "sh", "-c", "cat /app/seed.txt; cat /tests/right /solution/* || true"
    )
    assert seen["stdout"] == "owl\n"
    controls = ("--setup", "reference", "nothing", "--attempts", 1, "--yes")
    report = cli.json("evaluate", repo.path / "sound", "--benchmark", "theirs", *controls)
    assert {each["name"]: each["passed"] for each in report["setups"]} == {"reference": 1, "nothing": 0}


def test_with_no_engine_the_command_first_says_what_each_task_needs(at, tmp_path):
    cli, repo = at("installed"), Repo(tmp_path / "theirs")
    repo.write(task("uvx", "ubuntu:24.04", **{"tests/test.sh": WITH_UVX}))
    repo.write(task("gpu", "ubuntu:24.04", "[environment]\ngpus = 1\n"))
    repo.write(task("online", "ubuntu:24.04", **{"solution/solve.sh": "git clone https://example.org/a\n"}))
    said = cli.run("import", repo.path, status=1).stdout
    assert "uvx: It needs a Docker engine" in said
    assert "go in at build time: curl, pytest==8.4.1, pytest-json-ctrf==0.3.5, pytest." in " ".join(said.split())
    assert "uvx: It needs a network" not in said
    assert "gpu: It needs a GPU" in said
    assert "online: It needs a network while solution/solve.sh runs" in said
    assert "0 of 3 tasks valid" in said


@pytest.mark.slow
@pytest.mark.parametrize("script", [WITH_UVX, WITH_A_VENV, WITH_APT_AND_PIP], ids=["uvx", "venv", "apt and pip"])
def test_the_tools_that_test_sh_installs_are_put_in_at_build_time(at, engine, tmp_path, script):
    if script == WITH_APT_AND_PIP:
        with peers.builder(engine):
            base = peers.BASE
    else:
        with engines.connect() as api:
            base = engine_images.ensure_image(api, images.BASE_IMAGE)
    cli, repo = at("installed"), Repo(tmp_path / "theirs")
    repo.write(task("tools", base, **{"tests/test.sh": script}, **PYTEST_FILES))
    [found] = cli.json("import", repo.path)["tasks"]
    assert found["state"] == "valid", found


@pytest.mark.slow
def test_a_registry_s_502_during_a_dockerfile_s_build_is_an_error_of_that_task_alone(at, engine, tmp_path):
    with engines.connect() as api:
        base = engine_images.ensure_image(api, images.BASE_IMAGE)
    cli, repo = at("installed"), Repo(tmp_path / "theirs")
    repo.write(task("sound", base))
    repo.write(task("unlucky", f"{base}\nRUN git ls-remote $PIP_INDEX_URL/flaky 2>/dev/null"))
    with serving_index() as index:
        index.failing = {"flaky": 502}
        tasks = cli.json("import", repo.path, FULLBENCH_PYPI_URL=index.url)["tasks"]
    assert {each["name"]: each["state"] for each in tasks} == {"sound": "valid", "unlucky": "error"}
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
    tools = harbor_installs.read({"test.sh": script.encode()})
    assert (tools.script, tools.packages) == (script, [])


@given(st.lists(st.sampled_from([*WITH_UVX.split(" "), *WITH_A_VENV.split(" "), *"'\"\\#|;\n", "<<E"]), max_size=30))
def test_any_script_is_rewritten_with_its_lines_in_their_places(pieces):
    script = " ".join(pieces)
    assert harbor_installs.read({"test.sh": script.encode()}).script.count("\n") == script.count("\n")
