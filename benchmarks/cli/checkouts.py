"""The .fullbench folder of a checkout: finding it, reading it and writing a first one."""

import json
import os
from contextlib import suppress
from pathlib import Path

from django.template.loader import render_to_string

from benchmarks.creation import create, private_benchmarks
from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.kinds import PRIVATE_KINDS
from benchmarks.lifecycle import file_schemas
from benchmarks.models import Benchmark
from fullbench.cli import files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import git, processes
from fullbench.util import yaml_files
from fullbench.util.notices import notice
from fullbench.util.text import format_list
from fullbench.util.yaml_files import Document
from fullbench.workspaces.models import Member
from mining import addresses, dates, sources
from mining.git import mirrors
from sandboxes import recipes

FOLDER = ".fullbench"
_SUFFIXES = (".yaml", ".yml")


def top(start: Path | None = None) -> Path | None:
    """Of the checkout that a folder is in."""
    here = (start or Path.cwd()).resolve()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)


def folder() -> Path:
    if (checkout := top()) and (checkout / FOLDER).is_dir():
        return checkout / FOLDER
    raise Refusal(
        Code.NO_CHECKOUT, f"This is not a checkout that has a {FOLDER} folder.", "Run `fullbench init` in one."
    )


def settings_file(checkout: Path | None) -> Path | None:
    paths = [checkout / FOLDER / f"benchmark{suffix}" for suffix in _SUFFIXES] if checkout else []
    return next(filter(Path.is_file, paths), None)


def shown(path: Path) -> str:
    return min(os.path.relpath(path), str(path), key=len)


def text_of(path: Path) -> str:
    return files.read_text(shown(path), 4 * yaml_files.MAX_CHARACTERS)


def read_settings(member: Member, path: Path) -> BenchmarkFile:
    """With the content of each file that it names, which is looked for beside it and then at the checkout's top."""
    document = Document(text_of(path), shown(path))
    given = document.read(BenchmarkFile)

    def content(value: str, *place: str) -> str:
        if not value or "\n" in value.strip() or value.upper().startswith("FROM "):
            return value
        name = Path(value.strip().replace("\\", "/")).expanduser()
        for each in (path.parent / name, path.parent.parent / name):
            if each.is_file():
                return text_of(each).replace("\r\n", "\n")
        raise document.refusal(place, f"There is no file {value[:200]}.")

    own = given.commands and given.commands.model_copy(
        update={"dockerfile": content(given.commands.dockerfile, "commands", "dockerfile")}
    )
    given = given.model_copy(update={"certificate": content(given.certificate, "certificate"), "commands": own})
    private_benchmarks.require_allowed(member, document, given)
    return given


def repository_of(member: Member, given: BenchmarkFile, checkout: Path | None) -> str:
    if not (typed := given.repository or str(checkout or "")):
        raise Refusal(Code.USAGE, "Name the repository, or run this in a checkout.", "`fullbench init` sets one up.")
    return sources.resolve_private_repository(member, typed, allow_local=True)


def its_benchmark(member: Member, name: str | None, as_it_stands: bool = False) -> Benchmark:
    """The one of that name, or else the checkout's. Refuses the checkout's if its settings have not been mined."""
    ours, path = Benchmark.objects.of(member), settings_file(checkout := top())
    named = ours.named(name) if name else None
    if named and not (path and named.source.has_private_settings and named.source.repository == str(checkout)):
        return named
    if not path:
        raise Refusal(Code.USAGE, "Name the benchmark, or run this in a checkout.", "`fullbench init` sets one up.")
    given = read_settings(member, path)
    found = mined_from(member, given.name, repository_of(member, given, checkout))
    if named and named != found:
        return named
    if not found:
        raise Refusal(Code.NOT_FOUND, "This checkout has not been mined yet.", "Run `fullbench mine`.")
    if not as_it_stands and (
        found.source.parsed_settings != given.parsed_settings or given.recipe not in ("", found.source.recipe)
    ):
        raise Refusal(Code.SETTINGS_CHANGED, f"{shown(path)} has changed since it was mined.", "Run `fullbench mine`.")
    since, until = found.source.since.isoformat(), str(found.source.until or "")
    if not as_it_stands and (given.since or since, given.until) != (since, until):
        # No refusal, since `mine --since` may have set it on purpose.
        notice(f"The window is {since} to {until or 'now'}, and {shown(path)} has another. `fullbench mine` moves it.")
    return found


