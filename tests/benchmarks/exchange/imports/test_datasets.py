"""Finding and reading tasks on disk, in git and in a registry, as people save them or as nobody should."""

import json
import os
from pathlib import Path

import pytest

from benchmarks.evaluations import run_reference
from benchmarks.exchange import parsing, task_files
from benchmarks.exchange.imports import datasets
from fullbench.errors import Refusal
from tests.support.repos import Repo

TASK = {
    "instruction.md": "Fix the bug.\n",
    "task.toml": 'schema_version = "1.3"\n',
    "tests/test.sh": "#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n",
}
DIGEST = "sha256:8fed5f525dd52423cb452be205c8c7ba8f60578737ddebe58589045eb9dfa60a"
# What `read` returns for a dataset that holds only that task.
ONLY_TASK = [("one", DIGEST, [])]
ROW = {
    "instance_id": "acme__calc-1",
    "repo": "acme/calc",
    "base_commit": "0" * 40,
    "patch": "",
    "test_patch": "",
    "problem_statement": "Fix it.\u2028Now.",
    "FAIL_TO_PASS": ["t::a"],
    "PASS_TO_PASS": [],
}


@pytest.fixture
def repo(tmp_path):
    """A checkout that holds TASK in the folder `one`."""
    checkout = Repo(tmp_path / "set")
    checkout.write({f"one/{path}": text for path, text in TASK.items()})
    return checkout


@pytest.fixture
def read(people):
    """Returns a function that gives the name, digest and declared tests of each task at a location."""

    def read_tasks(location, **options):
        with datasets.open_dataset(people.owner, str(location), **options) as dataset:
            return [(task.name, task.digest, task.declared_fail_to_pass) for task in dataset.tasks]

    return read_tasks


@pytest.fixture
def refusal_of(read):
    def get_refusal(location, **options):
        with pytest.raises(Refusal) as raised:
            read(location, **options)
        return raised.value

    return get_refusal


@pytest.fixture
def tagged_commit(repo, mirrors):
    """Publishes the task as acme/set, with the tag v1 and a later change, and returns the tagged commit."""
    commit = repo.commit("Tasks", {"elsewhere/large": "x" * 1000})
    repo.git("tag", "v1")
    repo.commit("Later", {"one/instruction.md": "Another.\n"})
    repo.git("clone", "-q", ".", mirrors / "acme/set")
    return commit


def test_the_digest_is_benchflow_s_and_ignores_links_modes_and_benchflow_s_own_file(repo, read):
    repo.write({"one/link": Path("task.toml"), "one/.benchflow-source.json": "{}", "one/tests/test.sh": 0o755})
    assert task_files.digest_on_disk(repo.path / "one") == DIGEST
    assert read(repo.path) == ONLY_TASK
    assert read(repo.path / "one") == ONLY_TASK
    assert read(repo.path / "one/task.toml") == ONLY_TASK


