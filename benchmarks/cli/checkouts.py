"""Finds and reads a git checkout's .fullbench folder, which holds a private benchmark's settings and evaluations."""

import os
from pathlib import Path

from benchmarks.creation import private_benchmarks, public_settings
from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.kinds import PRIVATE_KINDS
from benchmarks.models import Benchmark
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import yaml_files
from fullbench.util.notices import notice
from fullbench.util.text import format_list
from fullbench.util.yaml_files import Document
from fullbench.workspaces.models import Member
from mining import sources

FOLDER = ".fullbench"
YAML_SUFFIXES = (".yaml", ".yml")


def find_root(start: Path | None = None) -> Path | None:
    """Returns the top folder of the git checkout that holds `start` or the working directory, or None."""
    folder = (start or Path.cwd()).resolve()
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def require_folder() -> Path:
    """Returns the current checkout's .fullbench folder, or refuses if there is none."""
    root = find_root()
    if root and (root / FOLDER).is_dir():
        return root / FOLDER
    message = f"This is not a checkout that has a {FOLDER} folder."
    raise Refusal(Code.NO_CHECKOUT, message, "Run `fullbench init` in one.")


def find_settings_file(root: Path | None) -> Path | None:
    """Returns the path of a checkout's benchmark.yaml or benchmark.yml, or None."""
    paths = [root / FOLDER / f"benchmark{suffix}" for suffix in YAML_SUFFIXES] if root else []
    return next(filter(Path.is_file, paths), None)


def display_path(path: Path) -> str:
    """Returns a path as it is shown to a person: relative to the working directory, if that is shorter."""
    return min(os.path.relpath(path), str(path), key=len)


def read_text(path: Path) -> str:
    return files.read_text(display_path(path), 4 * yaml_files.MAX_CHARACTERS)


def read_settings(member: Member, path: Path) -> BenchmarkFile:
    """Parses and returns a private benchmark's settings from the benchmark.yaml file at `path`.

    If the Dockerfile or certificate setting names a file, the name is replaced with that file's content. Refuses
    settings that conflict with each other or that this site does not allow the member.
    """
    document = Document(read_text(path), display_path(path))
    settings = document.read(BenchmarkFile)
    commands = settings.commands
    if commands:
        dockerfile = _inline_file(commands.dockerfile, path, document, ("commands", "dockerfile"))
        commands = commands.model_copy(update={"dockerfile": dockerfile})
    certificate = _inline_file(settings.certificate, path, document, ("certificate",))
    settings = settings.model_copy(update={"certificate": certificate, "commands": commands})
    private_benchmarks.require_allowed(member, document, settings)
    return settings


def read_public_settings(path: Path) -> BenchmarkFile:
    """Parses and returns a public benchmark's settings from a YAML file. Refuses those that only a private one has."""
    document = Document(read_text(path), display_path(path))
    settings = document.read(BenchmarkFile)
    public_settings.require_public(document, settings)
    return settings


def resolve_repository(member: Member, settings: BenchmarkFile, root: Path | None) -> str:
    """Returns the canonical URL or local path of the repository that a private benchmark's settings name.

    The default is `root`, the top folder of the git checkout. Refuses if there is neither a repository nor a `root`.
    """
    repository = settings.repository or str(root or "")
    if not repository:
        raise Refusal(Code.USAGE, "Name the repository, or run this in a checkout.", "`fullbench init` sets one up.")
    return sources.resolve_private_repository(member, repository, allow_local=True)


