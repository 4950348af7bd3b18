"""Where tasks are: on disk, in git as OWNER/REPO/PATH@REF, or in a registry as NAME@VERSION."""

import random
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from benchmarks.evaluations import run_reference
from benchmarks.evaluations.run_reference import Reference
from benchmarks.exchange import registries, task_files
from benchmarks.exchange.imports import task_reader
from benchmarks.exchange.imports.external_tasks import ExternalTask
from benchmarks.exchange.registries import Entry
from benchmarks.exchange.task_files import Listed
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import caches
from fullbench.workspaces.models import Member
from mining import access, addresses
from mining.git import mirrors
from mining.source_settings import SourceSettings

_IN_GIT = re.compile(
    r"(?:https?://)?(?P<repository>(?:[\w-]+(?:\.[\w-]+)+(?::\d+)?/)?[^/@]+/[^/@]++)/?(?P<path>[^@]*)@(?P<ref>\w[\w./+-]*)"
)


@dataclass(frozen=True)
class Dataset:
    name: str
    tasks: list[ExternalTask]
    reference: Reference | None = None


def is_dataset_location(typed: str) -> bool:
    """As against an evaluation's name or file."""
    path = Path(typed).expanduser()
    return (
        path.suffix in (".jsonl", ".json", ".zip")
        or registries.is_url(typed)
        or ("@" in typed and not path.is_file())
        or (path.is_dir() and any(map(any, map(path.glob, ("task.toml", "*/task.toml", "tasks/*/task.toml")))))
    )


@contextmanager
def open_dataset(member: Member, typed: str, registry: str = "", any_runner: bool = False) -> Iterator[Dataset]:
    """Whatever is refused, is refused before the block starts."""
    path = Path(typed := typed.strip()).expanduser()
    typed = re.sub(r"^(https://[^@]+?)(?:/-)?/tree/([^/@]+)(/[^@]*)?$", r"\1.git\3@\2", typed)
    with ExitStack() as stack:
        if path.is_file() and path.name != "task.toml":
            yield Dataset(
                path.resolve().parent.name if path.stem == "tasks" else path.stem,
                task_reader.in_lines(member, path),
                _on_disk(path.parent),
            )
        elif path.exists():
            path = path.resolve().parent if path.is_file() else path.resolve()
            name = path.parent.name if path.name == "tasks" else path.name
            yield Dataset(name, task_reader.in_folder(task_files.on_disk(path), str(path)), _on_disk(path))
        elif found := _IN_GIT.fullmatch(typed):
            # A group's repository ends at .git, or at GitLab's own mark.
            deep = re.fullmatch(r"(?s)(?:https?://)?(.+?)(?:\.git(?:/|$)|/-/)(.*)", typed.rpartition("@")[0])
            repository, folder = deep.groups() if deep else (found["repository"], found["path"])
            listed, reference = _fetched(
                stack, member, addresses.canonical_private_url(repository), found["ref"], folder
            )
            name = next(part for part in reversed(f"{repository}/{folder}".split("/")) if part not in ("", "tasks"))
            yield Dataset(name, task_reader.in_folder(listed, name), reference)
        elif re.fullmatch(r"[^/@]+@[^/@]+", typed):
            entry = registries.find_entry(registry := registry or "registry.json", typed)
            yield fetch_registry_entry(stack, member, entry, registry, any_runner)
        else:
            raise Refusal(
                Code.NOT_FOUND,
                f"There is no {typed[:200]}.",
                "Give a folder, a SWE-bench file, OWNER/REPO/PATH@REF or NAME@VERSION.",
            )


def task_digests(member: Member, typed: str, registry: str) -> dict[str, str]:
    """By each task's name. A registry's are read from it, with nothing fetched."""
    if re.fullmatch(r"[^/@]+@[^/@]+", typed) and not Path(typed).exists():
        pinned = registries.find_entry(registry or "registry.json", typed).tasks
        if all(task.digest for task in pinned):
            return {task.name: task.digest or "" for task in pinned}
    with open_dataset(member, typed, registry, any_runner=True) as dataset:
        return {task.name: task.digest for task in dataset.tasks}