def mined_from(member: Member, name: str, repository: str) -> Benchmark | None:
    ours = Benchmark.objects.of(member).filter(kind__in=PRIVATE_KINDS, source__repository=repository)
    return (ours.filter(name=name.strip().lower()) if name else ours).first()


def evaluation_files() -> list[Path]:
    return sorted(path for path in folder().iterdir() if path.suffix in _SUFFIXES and path.stem != "benchmark")


def evaluation_file(typed: str | None) -> Path:
    """By its name or its path. With neither, the only one."""
    if typed and (path := Path(typed).expanduser()).is_file():
        return path
    if typed and ("/" in typed or (typed.endswith(_SUFFIXES) and not settings_file(top()))):
        raise Refusal(Code.UNREADABLE_FILE, f"There is no file {typed}.", "Check the path.")
    every = evaluation_files()
    found = [path for path in every if not typed or typed.strip().lower() in (path.stem.lower(), path.name.lower())]
    if len(found) == 1:
        return found[0]
    step = (
        f"There are: {format_list([path.stem for path in every])}."
        if every
        else "`fullbench evaluation create NAME` writes one."
    )
    if typed:
        raise Refusal(Code.NOT_FOUND, f"{FOLDER} has no evaluation named {typed[:60]!r}.", step)
    raise Refusal(Code.USAGE, "Name the evaluation.", step)


def initialise(member: Member, checkout: Path) -> list[Path]:
    """Returns what it wrote. It replaces only the schemas."""
    place, written = checkout / FOLDER, []
    if not settings_file(checkout):
        recipe, remote, paths = "", "", mirrors.list_files(str(checkout))
        with suppress(Refusal):
            recipe = recipes.detect_recipe(paths).name
        with suppress(Refusal, processes.ProcessFailed):
            argv = ["git", "-c", "safe.directory=*", "-C", str(checkout), "config", "remote.origin.url"]
            url = processes.run(argv, env=git.environment()).decode(errors="replace")
            remote = addresses.canonical_remote_url(url)
        known = mined_from(member, "", str(checkout))
        name = known.name if known else create.default_name(member, str(checkout))
        facts = {"name": name, "since": dates.default_window_start().isoformat(), "recipe": recipe, "remote": remote}
        place.mkdir(exist_ok=True)
        (place / "benchmark.yaml").write_text(render_to_string("evaluations/benchmark.yaml", facts), encoding="utf-8")
        written.append(place / "benchmark.yaml")
        if not any(path.suffix in _SUFFIXES and path not in written for path in place.iterdir()):
            written.append(write_evaluation(place, "first"))
    (place / "schemas").mkdir(exist_ok=True)
    for kind in file_schemas.KINDS:
        (place / "schemas" / f"{kind}.json").write_text(
            json.dumps(file_schemas.json_schema(kind), indent=2) + "\n", encoding="utf-8"
        )
    return written


def write_evaluation(place: Path, name: str, blocks: list[tuple[str, str]] | None = None) -> Path:
    if existing := next(filter(Path.exists, (place / f"{name}{suffix}" for suffix in _SUFFIXES)), None):
        raise Refusal(Code.ALREADY_EXISTS, f"{shown(existing)} exists already.", "Edit it, or choose another name.")
    quoted = [(tool, model and json.dumps(model)) for tool, model in blocks or ()]
    (path := place / f"{name}.yaml").write_text(
        render_to_string("evaluations/evaluation.yaml", {"blocks": quoted}), encoding="utf-8"
    )
    return path
