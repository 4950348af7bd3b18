"""Exporting into a folder that holds files already."""

import shutil

import pytest

from benchmarks.exchange.task_files import list_on_disk
from tests.support.repos import Repo

pytestmark = pytest.mark.integration


def files_in(folder):
    return {listed.path for listed in list_on_disk(folder)}


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported.folder / "harbor", tmp_path / "copy")


@pytest.mark.parametrize("has_record", [True, False])
def test_the_folder_holds_only_what_was_asked_for_and_the_user_s_own_files(at, exported, copy, has_record):
    asked_for = {path for path in files_in(copy) if not path.startswith("transcripts/")}
    assert files_in(copy) > asked_for
    user_files = {"notes.md", "transcripts/attempt-999.json", f"tasks/{exported.fix}/notes.md"}
    for path in user_files:
        (copy / path).write_text("Mine")
    if not has_record:
        (copy / ".fullbench-export.json").unlink()
    at("published").json("export", "calc", "--format", "harbor", "--out", copy)
    assert files_in(copy) == asked_for | user_files


def test_an_edited_instruction_is_not_replaced(at, exported, copy):
    instruction = copy / "tasks" / exported.fix / "instruction.md"
    instruction.write_text("My own wording.")
    refusal = at("published").refusal("export", "calc", "--format", "harbor", "--out", copy)
    assert "instruction.md has been edited" in refusal["message"]
    assert instruction.read_text() == "My own wording."


def test_an_export_replaces_only_what_an_export_of_the_same_format_wrote(at, tmp_path):
    cli = at("frozen")
    out = Repo(tmp_path / "out")
    export = ("export", "calc", "--out", out.path, "--format")
    task_folder = f"tasks/calc-{cli.fix[:12]}"
    out.write({f"{task_folder}/mine": "Mine", "tasks/README.md": "Mine", "tasks/own/task.toml": ""})
    assert cli.refusal(*export, "harbor")["code"] == "folder_in_use"

    out.write({task_folder: None})
    assert cli.json(*export, "harbor") == cli.json(*export, "harbor")
    assert len(list(out.path.glob("tasks/*"))) == 4
    assert cli.refusal(*export, "swebench")["code"] == "folder_in_use"
