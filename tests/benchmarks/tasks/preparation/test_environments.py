"""What gets installed for a task, and what becomes of it when the index moves on or the disk fills."""

import json
import shutil
import subprocess

import pytest

from fullbench.host import caches
from tests.support.calc import check
from tests.support.cli import FULLBENCH
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

NODE_TEST = 'require("node:test")("it", () => require("node:assert")({}));\n'
# Each project depends on a package that has had many releases since. `V` is the installed one's minor version.
DRIFTING = {
    "python": (
        {"requirements.txt": "idna\n", "app.py": "import idna\nV = int(idna.__version__.split('.')[1])\nA = 0\n"},
        "app.py",
        lambda condition: {"tests/test_app.py": check("app", condition)},
    ),
    "node": (
        {
            "package.json": json.dumps({"scripts": {"test": "node --test"}, "dependencies": {"semver": "^7"}}),
            ".nvmrc": "22",
            "app.js": "exports.V = +require('semver/package.json').version.split('.')[1];\nexports.A = 0\n",
        },
        "app.js",
        lambda condition: {"test/app.test.js": "const app = require('../app');\n" + NODE_TEST.format(condition)},
    ),
}


def own_cache(cli):
    """Gives the command line a new cache that holds only the shared images and toolchains, and returns it."""
    cache = cli.data.parent / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    cache.mkdir()
    for shared in ("images", "toolchains"):
        (cache / shared).symlink_to(caches.folder(shared))
    cli.env["FULLBENCH_CACHE_DIR"] = str(cache)
    return cache


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "old", "new"), [("python", 7, 10), ("node", 6, 7)])
def test_dependencies_are_of_the_commits_day_and_a_rebuild_installs_the_same(at, tmp_path, recipe, old, new):
    cli = at("installed")
    (files, code, tests) = DRIFTING[recipe]
    repo = Repo(cli.mirrors / "acme/app")
    commits = []
    base = repo.commit("Start", files, committed="2024-08-01T00:00:00Z")
    for number, (day, minor) in enumerate([("2024-08-02", old), ("2025-03-01", new)], 1):
        change = {code: files[code].replace("A = 0", f"A = {number}"), **tests(f"app.A + app.V == {number + minor}")}
        commits.append(repo.commit("Count on", change, committed=f"{day}T00:00:00Z"))
    own_cache(cli)
    cli.json("mine", "acme/app", "--name", "app", "--since", "2024-08-02")
    # The second commit starts with the first one's lock, under which its test cannot pass.
    tasks = cli.json("validate", "app", FULLBENCH_SLOTS="1")["tasks"]
    assert [task["state"] for task in tasks] == ["valid", "valid"], [task["reason"] for task in tasks]

    own_cache(cli)
    patch = repo.git("diff", base, commits[0]).decode()
    assert cli.json("grade", "app", commits[0], "--patch", "-", stdin=patch)["outcome"] == "passed"


@pytest.mark.slow
def test_a_disk_that_fills_during_a_build_is_a_retried_error_that_leaves_nothing(at):
    cli = at("installed")
    cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")
    cache = own_cache(cli)
    with_small_cache = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 * 2**20), "--tmpfs", cache]
    for link in cache.iterdir():
        with_small_cache += ["--symlink", link.readlink(), link]
    script = f'"$@" && find {cache}/scratch {cache}/environments -mindepth 1 ! -name "*.lock" >{cli.data}/left'
    argv = [
        *with_small_cache,
        "sh",
        "-c",
        script + "; true",
        "sh",
        FULLBENCH,
        "validate",
        "calc",
        "--json",
        "--limit",
        "1",
    ]
    [task] = json.loads(subprocess.run(argv, stdout=subprocess.PIPE, **cli.options()).stdout)["tasks"]
    assert task["state"] == "error", task["reason"]
    assert "disk" in task["reason"] or "No space" in task["reason"], task["reason"]
    assert cli.sql("SELECT epoch FROM tasks_validation") == [(3,)]
    assert (cli.data / "left").read_text() == ""

    del cli.env["FULLBENCH_CACHE_DIR"]
    assert [task["state"] for task in cli.json("validate", "calc", "--limit", "1")["tasks"]] == ["valid"]


def test_a_dependency_that_wants_the_project_gets_the_work_tree_and_no_release(at):
    cli = at("installed")
    repo = Repo(cli.mirrors / "acme/six")
    pyproject = '[project]\nname = "six"\nversion = "0.1"\n[dependency-groups]\ntest = ["python-dateutil"]\n'
    repo.commit("Start", {"pyproject.toml": pyproject, "six.py": "A = 1\n"})
    fix = repo.commit("Fix", {"six.py": "A = 2\n", "tests/test_six.py": check("six", "six.A == 2")})
    cli.json("mine", "acme/six", "--name", "six", "--since", "2026-01-01")
    search = "find /opt /work -name six.py -o -name dateutil; python -c 'from importlib.metadata import *; print(version(\"six\"))'"
    *paths, version = cli.run("enter", "six", fix, "--", "sh", "-c", search).stdout.split()
    assert sorted(path.rpartition("/")[2] for path in paths) == ["dateutil", "six.py"]
    assert "/work/six.py" in paths
    assert version == "0.1"


def test_a_node_dependency_that_wants_the_project_gets_the_work_tree_and_no_history(at):
    cli = at("installed")
    repo = Repo(cli.mirrors / "acme/ms")
    manifest = {
        "name": "ms",
        "version": "2.0.0",
        "scripts": {"test": "node --test"},
        "devDependencies": {"debug": "4.4.0"},
    }
    repo.commit("Start", {"package.json": json.dumps(manifest), "index.js": "module.exports = 'ours';\n"})
    fix = repo.commit(
        "Fix", {"index.js": "module.exports = 'quetzal';\n", "test/a.test.js": NODE_TEST.format("'quetzal'")}
    )
    cli.json("mine", "acme/ms", "--name", "ms", "--since", "2026-01-01")
    search = """node -p "require('debug').humanize"; git remote; git cat-file --batch-all-objects --batch >/tmp/all
        grep -rlsE 'quetza[l]|function fmtShor[t]' /work /opt/base /opt/project /opt/env /fullbench /tmp ~ || true"""
    assert cli.run("enter", "ms", fix, "--", "sh", "-c", search).stdout == "ours\n"