def fetch_registry_entry(
    stack: ExitStack, member: Member, entry: Entry, registry: str, any_runner: bool, sample: int | None = None
) -> Dataset:
    """Its tasks can be read until the stack is closed. An entry always gives the same sample."""
    tasks, reference = [], None
    if not any_runner:
        registries.require_runner(entry)
    task_reader.require_few(len(entry.tasks), str(entry))
    chosen = (
        random.Random(str(entry)).sample(entry.tasks, sample) if sample and sample < len(entry.tasks) else entry.tasks
    )
    fetched: dict[tuple[str, str, str], list[Listed]] = {}
    for task in chosen:
        if not re.fullmatch(r"\w[\w./+-]*", ref := task.git_commit_id or "HEAD"):
            raise Refusal(Code.BAD_REF, f"The task {task.name[:80]} of {entry} has no commit that can be fetched.")
        # Only a registry on this machine may name a repository on it.
        url = (
            task.git_url
            if task.git_url.startswith("/") and not registries.is_url(registry)
            else addresses.canonical_private_url(task.git_url)
        )
        place = PurePosixPath(_inside(task.path))
        is_alone = chosen is not entry.tasks or not place.name
        folder, start = (place.parts, "") if is_alone else (place.parent.parts, f"{place.name}/")
        if (key := (url, ref, "/".join(folder))) not in fetched:
            fetched[key], its_own = _fetched(stack, member, *key)
            reference = reference or its_own
        own = [
            each._replace(path=each.path.removeprefix(start)) for each in fetched[key] if each.path.startswith(start)
        ]
        tasks.append(task_reader.one_folder(own, task.name))
        if task.digest and task.digest.strip().lower() != tasks[-1].digest:
            message = (
                f"The task {tasks[-1].name} has the digest {tasks[-1].digest}, and {entry} pins {task.digest[:80]}."
            )
            raise Refusal(Code.WRONG_DIGEST, message, "Nothing was imported. Tell whoever keeps the registry.")
    if not tasks:
        raise Refusal(Code.NO_TASKS, f"{entry} has no tasks.")
    return Dataset(f"{entry.name}-{entry.version}", task_reader.distinct(tasks, str(entry)), reference)


def _fetched(
    stack: ExitStack, member: Member, url: str, ref: str, folder: str
) -> tuple[list[Listed], Reference | None]:
    """One task's reference is beside its folder."""
    way_in, place = (
        access.for_private_repository(member.workspace, url, SourceSettings()),
        stack.enter_context(caches.scratch()),
    )
    beside = str(PurePosixPath(_inside(folder)).parent / run_reference.FILE_NAME)
    store, tree = mirrors.fetch_folder(url, ref, _inside(folder), place, way_in, beside)
    listed = list(task_files.in_git(store, tree))
    outside = task_files.in_git(store, mirrors.HEAD, beside) if any(each.path == "task.toml" for each in listed) else ()
    return listed, _among([*listed, *(each._replace(path=run_reference.FILE_NAME) for each in outside)])


def _inside(path: str) -> str:
    if path.startswith("/") or ".." in PurePosixPath(path).parts or not path.isprintable():
        raise Refusal(Code.UNSAFE_PATH, f"The path {path[:200]!r} leaves its repository.")
    return "/".join(PurePosixPath(path).parts)


def _on_disk(folder: Path) -> Reference | None:
    beside = [folder.parent] if (folder / "task.toml").exists() else [folder / "tasks"]
    for path in (each / run_reference.FILE_NAME for each in (folder, *beside)):
        if path.is_file() and not path.is_symlink():
            return run_reference.parse_reference(
                task_files.toml(files.read_bytes(str(path), task_files.MOST_SETTINGS_BYTES), str(path))
            )
    return None


def _among(listed: list[Listed]) -> Reference | None:
    for each in task_files.within_limits(
        (each for each in listed if each.path in (run_reference.FILE_NAME, f"tasks/{run_reference.FILE_NAME}")), "."
    ):
        return run_reference.parse_reference(task_files.toml(each.read(), run_reference.FILE_NAME))
    return None
