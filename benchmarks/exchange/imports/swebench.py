"""Reads the tasks in a SWE-bench file. Each is built from its upstream repository, or from its exported folder."""

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from benchmarks.exchange import layout, parsing, task_files
from benchmarks.exchange.imports import external_tasks, reimport, task_folders
from benchmarks.exchange.imports.external_tasks import NEEDS_LARGE_SANDBOX, BuiltTask, ExternalTask, UnmetNeeds
from benchmarks.tasks.grading import patch_input
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import Repository
from fullbench.util.text import one_line
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member
from mining import access, sources
from mining.git import mirrors
from mining.source_settings import SourceSettings
from sandboxes import recipes
from sandboxes.recipes.protocol import Recipe
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

_MAX_FILE_BYTES = 2**30


def _parse_test_list(value: Any) -> Any:
    """Parses a list of tests that is written as JSON inside a string, as SWE-bench's own files have it."""
    if not isinstance(value, list):
        with suppress(ValueError, TypeError):
            return json.loads(value or "[]")
    return value


class _Row(BaseModel):
    """The fields of a SWE-bench instance that an import uses. They make up the task's digest."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    instance_id: str = Field(min_length=1, max_length=200)
    repo: str
    base_commit: str
    patch: str
    test_patch: str
    problem_statement: str
    created_at: Annotated[datetime | None, BeforeValidator(lambda value: value or None)] = None
    version: str | None = None
    FAIL_TO_PASS: Annotated[list[str], BeforeValidator(_parse_test_list)] = []
    PASS_TO_PASS: Annotated[list[str], BeforeValidator(_parse_test_list)] = []
    # Only a row that Fullbench exported has these.
    fullbench_folder: str = ""
    fullbench_digest: str = ""


def read_tasks(member: Member, path: Path) -> list[ExternalTask]:
    """Returns the tasks in a SWE-bench file, which is JSON Lines or one JSON list."""
    if zipfile.is_zipfile(path):
        raise Refusal(Code.BAD_TASK, f"{path} is a zip file.", "Unzip it, and name the folder.")
    text = parsing.decode_file(files.read_bytes(str(path), _MAX_FILE_BYTES), str(path), _MAX_FILE_BYTES)
    tasks: list[ExternalTask] = []
    for position, value in _parse_values(text, path):
        row, digest = _parse_row(value, position, path)
        external_tasks.require_task_limit(len(tasks) + 1, str(path))
        tasks.append(_read_task(member, row, digest, position, path.parent))
    if not tasks:
        raise Refusal(Code.NO_TASKS, f"{path} holds no task.")
    return external_tasks.without_duplicates(tasks, str(path))


def _parse_values(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Yields a (position, value) pair for each row of a SWE-bench file.

    The position is a text for error messages, such as "tasks.jsonl, line 3".
    """
    if text.lstrip().startswith("["):
        for number, value in enumerate(_parse_json(text, path, first_line=1), 1):
            yield f"{path}, item {number}", value
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            # In files that were joined together, any line may start with a byte-order mark, which the codec drops.
            yield f"{path}, line {number}", _parse_json(line.encode().decode("utf-8-sig"), path, first_line=number)


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise Refusal(Code.BAD_JSON, f"{path}, line {line}, is not JSON: {error.msg}.") from None
    except RecursionError:
        raise Refusal(Code.BAD_JSON, f"{path}, line {first_line}, is not JSON: it is too deep.") from None


def _parse_row(value: Any, position: str, path: Path) -> tuple[_Row, str]:
    """Validates one row of a SWE-bench file, and returns the row and its digest. Refuses a row that is not valid."""
    if isinstance(value, dict) and {"name", "tasks"} <= value.keys():
        advice = f"Name one of its entries: NAME@VERSION --registry {path}"
        raise Refusal(Code.BAD_TASK, f"{path} is a registry.", advice)
    try:
        row = _Row.model_validate(value)
        return row, f"sha256:{digest_of(row.model_dump(mode='json'))}"
    except ValidationError as error:
        raise Refusal(Code.BAD_TASK, f"{position}: {parsing.first_problem(error)}") from None
    except ValueError:
        raise Refusal(Code.BAD_TASK, f"{position}: it is not Unicode text.") from None


