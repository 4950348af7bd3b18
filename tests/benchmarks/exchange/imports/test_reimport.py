"""Importing an export that has been edited or damaged."""

import json
import shutil

import pytest

from benchmarks.exchange.imports import task_folders
from benchmarks.exchange.task_files import list_on_disk
from fullbench.errors import Refusal

pytestmark = pytest.mark.integration


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported.folder / "harbor", tmp_path / "copy")


@pytest.mark.parametrize("fraction_kept", [0, 0.5])
def test_an_export_whose_task_toml_was_emptied_or_cut_is_refused(exported, copy, fraction_kept):
    path = copy / "tasks" / exported.fix / "task.toml"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[: int(len(lines) * fraction_kept)]).partition("allowed_hosts")[0])
    [refused] = [task for task in task_folders.read_tasks(list_on_disk(copy), "copy") if task.refusal]
    assert refused.name == exported.fix
    assert "task.toml lacks" in refused.refusal.message


@pytest.mark.parametrize("lost", ["task.toml", "solution/fix.patch"])
def test_an_export_that_has_lost_a_file_is_refused_by_that_file_s_name(exported, copy, lost):
    (copy / "tasks" / exported.fix / lost).unlink()
    with pytest.raises(Refusal, match=lost):
        task_folders.read_tasks(list_on_disk(copy), "copy")


def test_an_edited_row_is_refused_and_can_be_compared_and_a_stray_file_is_no_edit(at, exported, tmp_path):
    cli = at("installed")
    copy = shutil.copytree(exported.folder / "swebench", tmp_path / "copy")
    (copy / "tasks" / exported.fix / "tests/.DS_Store").touch()
    first, second = map(json.loads, (copy / "tasks.jsonl").read_text().splitlines())
    (copy / "tasks.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second | {'patch': ''})}\n")
    assert "line 2 has changed since it was exported" in cli.refusal("import", copy / "tasks.jsonl")["message"]
    assert len(cli.json("diff", exported.folder / "swebench/tasks.jsonl", copy / "tasks.jsonl")["changed"]) == 2
