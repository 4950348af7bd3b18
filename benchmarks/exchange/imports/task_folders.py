"""Finds and reads tasks in the folder format of Harbor and BenchFlow, in which each task has a task.toml."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.exchange import layout, parsing, task_files
from benchmarks.exchange.imports import external_tasks, reimport
from benchmarks.exchange.imports.external_tasks import BuiltTask, ExternalTask
from benchmarks.exchange.imports.harbor import builder, needs
from benchmarks.exchange.task_files import Files, ListedFile
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import one_line
from sandboxes.workbench.git_trees import TreeStore

# A manifest marks a task too, so that an exported task that has lost its task.toml is refused and not skipped.
_TASK_MARKER = re.compile(rf"(?P<prefix>(?:tasks/)?[^/]+/|)(?:task\.toml|{layout.MANIFEST})")


def read_tasks(listing: Iterable[ListedFile], name: str) -> list[ExternalTask]:
    """Reads the Harbor or BenchFlow tasks in a folder, given a listing of its files. Refuses if there are none.

    The folder may itself be a task, or hold task folders directly or in a `tasks` subfolder.
    """
    files = [listed for listed in listing if not listed.path.startswith(".git/")]
    prefixes = {marker["prefix"] for listed in files if (marker := _TASK_MARKER.fullmatch(listed.path))}
    if not prefixes:
        message = f"{name} holds no task: there is no task.toml in it or in its folders."
        raise Refusal(Code.NO_TASKS, message, "Check the path.")
    if "" in prefixes:
        prefixes = {""}
    external_tasks.require_task_limit(len(prefixes), name)
    groups = _group_by_prefix(files, sorted(prefixes))
    tasks = [read_task(group, Path(name, prefix).name) for prefix, group in groups.items()]
    return external_tasks.without_duplicates(tasks, name)


def _group_by_prefix(files: list[ListedFile], prefixes: list[str]) -> dict[str, list[ListedFile]]:
    """Groups files by the folder in `prefixes` that holds them, and makes each path relative to that folder.

    If several of the folders hold a file, the outermost folder gets it.
    """
    groups: dict[str, list[ListedFile]] = {prefix: [] for prefix in prefixes}
    for listed in files:
        parents = ["", *(listed.path[: slash.end()] for slash in re.finditer("/", listed.path))]
        for parent in parents:
            if parent in groups:
                groups[parent].append(listed._replace(path=listed.path.removeprefix(parent)))
                break
    return groups


def read_task(listing: Iterable[ListedFile], name: str) -> ExternalTask:
    """Reads and checks the folder of one Harbor or BenchFlow task, and returns an ExternalTask that can build it.

    A folder that Fullbench exported will be rebuilt from its manifest, and any other with Docker. The files are not
    kept in memory, but read again when the task is built. Refuses a folder that is unsafe or has no valid task.toml.
    """
    safe_listing = task_files.require_safe(listing, name)
    name = one_line(name)[:200]
    files_with_links = task_files.read_files(safe_listing)
    digest = task_files.digest(files_with_links)
    files = task_files.replace_links(files_with_links)
    if "task.toml" not in files:
        raise Refusal(Code.BAD_TASK, f"{name} has no task.toml.")
    settings = parsing.parse_toml(files["task.toml"].content, f"{name}/task.toml")
    instruction = ""
    if "instruction.md" in files:
        instruction = parsing.decode_file(files["instruction.md"].content, f"{name}/instruction.md")

    def read_again() -> Files:
        return task_files.replace_links(task_files.read_files(safe_listing))

    if manifest := reimport.read_manifest(files, name):
        return ExternalTask(
            name,
            digest,
            lambda trees: reimport.build_task(trees, read_again(), manifest, instruction, name),
            refusal=reimport.find_changes(files, manifest, settings, name),
        )

    def build(trees: TreeStore) -> BuiltTask:
        # A task with several steps has no single instruction, and is turned down for its steps instead.
        statement = "" if settings.get("steps") else external_tasks.clean_statement(instruction)
        return builder.build_task(trees, read_again(), settings, statement)

    return ExternalTask(
        name,
        digest,
        build,
        explain_failure=partial(needs.explain_failure, needs.scripts_as_run(files)),
        predicted_needs=needs.predict_needs(files, settings),
        needs_docker=True,
    )
