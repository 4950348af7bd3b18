"""Digests, and tasks' files as people save them or as nobody should."""

import io
import json
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.evaluations import run_reference
from benchmarks.exchange import registries, task_files
from benchmarks.exchange.imports import datasets
from benchmarks.exchange.task_files import File
from fullbench.errors import Refusal
from tests.support.repos import Repo

TASK = {
    "instruction.md": "Fix the bug.\n",
    "task.toml": 'schema_version = "1.3"\n',
    "tests/test.sh": "#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n",
}
DIGEST = "sha256:8fed5f525dd52423cb452be205c8c7ba8f60578737ddebe58589045eb9dfa60a"
ROW = {
    "instance_id": "acme__calc-1",
    "repo": "acme/calc",
    "base_commit": "0" * 40,
    "patch": "",
    "test_patch": "",
    "problem_statement": "Mend it.\u2028Now.",
    "FAIL_TO_PASS": ["t::a"],
    "PASS_TO_PASS": [],
}


@pytest.fixture
def task(tmp_path):
    (repo := Repo(tmp_path / "set")).write({f"one/{path}": text for path, text in TASK.items()})
    return repo


@pytest.fixture
def read(people):
    def tasks(place, **options):
        with datasets.open_dataset(people.owner, str(place), **options) as dataset:
            return [(each.name, each.digest, each.declared) for each in dataset.tasks]

    return tasks


def refusal(read, place, **options):
    with pytest.raises(Refusal) as refused:
        read(place, **options)
    return refused.value.code, refused.value.message


def test_the_digest_is_benchflow_s_and_holds_no_link_mode_or_note_of_its_source(task, read):
    task.write({"one/link": Path("task.toml"), "one/.benchflow-source.json": "{}", "one/tests/test.sh": 0o755})
    assert task_files.digest_on_disk(task.path / "one") == DIGEST
    assert read(task.path) == read(task.path / "one") == read(task.path / "one/task.toml") == [("one", DIGEST, [])]


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: "\ufeff" + "\r\n".join(map(json.dumps, rows)),
        lambda rows: "\n\n" + "\n \n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n\n",
        lambda rows: "\n".join(json.dumps(row | {"FAIL_TO_PASS": '["t::a"]', "PASS_TO_PASS": "[]"}) for row in rows),
        lambda rows: json.dumps(rows, indent=2),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_as_people_save_them_give_the_same_tasks(read, tmp_path, saved, encoding):
    rows = [ROW, ROW | {"instance_id": "two"}]
    (tmp_path / "clean.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "saved.jsonl").write_bytes(saved(rows).encode(encoding))
    assert read(tmp_path / "saved.jsonl") == read(tmp_path / "clean.jsonl")
    assert [(name, declared) for name, _, declared in read(tmp_path / "clean.jsonl")][1] == ("two", ["t::a"])


def test_toml_and_a_registry_as_people_save_them_are_read_the_same(tmp_path):
    text = '[reference]\nmodel = "m"\nnotes = """a\nb"""\n'
    saved = ("\ufeff\n" + text).replace("\n", "\r\n").encode()
    assert run_reference.parse_reference(task_files.toml(saved, "")) == run_reference.parse_reference(
        task_files.toml(text.encode(), "")
    )
    (tmp_path / "r.json").write_bytes(b'\xef\xbb\xbf\r\n[{"name": "a",\r\n"version": 1.10}]\r\n')
    assert list(map(str, registries.load_entries(str(tmp_path / "r.json")))) == ["a@1.10"]


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("{oops", "bad_json", "line 3, is not JSON"),
        (json.dumps({"instance_id": "b"}), "bad_task", "line 3: repo: Field required"),
        (json.dumps(ROW | {"patch": "other"}), "bad_task", "two different tasks named acme__calc-1"),
        (json.dumps(ROW | {"fullbench_folder": "../x"}), "unsafe_path", "line 3: the path ../x leaves"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(read, tmp_path, line, code, said):
    (tmp_path / "x.jsonl").write_text(f"{json.dumps(ROW)}\n\n{line}\n")
    found, message = refusal(read, tmp_path / "x.jsonl")
    assert (found, said in message) == (code, True), message


@pytest.mark.parametrize("links", [{"out": "/usr"}, {"out": "../two"}, {"here": ".", "out": "here/.."}, {"out": "out"}])
def test_a_link_that_leaves_its_task_is_refused_by_name(task, read, links):
    task.write({f"one/{name}": Path(target) for name, target in links.items()})
    assert refusal(read, task.path) == ("unsafe_path", "The link one/out leaves its task's folder.")


def test_a_file_past_the_limit_is_refused_by_name_without_being_read(task, read):
    task.write({"one/huge": ""})
    os.truncate(task.path / "one/huge", 2**40)
    assert refusal(read, task.path) == ("file_too_large", "one/huge is over the limit of 256 MiB for a file.")


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x"])
def test_a_path_that_leaves_an_archive_is_refused(name):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo(name))
    with pytest.raises(Refusal, match="leaves its task's folder"):
        task_files.unpacked(content.getvalue(), "t")


def test_a_task_comes_from_git_or_a_registry_only_with_its_pinned_digest_and_runner(task, read, mirrors, tmp_path):
    commit = task.commit("Tasks", {"elsewhere/large": "x" * 1000})
    task.git("tag", "v1")
    task.commit("Later", {"one/instruction.md": "Another.\n"})
    task.git("clone", "-q", ".", mirrors / "acme/set")
    assert read("acme/set/one@v1") == read(f"https://github.com/acme/set@{commit}") == [("one", DIGEST, [])]
    assert [refusal(read, each)[0] for each in ("acme/set/one@v9", "acme/set/two@v1", "acme/set/../x@v1")] == [
        "bad_ref",
        "not_found",
        "unsafe_path",
    ]
    pin = {"name": "one", "git_url": "https://github.com/acme/set.git", "git_commit_id": commit, "path": "one"}
    entries = [
        {"name": "set", "version": "1", "tasks": [pin | {"digest": DIGEST}]},
        {"name": "set", "version": "2", "tasks": [pin | {"digest": "sha256:00"}]},
        {"name": "set", "version": "3", "tasks": [pin], "fullbench_version": ">=99"},
    ]
    (registry := tmp_path / "registry.json").write_text(json.dumps(entries))
    given = {"registry": str(registry)}
    assert read("set@1", **given) == read("set@3", any_runner=True, **given) == [("one", DIGEST, [])]
    assert refusal(read, "set@2", **given) == (
        "wrong_digest",
        f"The task one has the digest {DIGEST}, and set@2 pins sha256:00.",
    )
    assert [refusal(read, each, **given)[0] for each in ("set@3", "set@4")] == ["runner_out_of_range", "not_found"]


names = st.text("ab é.", min_size=1, max_size=3).filter(lambda name: name not in (".", ".."))


@given(st.dictionaries(names, st.builds(File, st.binary(max_size=9), st.sampled_from(["100644", "100755"]))))
def test_files_come_out_of_an_archive_as_they_went_in(files):
    assert task_files.unpacked(task_files.packed(files), "t") == files


@given(st.dictionaries(st.sampled_from("abc"), st.lists(st.sampled_from([*"abd.", ".."]), min_size=1, max_size=4)))
def test_a_link_that_is_let_through_leads_where_the_system_says_inside_its_folder(tmp_path_factory, targets):
    folder, links = tmp_path_factory.mktemp("links"), {name: "/".join(parts) for name, parts in targets.items()}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    for name in links:
        if (found := task_files.resolved(name, links)) is not None:
            assert Path(os.path.realpath(folder / name)) == folder / found
