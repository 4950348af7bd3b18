"""Creates a private benchmark, and reads and changes its YAML settings. `public_settings` builds on this module."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated

from django.conf import settings
from django.db import transaction

from benchmarks.creation import create
from benchmarks.kinds import Kind
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Draft, Preparation, Spec
from benchmarks.tasks.validation import validation_actions
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from fullbench.jobs.models import JobQuerySet
from fullbench.util.notices import notice
from fullbench.util.yaml_files import Document, Scalar, dump_yaml, one_of, optional_field, parsed_with
from fullbench.workspaces.models import Member, Role
from mining import access, dates, repository_urls, sources
from mining.forges import api
from mining.git import mirrors
from mining.models import IneligibleReason
from mining.source_settings import SourceSettings, require_certificate
from sandboxes import recipes
from sandboxes.builds import dockerfiles
from sandboxes.recipes import commands

Day = Annotated[Scalar, parsed_with(lambda typed: dates.parse_date(typed).isoformat())]


class Settings(SourceSettings):
    """A benchmark's settings, as a page or an agent tool takes them."""

    recipe: Annotated[str, *one_of([*recipes.RECIPES, commands.RECIPE_NAME])] = optional_field(
        "", "Default: the one that suits its files."
    )

    @property
    def parsed_settings(self) -> SourceSettings:
        """The settings that are stored on the benchmark's `Source`: every setting except the recipe."""
        names = self.model_fields_set & SourceSettings.model_fields.keys()
        return SourceSettings(**{name: getattr(self, name) for name in names})


class BenchmarkFile(Settings):
    """The file .fullbench/benchmark.yaml: a private benchmark's settings, its name, its repository and its window."""

    name: Scalar = optional_field("", "Default: the repository's.")
    repository: str = optional_field("", "An address to read. Default: the checkout that holds this file.")
    since: Day = optional_field("", "The window's first day. Default: a year ago.")
    until: Day = optional_field("", "Its last day. Default: it is open.")


def require_evaluations(benchmark: Benchmark) -> None:
    """Refuses a public benchmark or a fork, since only private and imported benchmarks can run evaluations."""
    if not benchmark.can.run_evaluations:
        message = f"{benchmark} is public. Evaluations reuse verdicts, so only a private benchmark has them."
        raise Refusal(Code.PUBLIC_BENCHMARK, message, "Make a private benchmark of the same repository.")


def require_settings(benchmark: Benchmark) -> None:
    """Refuses a fork or an imported benchmark, since neither has settings of its own to read or change."""
    sources.require_not_imported(benchmark.source)
    if not benchmark.can.change_settings:
        message = f"{benchmark} is a fork, so it has the settings of its page."
        raise Refusal(Code.PUBLIC_BENCHMARK, message, "Make a benchmark of the same repository.")


def read_settings(member: Member, text: str) -> Settings:
    """Parses a private benchmark's YAML settings, and refuses any that this site does not allow the member."""
    document = Document(text, "The settings")
    new_settings = document.read(Settings)
    require_allowed(member, document, new_settings)
    return new_settings


def require_allowed(member: Member, document: Document, new_settings: Settings) -> None:
    """Refuses private benchmark settings that conflict with each other or that this site does not allow.

    The refusal names the line of the YAML document that holds the setting.
    """
    is_local = member.workspace.is_local
    custom_commands = new_settings.commands
    with _errors_at(document, "certificate"):
        if new_settings.certificate:
            require_certificate(new_settings.certificate)
    with _errors_at(document, "forge", "url"):
        if new_settings.forge.url and not is_local:
            repository_urls.require_allowed_host(new_settings.forge.url.split("/")[2], settings.GIT_HOSTS)
    with _errors_at(document, "index"):
        for host in new_settings.index.hosts:
            remote_hosts.require_reachable(host, is_local)
    with _errors_at(document, "commands", "dockerfile"):
        if custom_commands and custom_commands.dockerfile:
            _require_dockerfiles(is_local)
            dockerfiles.parse_dockerfile(custom_commands.dockerfile)
    require_consistent(document, new_settings)


