"""Finding the tasks in a folder or a SWE-bench file. All of them are checked before any is made."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from benchmarks.exchange import task_files
from benchmarks.exchange.exports import task_writer
from benchmarks.exchange.imports import harbor
from benchmarks.exchange.imports.external_tasks import BuiltTask, ExternalTask, UnmetNeeds, tree_of
from benchmarks.exchange.task_files import Files, Listed
from benchmarks.runs.setups import prompts
from benchmarks.tasks.grading import grader
from benchmarks.tasks.specs.spec_actions import MAX_SPEC_CHARACTERS
from fullbench.cli import files as named_files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import DELETED
from fullbench.util.text import one_line, sanitize
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member
from mining import access, sources
from mining.git import mirrors
from mining.source_settings import SourceSettings
from sandboxes import recipes
from sandboxes.recipes.project_files import dict_at
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

MOST_TASKS = 5000
MOST_LINES_BYTES = 2**30
_MOST_MANIFEST_BYTES = 64 * 2**20


def in_folder(listed: Iterable[Listed], name: str) -> list[ExternalTask]:
    """The folder itself if it is a task, and otherwise those in it, or in its `tasks`."""
    every = [each for each in listed if not each.path.startswith(".git/")]
    # An export's task that has lost its task.toml is refused by name, and not passed over.
    marks = (re.fullmatch(rf"((?:tasks/)?[^/]+/|)(task\.toml|{task_writer.MANIFEST})", each.path) for each in every)
    places = list({mark[1] for mark in marks if mark})
    places = [""] if "" in places else sorted(places)
    if not places:
        raise Refusal(
            Code.NO_TASKS, f"{name} holds no task: there is no task.toml in it or in its folders.", "Check the path."
        )
    require_few(len(places), name)
    parts: dict[str, list[Listed]] = {place: [] for place in places}
    for each in every:
        starts = ("", *(each.path[: slash.end()] for slash in re.finditer("/", each.path)))
        if (place := next(filter(parts.__contains__, starts), None)) is not None:
            parts[place].append(each._replace(path=each.path.removeprefix(place)))
    return distinct([one_folder(own, Path(name, place).name) for place, own in parts.items()], name)


def one_folder(listed: Iterable[Listed], name: str) -> ExternalTask:
    every, name = task_files.checked(listed, name), one_line(name)[:200]

    def read() -> Files:
        return task_files.without_links(task_files.read(every))

    digest, files = task_files.digest(raw := task_files.read(every)), task_files.without_links(raw)
    if "task.toml" not in files:
        raise Refusal(Code.BAD_TASK, f"{name} has no task.toml.")
    settings = task_files.toml(files["task.toml"].content, f"{name}/task.toml")
    instruction = (
        task_files.text(files["instruction.md"].content, f"{name}/instruction.md") if "instruction.md" in files else ""
    )
    if manifest := _manifest(files, name):
        # For its refusals.
        task_files.unpacked(files[task_writer.TREE].content, f"{name}/{task_writer.TREE}")
        return ExternalTask(
            name,
            digest,
            lambda trees: _ours(trees, read(), manifest, _statement(_unframed(instruction)), name),
            refusal=_why_edited(files, manifest, settings, name),
        )
    return ExternalTask(
        name,
        digest,
        lambda trees: harbor.make(trees, read(), settings, "" if settings.get("steps") else _statement(instruction)),
        partial(harbor.explain, harbor.scripts_as_run(files)),
        predicted_needs=harbor.foresee(files, settings),
        needs_docker=True,
    )


def _manifest(files: Files, name: str) -> task_writer.Manifest | None:
    """If Fullbench wrote the task."""
    if task_writer.MANIFEST not in files:
        return None
    if missing := [path for path in (task_writer.TREE, task_writer.HIDDEN, task_writer.FIX) if path not in files]:
        raise _edited(name, f"{missing[0]} is missing")
    try:
        manifest = task_writer.Manifest.model_validate_json(
            task_files.text(files[task_writer.MANIFEST].content, f"{name}/{task_writer.MANIFEST}", _MOST_MANIFEST_BYTES)
        )
    except ValidationError as error:
        raise Refusal(
            Code.BAD_TASK,
            f"{name}/{task_writer.MANIFEST} cannot be read: {first_problem(error)}",
            "A later Fullbench may have written it.",
        ) from None
    return manifest


def _why_edited(files: Files, manifest: task_writer.Manifest, settings: dict[str, Any], name: str) -> Refusal | None:
    if manifest.digest != task_writer.sealed_digest(files):
        return _edited(
            name, f"its files lack the digest in {task_writer.MANIFEST}", "Or has git changed its line endings?"
        )
    # task.toml names the benchmark, so it is no part of that digest, which is the same under any name.
    harness = manifest.blueprint.harness
    expected = {
        ("metadata", "recipe"): harness.recipe,
        ("verifier", "user"): "root",
        ("verifier", "network_mode"): "no-network",
        ("environment", "memory_mb"): harness.limits.memory_mb,
        ("environment", "workdir"): "/work",
    }
    wrong = [(part, key) for (part, key), value in expected.items() if dict_at(settings, part).get(key) != value]
    required = (
        ("task", "name"),
        ("metadata", "fullbench_digest"),
        ("agent", "timeout_sec"),
        ("verifier", "timeout_sec"),
    )
    wrong += [(part, key) for part, key in required if key not in dict_at(settings, part)]
    return _edited(name, f"task.toml lacks the `{'.'.join(wrong[0])}` that was exported") if wrong else None


def _edited(name: str, what: str, cure: str = "") -> Refusal:
    return Refusal(
        Code.WRONG_DIGEST, f"{name} has changed since it was exported: {what}.", f"Export it again. {cure}".strip()
    )


def _ours(trees: TreeStore, files: Files, manifest: task_writer.Manifest, statement: str, name: str) -> BuiltTask:
    base, blueprint = tree_of(trees, task_files.unpacked(files[task_writer.TREE].content, name)), manifest.blueprint
    try:
        hidden, reference = (
            trees.changes(base, trees.with_patch(base, files[path].content))
            for path in (task_writer.HIDDEN, task_writer.FIX)
        )
    except PatchDoesNotApply as error:
        raise UnmetNeeds(f"It needs patches that apply: {one_line(str(error))[:200]}") from error
    if (set(hidden), set(reference)) != (set(blueprint.hidden), set(blueprint.reference)):
        blueprint = blueprint.model_copy(update={"hidden": tuple(hidden), "reference": tuple(reference)})
    recipe = recipes.RECIPES.get(blueprint.harness.recipe)
    if recipe and recipe.is_large:
        raise UnmetNeeds("It needs the large sandbox, which imports do not get.")
    tests = [each.path for each in hidden if recipe and recipe.classify(each.path) == "test" and each.mode != DELETED]
    solved = trees.with_changes(base, [*reference, *hidden])
    return BuiltTask(
        statement,
        base,
        solved,
        tests,
        blueprint.model_copy(update={"base_tree": base}),
        recipe.name if recipe else "",
        manifest.date,
    )


def _unframed(instruction: str) -> str:
    return instruction.removeprefix(prompts.PROMPT.partition("{statement}")[0])


def _statement(text: str) -> str:
    if not (statement := sanitize(text).strip()) or len(statement) > MAX_SPEC_CHARACTERS:
        raise UnmetNeeds(f"It needs an instruction, of up to {MAX_SPEC_CHARACTERS:,} characters.")
    return statement


def _decoded(given: Any) -> Any:
    with suppress(ValueError, TypeError):
        return json.loads(given or "[]") if not isinstance(given, list) else given
    return given


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    instance_id: str = Field(min_length=1, max_length=200)
    repo: str
    base_commit: str
    patch: str
    test_patch: str
    problem_statement: str
    created_at: Annotated[datetime | None, BeforeValidator(lambda given: given or None)] = None
    version: str | None = None
    FAIL_TO_PASS: Annotated[list[str], BeforeValidator(_decoded)] = []
    PASS_TO_PASS: Annotated[list[str], BeforeValidator(_decoded)] = []
    fullbench_folder: str = ""
    fullbench_digest: str = ""


def in_lines(member: Member, path: Path) -> list[ExternalTask]:
    """JSON Lines, or one JSON list."""
    if zipfile.is_zipfile(path):
        raise Refusal(Code.BAD_TASK, f"{path} is a zip file.", "Unzip it, and name the folder.")
    found: list[ExternalTask] = []
    for where, given in _objects(
        task_files.text(named_files.read_bytes(str(path), MOST_LINES_BYTES), str(path), MOST_LINES_BYTES), path
    ):
        if isinstance(given, dict) and {"name", "tasks"} <= given.keys():
            raise Refusal(
                Code.BAD_TASK, f"{path} is a registry.", f"Name one of its entries: NAME@VERSION --registry {path}"
            )
        try:
            row = _Row.model_validate(given)
            digest, name = f"sha256:{digest_of(row.model_dump(mode='json'))}", one_line(row.instance_id)
        except ValueError as error:
            problem = first_problem(error) if isinstance(error, ValidationError) else "it is not Unicode text."
            raise Refusal(Code.BAD_TASK, f"{where}: {problem}") from None
        require_few(len(found) + 1, str(path))
        beside = (path.parent / row.fullbench_folder.replace("\0", "")).resolve()
        if not beside.is_relative_to(path.parent.resolve()):
            raise Refusal(Code.UNSAFE_PATH, f"{where}: the path {row.fullbench_folder[:200]} leaves the file's folder.")
        if row.fullbench_folder and beside.is_dir():
            found.append(one_folder(task_files.on_disk(beside), name))
            if row.fullbench_digest != task_writer.line_digest(dict(row)):
                cure = "Or take `fullbench_folder` out of the line, to have it built from its repository."
                found[-1] = replace(
                    found[-1], digest=digest, refusal=_edited(where, "it differs from its folder", cure)
                )
        else:
            found.append(
                ExternalTask(name, digest, partial(_from_upstream, member, row), declared_fail_to_pass=row.FAIL_TO_PASS)
            )
    if not found:
        raise Refusal(Code.NO_TASKS, f"{path} holds no task.")
    return distinct(found, str(path))


def _objects(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    is_list = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_list else text.split("\n"), 1):
        try:
            if is_list:
                yield from ((f"{path}, item {at}", each) for at, each in enumerate(json.loads(line), 1))
            elif line.strip():
                yield f"{path}, line {number}", json.loads(line.lstrip("\ufeff"))
        except (json.JSONDecodeError, RecursionError) as error:
            at = getattr(error, "lineno", 1) if is_list else number
            raise Refusal(
                Code.BAD_JSON, f"{path}, line {at}, is not JSON: {getattr(error, 'msg', 'it is too deep')}."
            ) from None


def _from_upstream(member: Member, row: _Row, trees: TreeStore) -> BuiltTask:
    if not re.fullmatch("[0-9a-f]{40}", sha := row.base_commit.strip().lower()):
        raise UnmetNeeds("It needs a whole commit id as its base_commit.")
    try:
        url = sources.resolve_private_repository(member, row.repo)
        mirror = mirrors.mirror_with_commit(
            url, sha, None, access.for_private_repository(member.workspace, url, SourceSettings())
        )
    except Refusal as refusal:
        raise UnmetNeeds(f"It needs its repository. {refusal.message}") from refusal
    trees.borrow(mirror.objects)
    base = mirror.text("rev-parse", f"{sha}^{{tree}}")
    with trees.files(base) as files:
        try:
            recipe = recipes.detect_recipe(list(files))
        except Refusal as refusal:
            raise UnmetNeeds("It needs a recipe for its language. Imports have Python's and Node's.") from refusal
    if recipe.is_large:
        raise UnmetNeeds("It needs the large sandbox, which imports do not get.")
    try:
        tested = grader.apply_patch(trees, base, row.test_patch.encode())
        solved = grader.apply_patch(trees, tested, row.patch.encode())
    except PatchDoesNotApply as error:
        raise UnmetNeeds(f"It needs patches that apply to {sha[:10]}: {one_line(str(error))[:200]}") from error
    tests = [
        each.path
        for each in trees.changes(base, tested)
        if each.mode != DELETED and recipe.classify(each.path) == "test"
    ]
    date = row.created_at or datetime.fromtimestamp(int(mirror.text("log", "-1", "--format=%ct", sha)), UTC)
    return BuiltTask(
        _statement(row.problem_statement),
        base,
        solved,
        tests,
        None,
        recipe.name,
        date.replace(tzinfo=date.tzinfo or UTC),
        row.version or "",
    )


def first_problem(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, first['loc']))[:100] or 'it'}: {first['msg']}."


def require_few(tasks: int, name: str) -> None:
    if tasks > MOST_TASKS:
        raise Refusal(Code.TOO_MANY_TASKS, f"{name} has over {MOST_TASKS:,} tasks.", "Import it in parts.")


def distinct(tasks: list[ExternalTask], name: str) -> list[ExternalTask]:
    seen: dict[str, ExternalTask] = {}
    for task in tasks:
        if seen.setdefault(task.name.lower(), task).digest != task.digest:
            raise Refusal(Code.BAD_TASK, f"{name} has two different tasks named {task.name}.")
    return list(seen.values())
