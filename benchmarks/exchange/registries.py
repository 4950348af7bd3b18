"""Reads and extends registry.json, BenchFlow's list of dataset versions that pins each task's commit and digest."""

import json
from importlib import metadata
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from benchmarks.exchange import parsing, task_files
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import git, http, processes, storage
from fullbench.util.text import format_list
from mining import repository_urls

_MAX_REGISTRY_BYTES = 32 * 2**20


class _OpenModel(BaseModel):
    """A pydantic model that keeps unknown fields, so that what other programs have added to a registry is not lost."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class PinnedTask(_OpenModel):
    """A task in a registry: the folder in a git repository that holds it, and the digest that it must have."""

    name: str
    git_url: str
    git_commit_id: str | None = None
    path: str
    digest: str | None = None


class Entry(_OpenModel):
    """A version of a dataset in a registry, which is named as NAME@VERSION."""

    name: str
    version: str
    # The range of BenchFlow's versions that the entry is for, and the range of Fullbench's.
    bench_version: str | None = None
    fullbench_version: str | None = None
    tasks: list[PinnedTask] = Field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def load_entries(location: str) -> list[Entry]:
    """Returns the entries of the registry at a path or a URL."""
    content = _download(location) if is_url(location) else files.read_bytes(location, _MAX_REGISTRY_BYTES)
    try:
        # A version such as 1.10 is kept as it is written.
        parsed = json.loads(parsing.decode_file(content, location, _MAX_REGISTRY_BYTES), parse_float=str)
        return TypeAdapter(list[Entry]).validate_python([parsed] if isinstance(parsed, dict) else parsed)
    except ValidationError as error:
        raise Refusal(Code.BAD_REGISTRY, f"{location} is not a registry: {parsing.first_problem(error)}") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.BAD_JSON, f"{location} is not JSON: {error}.") from None


def _download(url: str) -> bytes:
    """Downloads a registry.json from a URL, and returns its bytes.

    Past 32 MiB it stops and returns what it has so far, which the caller then refuses as too large.
    """
    content = bytearray()
    for chunk in http.download(url):
        content += chunk
        if len(content) > _MAX_REGISTRY_BYTES:
            break
    return bytes(content)


def find_entry(location: str, name: str) -> Entry:
    """Returns the registry's entry for NAME@VERSION, or for NAME alone its last entry of that name."""
    entries = load_entries(location)
    for entry in reversed(entries):
        if name.strip().lower() in (str(entry).lower(), entry.name.lower()):
            return entry
    available = format_list(list(map(str, entries)), 20) or "nothing"
    raise Refusal(Code.NOT_FOUND, f"{location} has no {name[:80]}.", f"It has: {available}.")


def require_compatible(entry: Entry) -> None:
    """Refuses an entry that is meant for other versions of Fullbench."""
    installed = metadata.version("fullbench")
    required = entry.fullbench_version or ""
    try:
        is_compatible = SpecifierSet(required).contains(installed, prereleases=True)
    except InvalidSpecifier:
        is_compatible = False
    if not is_compatible:
        message = f"{entry} is for Fullbench {required[:60]}, and this is {installed}."
        raise Refusal(Code.RUNNER_OUT_OF_RANGE, message, "Its results may differ. --any-runner goes on all the same.")


def entry_for_export(name: str, version: str, out: Path, digests: dict[str, str]) -> Entry | None:
    """Returns a registry entry for the tasks that were exported to the folder `out`.

    `digests` maps each task's name to its digest. Returns None unless `out` is in a git checkout that has an `origin`
    remote, and whose HEAD commit holds the tasks with those digests.
    """
    try:
        commit = _git_in(out, "rev-parse", "HEAD")
        prefix = _git_in(out, "rev-parse", "--show-prefix")
        origin = _git_in(out, "config", "remote.origin.url")
        url = origin if origin.startswith("/") else repository_urls.canonical_remote_url(origin)
        repository = git.Repository(Path(_git_in(out, "rev-parse", "--absolute-git-dir")))
        for task, digest in digests.items():
            committed = task_files.read_files(task_files.list_in_git(repository, f"{commit}:{prefix}tasks/{task}"))
            if task_files.digest(committed) != digest:
                return None
    except (processes.ProcessFailed, Refusal):
        return None
    installed = Version(metadata.version("fullbench"))
    tasks = [
        PinnedTask(name=task, git_url=url, git_commit_id=commit, path=f"{prefix}tasks/{task}", digest=digest)
        for task, digest in digests.items()
    ]
    return Entry(
        name=name, version=version, fullbench_version=f">={installed.public},<{installed.major + 1}", tasks=tasks
    )


def _git_in(checkout: Path, *arguments: str) -> str:
    argv = ["git", "-c", "safe.directory=*", "-c", "core.fsmonitor=false", "-C", str(checkout), *arguments]
    return processes.run(argv, env=git.environment()).decode(errors="replace").strip()


def add_entry(path: Path, entry: Entry) -> None:
    """Appends an entry to a registry file, creating the file if need be. It does nothing if the file has the entry.

    Refuses if the file has an entry with the same name and version, but different tasks.
    """
    entries = load_entries(str(path)) if path.exists() else []
    for existing in entries:
        if str(existing) == str(entry):
            if _task_digests(existing) != _task_digests(entry):
                message = f"{path} has {entry} already, with other tasks."
                raise Refusal(Code.VERSION_TAKEN, message, "Give another with --as.")
            return
    # The file is parsed again as plain JSON, so that the other entries are written back unchanged.
    parsed = json.loads(parsing.decode_file(path.read_bytes(), str(path), _MAX_REGISTRY_BYTES)) if entries else []
    raw_entries = parsed if isinstance(parsed, list) else [parsed]
    raw_entries.append(entry.model_dump(mode="json", exclude_none=True))
    storage.write_atomically(path, json.dumps(raw_entries, indent=2).encode() + b"\n")
    path.chmod(0o644)


def _task_digests(entry: Entry) -> dict[str, str | None]:
    return {task.name: task.digest for task in entry.tasks}