def require_consistent(document: Document, new_settings: Settings) -> None:
    """Refuses settings that give both a recipe and `commands`, or `commands` for which there can be no canary."""
    with _errors_at(document, "recipe"):
        if new_settings.recipe and (new_settings.recipe == commands.RECIPE_NAME) != bool(new_settings.commands):
            raise Refusal(Code.BAD_YAML, "`commands` takes the place of a recipe. Give one or the other.")
    with _errors_at(document, "commands", "test"):
        if new_settings.commands:
            new_settings.commands.require_canary()


def require_recipe_takes(recipe: str, new_settings: Settings) -> None:
    """Refuses services, packages, a set-up step or variables for a kernel, whose tests run inside it."""
    keys = new_settings.prerequisite_keys
    if keys and new_settings.parsed_settings.apply_to_recipe(recipe).is_large:
        message = f"The {recipe} recipe runs its tests inside the kernel that it builds, so it takes no `{keys[0]}`."
        raise Refusal(Code.BAD_YAML, message, "Remove it from the settings.")


@contextmanager
def _errors_at(document: Document, *key_path: str) -> Iterator[None]:
    """Adds a YAML key and its line number to the message of any refusal that is raised inside the `with` block."""
    try:
        yield
    except Refusal as refusal:
        raise document.refusal(key_path, refusal.message, refusal.code, *refusal.next_steps) from None


def _require_dockerfiles(is_local: bool) -> None:
    if not is_local and not settings.DOCKERFILES:
        advice = "Use `toolchains` and `install`, or ask the operator to set FULLBENCH_DOCKERFILES."
        raise Refusal(Code.DOCKERFILES_OFF, "This server builds no Dockerfiles.", advice)


def choose_recipe(member: Member, repository: str, new_settings: Settings) -> str:
    """Returns the name of the recipe for a private benchmark, after listing its repository's files.

    This is the recipe that the settings name, or the recipe for custom commands if they give `commands`, or else the
    recipe that suits the files. Refuses if the repository cannot be read, if it lacks the settings' `folder`, or if no
    recipe suits it.
    """
    member.require(Role.OWNER, member.workspace_id)
    repository_access = access.for_private_repository(member.workspace, repository, new_settings)
    prefix = f"{new_settings.folder}/" if new_settings.folder else ""
    all_paths = mirrors.list_files(repository, repository_access)
    paths = [path.removeprefix(prefix) for path in all_paths if path.startswith(prefix)]
    if prefix and not paths:
        message = f"{repository} has no folder {new_settings.folder}."
        raise Refusal(Code.BAD_FOLDER, message, "Correct `folder` in the settings.")
    if new_settings.recipe:
        return new_settings.recipe
    if new_settings.commands:
        return commands.RECIPE_NAME
    try:
        return recipes.detect_recipe(paths).name
    except Refusal as refusal:
        advice = "Give a `folder`, or `commands` of your own, in the settings."
        raise Refusal(refusal.code, refusal.message, advice) from None


def create_private(
    member: Member, name: str, repository: str, recipe: str, new_settings: Settings, since: date, until: date | None
) -> Benchmark:
    """Creates a private benchmark with settings, and queues its mining.

    `repository` is a canonical address or a local path, and `recipe` is what `choose_recipe` returned.
    """
    require_recipe_takes(recipe, new_settings)
    source_settings = new_settings.parsed_settings
    configured_recipe = source_settings.apply_to_recipe(recipe, member.workspace_id)
    source = sources.build_source(member, repository, configured_recipe, since, until)
    source.is_private = True
    source.settings = source_settings.as_json()
    name = name or create.default_name(member, repository)
    with transaction.atomic():
        benchmark = create.save_benchmark(member, name, source, Kind.PRIVATE)
        queue_mining(member, benchmark)
    return benchmark


