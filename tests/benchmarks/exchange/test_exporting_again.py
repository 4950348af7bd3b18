"""Exporting into a folder that holds an export already, and importing an export that has been damaged."""

import shutil

import pytest

from benchmarks.exchange.exports import output_folder
from benchmarks.exchange.imports import task_reader
from benchmarks.exchange.task_files import on_disk
from fullbench.errors import Refusal


def files_in(folder):
    return {each.path for each in on_disk(folder)}


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported.folder / "harbor", tmp_path / "copy")


@pytest.mark.parametrize("has_record", [True, False])
def test_the_folder_holds_only_what_was_asked_for_and_the_user_s_own_files(at, exported, copy, has_record):
    asked_for = {path for path in files_in(copy) if not path.startswith("transcripts/")}
    assert files_in(copy) > asked_for
    own = {"notes.md", "transcripts/attempt-999.json", f"tasks/{exported.fix}/notes.md"}
    for path in own:
        (copy / path).write_text("Mine")
    if not has_record:
        (copy / output_folder.RECORD).unlink()
    at("published").json("export", "calc", "--format", "harbor", "--out", copy)
    assert files_in(copy) == asked_for | own


def test_an_edited_instruction_is_not_replaced(at, exported, copy):
    instruction = copy / "tasks" / exported.fix / "instruction.md"
    instruction.write_text("My own wording.")
    refusal = at("published").refusal("export", "calc", "--format", "harbor", "--out", copy)
    assert "instruction.md has been edited" in refusal["message"]
    assert instruction.read_text() == "My own wording."


@pytest.mark.parametrize("kept", [0, 0.5])
def test_an_export_whose_task_toml_was_emptied_or_cut_is_refused(exported, copy, kept):
    settings = copy / "tasks" / exported.fix / "task.toml"
    lines = settings.read_text().splitlines(keepends=True)
    settings.write_text("".join(lines[: int(len(lines) * kept)]).partition("allowed_hosts")[0])
    refusals = {each.name: each.refusal for each in task_reader.in_folder(on_disk(copy), "copy") if each.refusal}
    assert list(refusals) == [exported.fix]
    assert "task.toml lacks" in refusals[exported.fix].message


@pytest.mark.parametrize("lost", ["task.toml", "solution/fix.patch"])
def test_an_export_that_has_lost_a_file_is_refused_by_its_name(exported, copy, lost):
    (copy / "tasks" / exported.fix / lost).unlink()
    with pytest.raises(Refusal, match=lost):
        task_reader.in_folder(on_disk(copy), "copy")