def _read_task(member: Member, row: _Row, digest: str, position: str, file_folder: Path) -> ExternalTask:
    """Returns the task that one row of a SWE-bench file describes.

    If the row names a folder that Fullbench exported, and the folder exists, the task is read from there. Otherwise it
    will be built from its upstream repository.
    """
    name = one_line(row.instance_id)
    folder = (file_folder / row.fullbench_folder.replace("\0", "")).resolve()
    if not folder.is_relative_to(file_folder.resolve()):
        raise Refusal(Code.UNSAFE_PATH, f"{position}: the path {row.fullbench_folder[:200]} leaves the file's folder.")
    if not (row.fullbench_folder and folder.is_dir()):
        build = partial(_build_from_upstream, member, row)
        return ExternalTask(name, digest, build, declared_fail_to_pass=row.FAIL_TO_PASS)
    task = task_folders.read_task(task_files.list_on_disk(folder), name)
    if row.fullbench_digest == layout.row_digest(dict(row)):
        return task
    advice = "Or take `fullbench_folder` out of the line, to have it built from its repository."
    refusal = reimport.changed_since_export(position, "it differs from its folder", advice)
    return replace(task, digest=digest, refusal=refusal)


def _build_from_upstream(member: Member, row: _Row, trees: TreeStore) -> BuiltTask:
    """Builds a SWE-bench task by fetching its base commit from upstream and applying its test patch and its fix.

    The result has no blueprint: during validation, the recipe works out how to test the task.
    """
    sha = row.base_commit.strip().lower()
    if not re.fullmatch("[0-9a-f]{40}", sha):
        raise UnmetNeeds("It needs a whole commit id as its base_commit.")
    mirror = _fetch_commit(member, row.repo, sha)
    trees.borrow(mirror.objects)
    base = mirror.text("rev-parse", f"{sha}^{{tree}}")
    recipe = _detect_recipe(trees, base)
    try:
        with_tests = patch_input.apply_patch(trees, base, row.test_patch.encode())
        solved = patch_input.apply_patch(trees, with_tests, row.patch.encode())
    except PatchDoesNotApply as error:
        raise UnmetNeeds(f"It needs patches that apply to {sha[:10]}: {one_line(str(error))[:200]}") from error
    date = row.created_at or datetime.fromtimestamp(int(mirror.text("log", "-1", "--format=%ct", sha)), UTC)
    return BuiltTask(
        statement=external_tasks.clean_statement(row.problem_statement),
        base=base,
        solved=solved,
        test_files=external_tasks.test_files_among(trees.changes(base, with_tests), recipe),
        recipe=recipe.name,
        date=date.replace(tzinfo=date.tzinfo or UTC),
        version=row.version or "",
    )


def _fetch_commit(member: Member, repository: str, sha: str) -> Repository:
    try:
        url = sources.resolve_private_repository(member, repository)
        remote_access = access.for_private_repository(member.workspace, url, SourceSettings())
        return mirrors.mirror_with_commit(url, sha, None, remote_access)
    except Refusal as refusal:
        raise UnmetNeeds(f"It needs its repository. {refusal.message}") from refusal


def _detect_recipe(trees: TreeStore, tree: str) -> Recipe:
    with trees.files(tree) as tree_files:
        try:
            recipe = recipes.detect_recipe(list(tree_files))
        except Refusal as refusal:
            raise UnmetNeeds("It needs a recipe for its language.") from refusal
    if recipe.is_large:
        raise UnmetNeeds(NEEDS_LARGE_SANDBOX)
    return recipe