@transaction.atomic
def queue_mining(member: Member, benchmark: Benchmark) -> None:
    """Queues the mining of a benchmark of any kind.

    If a private benchmark was last mined from git alone and now has access to its forge, its unedited specs are
    discarded, so that they are drafted again with the forge's texts. If its tasks are made from pull requests, its
    commits are also selected again and its validations are discarded.
    """
    source = benchmark.source
    sources.queue_mining(member, source)
    if not source.has_private_settings or source.had_forge:
        return
    has_forge = bool(api.client_for_source(source))
    if has_forge and source.had_forge is False:
        _discard_specs(benchmark)
        if source.parsed_settings.unit == "pull_requests":
            source.commits.update(reason=IneligibleReason.UNSELECTED)
            _discard_validations(benchmark)
    source.had_forge = has_forge
    source.save(update_fields=["had_forge"])


def adopt_moved_checkout(member: Member, name: str, repository: str) -> Benchmark | None:
    """Changes the named private benchmark's repository to the local path `repository`, after its checkout has moved.

    Returns the benchmark. It changes nothing and returns None if there is no such benchmark, if the old or the new
    repository is not a local path, or if the old checkout still exists.
    """
    member.require(Role.OWNER, member.workspace_id)
    benchmark = Benchmark.objects.of(member).filter(name=name.strip().lower(), kind=Kind.PRIVATE).first()
    if benchmark is None:
        return None
    source = benchmark.source
    are_local = repository.startswith("/") and source.repository.startswith("/")
    if not are_local or Path(source.repository, ".git").exists():
        return None
    notice(f"{benchmark} has moved here from {source.repository}.")
    source.repository = repository
    source.save(update_fields=["repository"])
    return benchmark


def change_settings(member: Member, benchmark: Benchmark, recipe: str, new_settings: Settings) -> None:
    """Replaces a benchmark's YAML settings and recipe, and queues its mining.

    If the change makes them outdated, the commits are selected again, and the validations and unedited specs are
    discarded. Finished runs stay as they are.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    require_settings(benchmark)
    require_recipe_takes(recipe, new_settings)
    source = benchmark.source
    old = source.parsed_settings
    new = new_settings.parsed_settings
    recipe_changed = recipe != source.recipe
    diffs_changed = (old.unit, old.folder) != (new.unit, new.folder)
    selection_changed = recipe_changed or old.selection_key != new.selection_key
    with transaction.atomic():
        benchmark.lock()
        source.settings = new.as_json() if source.is_private else new.without_defaults()
        source.recipe = recipe
        source.has_more |= selection_changed
        source.save(update_fields=["settings", "recipe", "has_more"])
        if selection_changed:
            source.commits.update(reason=IneligibleReason.UNSELECTED)
            validation_actions.cancel_unfinished(benchmark, benchmark.tasks.all())
        if recipe_changed or diffs_changed or old.validation_key != new.validation_key:
            _discard_validations(benchmark)
        if diffs_changed or old.forge != new.forge:
            _discard_specs(benchmark)
        queue_mining(member, benchmark)


def _discard_validations(benchmark: Benchmark) -> None:
    validation_actions.cancel_unfinished(benchmark, benchmark.tasks.all())
    benchmark.tasks.update(validation=None, grade="")
    Preparation.objects.filter(task__benchmark=benchmark).delete()
    benchmark.source.locks.all().delete()


def _discard_specs(benchmark: Benchmark) -> None:
    """Detaches from the benchmark's tasks every spec that no person has edited, and cancels drafting in progress."""
    # A draft that is in progress would give its task a spec of the old settings.
    JobQuerySet(Draft).filter(task__benchmark=benchmark).cancel()
    benchmark.tasks.exclude(spec__origin=Spec.Origin.EDITED).update(spec=None, draft=None, grade="")


def settings_as_yaml(benchmark: Benchmark) -> str:
    """Returns a benchmark's settings as YAML for editing, without the values that are defaults."""
    values = benchmark.source.parsed_settings.without_defaults()
    if "commands" not in values:
        values = {"recipe": benchmark.source.recipe} | values
    return dump_yaml(values)
