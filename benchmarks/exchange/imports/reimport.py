"""Imports a task folder that Fullbench exported. Its manifest gives the very same task, unless the folder changed."""

from typing import Any

from pydantic import ValidationError

from benchmarks.exchange import layout, parsing, task_files
from benchmarks.exchange.imports import external_tasks
from benchmarks.exchange.imports.external_tasks import NEEDS_LARGE_SANDBOX, BuiltTask, UnmetNeeds
from benchmarks.exchange.layout import Manifest
from benchmarks.exchange.task_files import Files
from benchmarks.runs.setups import prompts
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import one_line
from sandboxes import recipes
from sandboxes.recipes.project_files import dict_at
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

_MAX_MANIFEST_BYTES = 64 * 2**20
# Keys of task.toml that every export has, with values that may differ from one export of a task to the next.
_REQUIRED_SETTINGS = (
    ("task", "name"),
    ("metadata", "fullbench_digest"),
    ("agent", "timeout_sec"),
    ("verifier", "timeout_sec"),
)


def read_manifest(files: Files, name: str) -> Manifest | None:
    """Returns a task's manifest, or None if Fullbench did not export it. Refuses an export that cannot be read."""
    if layout.MANIFEST not in files:
        return None
    for path in (layout.BASE_TREE, layout.HIDDEN_PATCH, layout.REFERENCE_PATCH):
        if path not in files:
            raise changed_since_export(name, f"{path} is missing")
    label = f"{name}/{layout.MANIFEST}"
    text = parsing.decode_file(files[layout.MANIFEST].content, label, _MAX_MANIFEST_BYTES)
    try:
        manifest = Manifest.model_validate_json(text)
    except ValidationError as error:
        message = f"{label} cannot be read: {parsing.first_problem(error)}"
        raise Refusal(Code.BAD_TASK, message, "A later Fullbench may have written it.") from None
    # An unsafe or damaged archive is refused now, before any task is built.
    task_files.unpack(files[layout.BASE_TREE].content, f"{name}/{layout.BASE_TREE}")
    return manifest


def find_changes(files: Files, manifest: Manifest, settings: dict[str, Any], name: str) -> Refusal | None:
    """Returns a refusal saying how a task's folder has changed since Fullbench exported it, or None if it has not."""
    if manifest.digest != layout.sealed_digest(files):
        change = f"its files lack the digest in {layout.MANIFEST}"
        return changed_since_export(name, change, "Or has git changed its line endings?")
    # task.toml names the benchmark, so it is no part of that digest, which is the same under any name.
    harness = manifest.blueprint.harness
    expected = {
        ("metadata", "recipe"): harness.recipe,
        ("verifier", "user"): "root",
        ("verifier", "network_mode"): "no-network",
        ("environment", "memory_mb"): harness.limits.memory_mb,
        ("environment", "workdir"): "/work",
    }
    wrong = [f"{table}.{key}" for (table, key), value in expected.items() if dict_at(settings, table).get(key) != value]
    wrong += [f"{table}.{key}" for table, key in _REQUIRED_SETTINGS if key not in dict_at(settings, table)]
    return changed_since_export(name, f"task.toml lacks the `{wrong[0]}` that was exported") if wrong else None


def changed_since_export(name: str, change: str, more_advice: str = "") -> Refusal:
    """Returns a refusal which says that the task `name` has changed since it was exported. `change` says how."""
    message = f"{name} has changed since it was exported: {change}."
    return Refusal(Code.WRONG_DIGEST, message, f"Export it again. {more_advice}".strip())


def build_task(trees: TreeStore, files: Files, manifest: Manifest, instruction: str, name: str) -> BuiltTask:
    """Rebuilds a task that Fullbench exported, with its statement, git trees and blueprint, from its folder's files.

    Raises UnmetNeeds if its patches do not apply, its instruction is empty or too long, or it needs the large sandbox.
    """
    # The exported instruction is the statement with our prompt's opening before it, and any advice after it.
    if advice := manifest.blueprint.harness.advice:
        instruction = instruction.removesuffix(f"\n{advice}\n")
    statement = external_tasks.clean_statement(instruction.removeprefix(prompts.PROMPT.partition("{statement}")[0]))
    base = external_tasks.write_tree(trees, task_files.unpack(files[layout.BASE_TREE].content, name))
    try:
        hidden = trees.changes(base, trees.with_patch(base, files[layout.HIDDEN_PATCH].content))
        reference = trees.changes(base, trees.with_patch(base, files[layout.REFERENCE_PATCH].content))
    except PatchDoesNotApply as error:
        raise UnmetNeeds(f"It needs patches that apply: {one_line(str(error))[:200]}") from error

    blueprint = manifest.blueprint.model_copy(update={"base_tree": base})
    # The manifest's own lists are kept if they agree with the patches, since their order is part of the digest.
    if set(hidden) != set(blueprint.hidden) or set(reference) != set(blueprint.reference):
        blueprint = blueprint.model_copy(update={"hidden": tuple(hidden), "reference": tuple(reference)})
    recipe = recipes.RECIPES.get(blueprint.harness.recipe)
    if recipe and recipe.is_large:
        raise UnmetNeeds(NEEDS_LARGE_SANDBOX)
    return BuiltTask(
        statement=statement,
        base=base,
        solved=trees.with_changes(base, [*reference, *hidden]),
        test_files=external_tasks.test_files_among(hidden, recipe) if recipe else [],
        blueprint=blueprint,
        recipe=recipe.name if recipe else "",
        date=manifest.date,
    )
