"""registry.json, as BenchFlow has it: named versions of datasets, with each task's commit and digest."""

import json
from importlib import metadata
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from benchmarks.exchange import task_files
from benchmarks.exchange.imports.task_reader import first_problem
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import git, http, processes, storage
from fullbench.util.text import format_list
from mining import addresses

MOST_BYTES = 32 * 2**20


class _Open(BaseModel):
    """What others have added to a file is kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Pinned(_Open):
    name: str
    git_url: str
    git_commit_id: str | None = None
    path: str
    digest: str | None = None


class Entry(_Open):
    name: str
    version: str
    # Ranges of each runner's versions.
    bench_version: str | None = None
    fullbench_version: str | None = None
    tasks: list[Pinned] = Field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


def is_url(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def load_entries(place: str) -> list[Entry]:
    content = bytearray() if is_url(place) else bytearray(files.read_bytes(place, MOST_BYTES))
    for chunk in http.download(place) if is_url(place) else ():
        content += chunk
        if len(content) > MOST_BYTES:
            break
    try:
        # A version such as 1.10 is kept as it is written.
        given = json.loads(task_files.text(bytes(content), place, MOST_BYTES), parse_float=str)
        return TypeAdapter(list[Entry]).validate_python([given] if isinstance(given, dict) else given)
    except ValidationError as error:
        raise Refusal(Code.BAD_REGISTRY, f"{place} is not a registry: {first_problem(error)}") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.BAD_JSON, f"{place} is not JSON: {error}.") from None


def find_entry(place: str, wanted: str) -> Entry:
    entries = load_entries(place)
    if found := [each for each in entries if wanted.strip().lower() in (str(each).lower(), each.name.lower())]:
        return found[-1]
    raise Refusal(
        Code.NOT_FOUND,
        f"{place} has no {wanted[:80]}.",
        f"It has: {format_list(list(map(str, entries)), 20) or 'nothing'}.",
    )


def require_runner(entry: Entry) -> None:
    ours = metadata.version("fullbench")
    try:
        fits = SpecifierSet(entry.fullbench_version or "").contains(ours, prereleases=True)
    except InvalidSpecifier:
        fits = False
    if not fits:
        message = f"{entry} is for Fullbench {(entry.fullbench_version or '')[:60]}, and this is {ours}."
        raise Refusal(Code.RUNNER_OUT_OF_RANGE, message, "Its results may differ. --any-runner goes on all the same.")


def entry_for_export(name: str, version: str, out: Path, digests: dict[str, str]) -> Entry | None:
    """None until the tasks are committed as they stand, in a checkout that has an origin."""

    def ask(*arguments: str) -> str:
        argv = ["git", "-c", "safe.directory=*", "-c", "core.fsmonitor=false", "-C", str(out), *arguments]
        return processes.run(argv, env=git.environment()).decode(errors="replace").strip()

    try:
        commit, prefix, origin = (
            ask("rev-parse", "HEAD"),
            ask("rev-parse", "--show-prefix"),
            ask("config", "remote.origin.url"),
        )
        url = origin if origin.startswith("/") else addresses.canonical_remote_url(origin)
        store = git.Repository(Path(ask("rev-parse", "--absolute-git-dir")))
        for task, digest in digests.items():
            if task_files.digest(task_files.read(task_files.in_git(store, f"{commit}:{prefix}tasks/{task}"))) != digest:
                return None
    except (processes.ProcessFailed, Refusal):
        return None
    ours = Version(metadata.version("fullbench"))
    tasks = [
        Pinned(name=task, git_url=url, git_commit_id=commit, path=f"{prefix}tasks/{task}", digest=digest)
        for task, digest in digests.items()
    ]
    return Entry(name=name, version=version, fullbench_version=f">={ours.public},<{ours.major + 1}", tasks=tasks)


def add_entry(path: Path, entry: Entry) -> None:
    """A version that is there already never gets other tasks."""
    entries = load_entries(str(path)) if path.exists() else []
    if same := next((each for each in entries if str(each) == str(entry)), None):
        if {task.name: task.digest for task in same.tasks} != {task.name: task.digest for task in entry.tasks}:
            raise Refusal(
                Code.VERSION_TAKEN, f"{path} has {entry} already, with other tasks.", "Give another with --as."
            )
        return
    kept = json.loads(task_files.text(path.read_bytes(), str(path), MOST_BYTES)) if entries else []
    kept = [*(kept if isinstance(kept, list) else [kept]), entry.model_dump(mode="json", exclude_none=True)]
    storage.write_atomically(path, json.dumps(kept, indent=2).encode() + b"\n")
    path.chmod(0o644)
