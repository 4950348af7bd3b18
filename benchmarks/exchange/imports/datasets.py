"""Finds the tasks at a location: on disk, in git as OWNER/REPO/PATH@REF, or in a registry as NAME@VERSION."""

import random
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from benchmarks.evaluations import run_reference
from benchmarks.evaluations.run_reference import Reference
from benchmarks.exchange import parsing, registries, task_files
from benchmarks.exchange.imports import external_tasks, swebench, task_folders
from benchmarks.exchange.imports.external_tasks import ExternalTask
from benchmarks.exchange.registries import Entry, PinnedTask
from benchmarks.exchange.task_files import ListedFile
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import caches
from fullbench.workspaces.models import Member
from mining import access, repository_urls
from mining.git import mirrors
from mining.source_settings import SourceSettings

_DEFAULT_REGISTRY = "registry.json"
_REGISTRY_LOCATION = re.compile(r"[^/@]+@[^/@]+")
_GIT_REF = r"\w[\w./+-]*"
_GIT_LOCATION = re.compile(
    r"(?:https?://)?"
    r"(?P<repository>(?:[\w-]+(?:\.[\w-]+)+(?::\d+)?/)?[^/@]+/[^/@]++)"
    rf"/?(?P<folder>[^@]*)@(?P<ref>{_GIT_REF})"
)
# A repository in a nested group has more than two parts, so it must end at .git, or at GitLab's /-/.
_NESTED_REPOSITORY = re.compile(r"(?s)(?:https?://)?(?P<repository>.+?)(?:\.git(?:/|$)|/-/)(?P<folder>.*)")
# The address of a folder's page on GitHub or GitLab.
_FOLDER_PAGE = re.compile(r"^(?P<repository>https://[^@]+?)(?:/-)?/tree/(?P<ref>[^/@]+)(?P<folder>/[^@]*)?$")


@dataclass(frozen=True)
class Dataset:
    """A named set of external tasks, with the reference setup that its makers recommend, if any."""

    name: str
    tasks: list[ExternalTask]
    reference: Reference | None = None


def is_dataset_location(typed: str) -> bool:
    """Says whether a command's argument names tasks to import, and not an evaluation or an evaluation's file.

    It does if it is a URL, a .json, .jsonl or .zip file, a name with `@` in it, or a folder that holds tasks.
    """
    path = Path(typed).expanduser()
    if path.suffix in (".jsonl", ".json", ".zip") or registries.is_url(typed):
        return True
    if "@" in typed and not path.is_file():
        return True
    return path.is_dir() and any(any(path.glob(glob)) for glob in ("task.toml", "*/task.toml", "tasks/*/task.toml"))


@contextmanager
def open_dataset(member: Member, location: str, registry: str = "", any_runner: bool = False) -> Iterator[Dataset]:
    """Reads and checks the tasks to import from a path, a git location or a registry, and yields them as a Dataset.

    The tasks can be built only inside the `with` block. Any refusal is raised before the block starts. `any_runner`
    accepts a registry entry that is meant for other versions of Fullbench.
    """
    path = Path(location.strip()).expanduser()
    location = _FOLDER_PAGE.sub(r"\g<repository>.git\g<folder>@\g<ref>", location.strip())
    with ExitStack() as stack:
        if path.is_file() and path.name != "task.toml":
            yield _read_swebench_file(member, path)
        elif path.exists():
            yield _read_folder(path.resolve().parent if path.is_file() else path.resolve())
        elif match := _GIT_LOCATION.fullmatch(location):
            yield _fetch_git_location(stack, member, match)
        elif _REGISTRY_LOCATION.fullmatch(location):
            registry = registry or _DEFAULT_REGISTRY
            yield fetch_registry_entry(stack, member, registries.find_entry(registry, location), registry, any_runner)
        else:
            advice = "Give a folder, a SWE-bench file, OWNER/REPO/PATH@REF or NAME@VERSION."
            raise Refusal(Code.NOT_FOUND, f"There is no {location[:200]}.", advice)


def task_digests(member: Member, location: str, registry: str) -> dict[str, str]:
    """Returns the digest of each task at a location, by its name. Nothing is fetched if a registry pins them all."""
    if _REGISTRY_LOCATION.fullmatch(location) and not Path(location).exists():
        pinned = registries.find_entry(registry or _DEFAULT_REGISTRY, location).tasks
        if all(task.digest for task in pinned):
            return {task.name: task.digest or "" for task in pinned}
    with open_dataset(member, location, registry, any_runner=True) as dataset:
        return {task.name: task.digest for task in dataset.tasks}


def _read_swebench_file(member: Member, path: Path) -> Dataset:
    name = path.resolve().parent.name if path.stem == "tasks" else path.stem
    return Dataset(name, swebench.read_tasks(member, path), _reference_on_disk(path.parent))


def _read_folder(folder: Path) -> Dataset:
    name = folder.parent.name if folder.name == "tasks" else folder.name
    tasks = task_folders.read_tasks(task_files.list_on_disk(folder), str(folder))
    return Dataset(name, tasks, _reference_on_disk(folder))


def _fetch_git_location(stack: ExitStack, member: Member, location: re.Match[str]) -> Dataset:
    parts = _NESTED_REPOSITORY.fullmatch(location[0].rpartition("@")[0]) or location
    url = repository_urls.canonical_private_url(parts["repository"])
    listing, reference = _fetch_folder(stack, member, url, location["ref"], parts["folder"])
    names = [name for name in f"{parts['repository']}/{parts['folder']}".split("/") if name not in ("", "tasks")]
    return Dataset(names[-1], task_folders.read_tasks(listing, names[-1]), reference)


