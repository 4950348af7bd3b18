"""A project whose tests read a submodule and a Git LFS file, from validation to a fork of its page."""

import shutil
import tarfile

import pytest

from tests.support import calc, lfs
from tests.support.benches import grading_function
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.slow]

TEST = """import calc

def test_add():
    assert calc.add(*open("sums.bin", "rb").read()) == int(open("corpus/sum.txt").read())
"""
FIXED = "def add(a, b):\n    return a + b\n"
# Prints the number of commits, the two files, and how many objects hold a word from the submodule's other commits.
LOOK_AROUND = """
test "$(git rev-list --all --count) $(cat corpus/sum.txt) $(wc -c <sums.bin)" = "1 5 2"
test -z "$(git status --porcelain)$(find . -mindepth 2 -name .git)"
test "$(git cat-file --batch-all-objects --batch | grep -ac quetzalcoatlus)" = 0
sed -i s/-/+/ calc.py
"""


def test_a_task_holds_its_submodule_and_lfs_file_wherever_it_goes(at, settings, tmp_path):
    cli = at("installed")
    shutil.rmtree(cli.repo.path)
    repo = Repo(cli.repo.path)
    corpus = Repo(cli.mirrors / "acme/corpus")
    corpus.commit("Earlier", {"sum.txt": "quetzalcoatlus"})
    lfs.add_submodule(repo, "corpus", "../corpus.git", corpus.commit("Pinned", {"sum.txt": "5"}))
    corpus.commit("Later", {"sum.txt": "quetzalcoatlus again"})
    lfs.add_submodule(repo, "gone", "../gone.git", "1" * 40)
    start = {".gitattributes": lfs.ATTRIBUTES, "sums.bin": lfs.store_locally(repo, b"\2\3")}
    base = repo.commit("Start", start | {"calc.py": FIXED.replace("+", "-")})
    fix = repo.commit("Make addition give the sum of both of its numbers", {"calc.py": FIXED, "test_add.py": TEST})
    # A version needs two tasks.
    calc.add_modules(repo, 1)

    cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")
    task, _ = cli.json("validate", "calc")["tasks"]
    assert task["fail_to_pass"] == ["test_add.py::test_add"], task["reason"]
    assert "The task lacks gone: https://github.com/acme/gone is private" in task["logs"]["builds"]

    grade = grading_function(cli, base, fix, settings, tmp_path)
    assert grade.agent(LOOK_AROUND)[1].outcome == "passed"
    _, edits_the_answer = grade.agent("echo -1 >corpus/sum.txt")
    assert edits_the_answer.outcome == "failed"
    assert edits_the_answer.dropped_paths == ("corpus/sum.txt",)

    cli.json("draft", "calc")
    cli.json("spec", "calc", fix, "--file", "-", stdin="Addition subtracts today. Make it give the sum of its numbers.")
    cli.json("approve", "calc", "--all")
    cli.json("freeze", "calc")
    cli.json("export", "calc", "--format", "harbor", "--out", tmp_path / "out")
    archive, _ = (tmp_path / "out/tasks").glob("*/environment/**/*.tar*")
    with tarfile.open(archive) as exported:
        assert exported.extractfile("corpus/sum.txt").read() == b"5"
        assert exported.extractfile("sums.bin").read() == b"\2\3"

    cli.json("run", "calc", "--yes", "--entrant", "codex:scripted-wren", "reference")
    published = cli.json("publish", "calc", "--address", "calc", "--title", "Calc")
    # A submodule that the task was frozen without stays out of it.
    shutil.copytree(corpus.path, cli.mirrors / "acme/gone")
    verified = cli.json("verify", published["snapshot"], "--keys", published["keys"], "--regrade")
    assert verified["regrade"]["graded"] > 0, verified
    # Only someone else's page can be forked.
    cli.sql("UPDATE workspaces_workspace SET is_local = 0")
    cli.sql("UPDATE workspaces_user SET email = 'creator@example.org'")
    cli.json("fork", "calc", "--name", "mine")
    forked, _ = cli.json("validate", "mine")["tasks"]
    assert forked["state"] == "valid", forked["reason"]