def find_benchmark(member: Member, name: str | None, require_current: bool = True) -> Benchmark:
    """Returns the benchmark with the given name or, if no name is given, the current git checkout's benchmark.

    Refuses if there is no such benchmark. With `require_current`, it also refuses the checkout's benchmark if
    .fullbench/benchmark.yaml has changed since it was mined. A changed window of dates only causes a notice.
    """
    root = find_root()
    path = find_settings_file(root)
    named = Benchmark.objects.of(member).named(name) if name else None
    if named and not (path and named.source.has_private_settings and named.source.repository == str(root)):
        return named
    if not path:
        raise Refusal(Code.USAGE, "Name the benchmark, or run this in a checkout.", "`fullbench init` sets one up.")
    settings = read_settings(member, path)
    benchmark = find_private_benchmark(member, settings.name, resolve_repository(member, settings, root))
    if named and named != benchmark:
        return named
    if not benchmark:
        raise Refusal(Code.NOT_FOUND, "This checkout has not been mined yet.", "Run `fullbench mine`.")
    if require_current:
        _require_mined_with(benchmark, settings, path)
    return benchmark


def find_private_benchmark(member: Member, name: str, repository: str) -> Benchmark | None:
    """Returns the workspace's private benchmark that has this repository and this name, or None.

    If the name is empty, it returns the first private benchmark of the repository.
    """
    benchmarks = Benchmark.objects.of(member).filter(kind__in=PRIVATE_KINDS, source__repository=repository)
    if name:
        benchmarks = benchmarks.filter(name=name.strip().lower())
    return benchmarks.first()


def list_evaluation_files() -> list[Path]:
    paths = require_folder().iterdir()
    return sorted(path for path in paths if path.suffix in YAML_SUFFIXES and path.stem != "benchmark")


def find_evaluation_file(name_or_path: str | None) -> Path:
    """Returns the path of an evaluation's YAML file, given a path or the name of a file in the .fullbench folder.

    If neither is given, it returns the only evaluation file in the current checkout. Refuses unless exactly one file
    matches.
    """
    if name_or_path:
        path = Path(name_or_path).expanduser()
        if path.is_file():
            return path
        is_file_name = name_or_path.endswith(YAML_SUFFIXES)
        if "/" in name_or_path or (is_file_name and not find_settings_file(find_root())):
            raise Refusal(Code.UNREADABLE_FILE, f"There is no file {name_or_path}.", "Check the path.")

    paths = matches = list_evaluation_files()
    if name_or_path:
        matches = [path for path in paths if name_or_path.strip().lower() in (path.stem.lower(), path.name.lower())]
    if len(matches) == 1:
        return matches[0]
    advice = "`fullbench evaluation create NAME` writes one."
    if paths:
        advice = f"There are: {format_list([path.stem for path in paths])}."
    if name_or_path:
        raise Refusal(Code.NOT_FOUND, f"{FOLDER} has no evaluation named {name_or_path[:60]!r}.", advice)
    raise Refusal(Code.USAGE, "Name the evaluation.", advice)


def _inline_file(value: str, settings_path: Path, document: Document, key_path: tuple[str, ...]) -> str:
    """Returns the text of a Dockerfile or certificate setting, whose `value` is a file's name or the text itself.

    A named file is looked for beside the settings file, and then at the top of the checkout.
    """
    if not value or "\n" in value.strip() or value.upper().startswith("FROM "):
        return value
    name = Path(value.strip().replace("\\", "/")).expanduser()
    for path in (settings_path.parent / name, settings_path.parent.parent / name):
        if path.is_file():
            return read_text(path).replace("\r\n", "\n")
    raise document.refusal(key_path, f"There is no file {value[:200]}.")


def _require_mined_with(benchmark: Benchmark, settings: BenchmarkFile, path: Path) -> None:
    source = benchmark.source
    if source.parsed_settings != settings.parsed_settings or settings.recipe not in ("", source.recipe):
        message = f"{display_path(path)} has changed since it was mined."
        raise Refusal(Code.SETTINGS_CHANGED, message, "Run `fullbench mine`.")
    since = source.since.isoformat()
    until = str(source.until or "")
    if settings.since not in ("", since) or settings.until != until:
        # This is no refusal, since `mine --since` may have set the window on purpose.
        window = f"{since} to {until or 'now'}"
        notice(f"The window is {window}, and {display_path(path)} has another. `fullbench mine` moves it.")