def fetch_registry_entry(
    stack: ExitStack, member: Member, entry: Entry, registry: str, any_runner: bool, sample: int | None = None
) -> Dataset:
    """Fetches the tasks that a registry entry lists, checks their digests, and returns them as a Dataset.

    The tasks can be built only until `stack` is closed. If `sample` is given, only that many tasks are fetched, and the
    same entry always gives the same sample.
    """
    if not any_runner:
        registries.require_compatible(entry)
    external_tasks.require_task_limit(len(entry.tasks), str(entry))
    if not entry.tasks:
        raise Refusal(Code.NO_TASKS, f"{entry} has no tasks.")
    chosen = entry.tasks
    if sample and sample < len(entry.tasks):
        chosen = random.Random(str(entry)).sample(entry.tasks, sample)

    tasks = []
    reference = None
    fetched: dict[tuple[str, str, str], list[ListedFile]] = {}
    for pinned in chosen:
        url, ref = _pinned_source(pinned, entry, registry)
        folder, prefix = _folder_to_fetch(pinned, is_sample=len(chosen) < len(entry.tasks))
        if (url, ref, folder) not in fetched:
            fetched[url, ref, folder], folder_reference = _fetch_folder(stack, member, url, ref, folder)
            reference = reference or folder_reference
        listing = [
            listed._replace(path=listed.path.removeprefix(prefix))
            for listed in fetched[url, ref, folder]
            if listed.path.startswith(prefix)
        ]
        task = task_folders.read_task(listing, pinned.name)
        if pinned.digest and pinned.digest.strip().lower() != task.digest:
            message = f"The task {task.name} has the digest {task.digest}, and {entry} pins {pinned.digest[:80]}."
            raise Refusal(Code.WRONG_DIGEST, message, "Nothing was imported. Tell whoever keeps the registry.")
        tasks.append(task)
    return Dataset(f"{entry.name}-{entry.version}", external_tasks.without_duplicates(tasks, str(entry)), reference)


def _pinned_source(pinned: PinnedTask, entry: Entry, registry: str) -> tuple[str, str]:
    """Returns the git URL and the git ref from which to fetch a task that a registry lists."""
    ref = pinned.git_commit_id or "HEAD"
    if not re.fullmatch(_GIT_REF, ref):
        raise Refusal(Code.BAD_REF, f"The task {pinned.name[:80]} of {entry} has no commit that can be fetched.")
    # Only a registry on this machine may name a repository on it.
    if pinned.git_url.startswith("/") and not registries.is_url(registry):
        return pinned.git_url, ref
    return repository_urls.canonical_private_url(pinned.git_url), ref


def _folder_to_fetch(pinned: PinnedTask, *, is_sample: bool) -> tuple[str, str]:
    """Returns the folder to fetch for a registry's task, and the prefix of the task's files in that folder.

    Tasks are usually siblings, so one fetch of their parent serves them all. A sample fetches each task alone.
    """
    path = _safe_path(pinned.path)
    if is_sample or not path:
        return path, ""
    parent, _, name = path.rpartition("/")
    return parent, f"{name}/"


def _fetch_folder(
    stack: ExitStack, member: Member, url: str, ref: str, folder: str
) -> tuple[list[ListedFile], Reference | None]:
    """Fetches one folder of a git repository at `ref`, and returns its files and its parsed run-reference.toml or None.

    The files are in a temporary folder, and can be read only until `stack` is closed.
    """
    remote_access = access.for_private_repository(member.workspace, url, SourceSettings())
    scratch = stack.enter_context(caches.scratch())
    folder = _safe_path(folder)
    # If the folder is a single task, its reference setup is beside it.
    sibling_reference = str(PurePosixPath(folder).parent / run_reference.FILE_NAME)
    repository, tree = mirrors.fetch_folder(url, ref, folder, scratch, remote_access, sibling_reference)
    listing = list(task_files.list_in_git(repository, tree))
    reference_paths = (run_reference.FILE_NAME, f"tasks/{run_reference.FILE_NAME}")
    candidates = [listed for listed in listing if listed.path in reference_paths]
    if any(listed.path == "task.toml" for listed in listing):
        siblings = task_files.list_in_git(repository, mirrors.HEAD, sibling_reference)
        candidates += [listed._replace(path=run_reference.FILE_NAME) for listed in siblings]
    for listed in task_files.within_limits(candidates, "."):
        return listing, run_reference.parse_reference(parsing.parse_toml(listed.read(), run_reference.FILE_NAME))
    return listing, None


def _safe_path(path: str) -> str:
    """Returns a path in a repository in its normal form, and refuses one that leads out of the repository."""
    if path.startswith("/") or ".." in PurePosixPath(path).parts or not path.isprintable():
        raise Refusal(Code.UNSAFE_PATH, f"The path {path[:200]!r} leaves its repository.")
    return "/".join(PurePosixPath(path).parts)


def _reference_on_disk(folder: Path) -> Reference | None:
    """Returns the reference setup from the run-reference.toml of a folder of tasks, or None if there is no such file.

    The file is looked for in the folder itself. Next it is looked for in the parent if the folder is a single task, and
    otherwise in the `tasks` subfolder.
    """
    fallback = folder.parent if (folder / "task.toml").exists() else folder / "tasks"
    for path in (folder / run_reference.FILE_NAME, fallback / run_reference.FILE_NAME):
        if path.is_file() and not path.is_symlink():
            content = files.read_bytes(str(path), parsing.MAX_TEXT_BYTES)
            return run_reference.parse_reference(parsing.parse_toml(content, str(path)))
    return None