@pytest.mark.parametrize(
    "serialise",
    [
        lambda rows: "\ufeff" + "\r\n".join(map(json.dumps, rows)),
        lambda rows: "".join(f"\ufeff{json.dumps(row)}\n" for row in rows),
        lambda rows: "\n\n" + "\n \n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n\n",
        lambda rows: "\n".join(json.dumps(row | {"FAIL_TO_PASS": '["t::a"]', "PASS_TO_PASS": "[]"}) for row in rows),
        lambda rows: json.dumps(rows, indent=2),
    ],
    ids=["on Windows", "joined from files with marks", "with blank lines", "with lists as strings", "as one list"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_as_people_save_them_give_the_same_tasks(read, tmp_path, serialise, encoding):
    rows = [ROW, ROW | {"instance_id": "two"}]
    (tmp_path / "clean.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "saved.jsonl").write_bytes(serialise(rows).encode(encoding))
    tasks = read(tmp_path / "saved.jsonl")
    assert tasks == read(tmp_path / "clean.jsonl")
    name, _, declared_tests = tasks[1]
    assert name == "two"
    assert declared_tests == ["t::a"]


def test_toml_that_was_saved_on_windows_is_read_the_same():
    text = '[reference]\nmodel = "m"\nnotes = """a\nb"""\n'
    plain = parsing.parse_toml(text.encode(), "")
    from_windows = parsing.parse_toml(("\ufeff\n" + text).replace("\n", "\r\n").encode(), "")
    assert run_reference.parse_reference(from_windows) == run_reference.parse_reference(plain)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("{oops", "bad_json", "line 3, is not JSON"),
        (json.dumps({"instance_id": "b"}), "bad_task", "line 3: repo: Field required"),
        (json.dumps(ROW | {"patch": "other"}), "bad_task", "two different tasks named acme__calc-1"),
        (json.dumps(ROW | {"fullbench_folder": "../x"}), "unsafe_path", "line 3: the path ../x leaves"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(refusal_of, tmp_path, line, code, message):
    (tmp_path / "x.jsonl").write_text(f"{json.dumps(ROW)}\n\n{line}\n")
    refusal = refusal_of(tmp_path / "x.jsonl")
    assert refusal.code == code
    assert message in refusal.message


@pytest.mark.parametrize("links", [{"out": "/usr"}, {"out": "../two"}, {"here": ".", "out": "here/.."}, {"out": "out"}])
def test_a_link_that_leaves_its_task_is_refused_by_name(repo, refusal_of, links):
    repo.write({f"one/{name}": Path(target) for name, target in links.items()})
    refusal = refusal_of(repo.path)
    assert refusal.code == "unsafe_path"
    assert refusal.message == "The link one/out leaves its task's folder."


def test_a_file_past_the_limit_is_refused_by_name_without_being_read(repo, refusal_of):
    repo.write({"one/huge": ""})
    os.truncate(repo.path / "one/huge", 2**40)
    refusal = refusal_of(repo.path)
    assert refusal.code == "file_too_large"
    assert refusal.message == "one/huge is over the limit of 256 MiB for a file."


@pytest.mark.integration
def test_a_task_comes_from_git_at_its_ref(tagged_commit, read, refusal_of):
    assert read("acme/set/one@v1") == ONLY_TASK
    assert read(f"https://github.com/acme/set@{tagged_commit}") == ONLY_TASK
    assert read("https://github.com/acme/set/tree/v1/one") == ONLY_TASK
    assert refusal_of("acme/set/one@v9").code == "bad_ref"
    assert refusal_of("acme/set/two@v1").code == "not_found"
    assert refusal_of("acme/set/../x@v1").code == "unsafe_path"


@pytest.mark.integration
def test_a_task_comes_from_a_registry_only_with_its_pinned_digest_and_runner(tagged_commit, read, refusal_of, tmp_path):
    pin = {"name": "one", "git_url": "https://github.com/acme/set.git", "git_commit_id": tagged_commit, "path": "one"}
    entries = [
        {"name": "set", "version": "1", "tasks": [pin | {"digest": DIGEST}]},
        {"name": "set", "version": "2", "tasks": [pin | {"digest": "sha256:00"}]},
        {"name": "set", "version": "3", "tasks": [pin], "fullbench_version": ">=99"},
    ]
    (tmp_path / "registry.json").write_text(json.dumps(entries))
    registry = str(tmp_path / "registry.json")
    assert read("set@1", registry=registry) == ONLY_TASK

    wrong_digest = refusal_of("set@2", registry=registry)
    assert wrong_digest.code == "wrong_digest"
    assert wrong_digest.message == f"The task one has the digest {DIGEST}, and set@2 pins sha256:00."

    assert refusal_of("set@3", registry=registry).code == "runner_out_of_range"
    assert read("set@3", registry=registry, any_runner=True) == ONLY_TASK
    assert refusal_of("set@4", registry=registry).code == "not_found"
