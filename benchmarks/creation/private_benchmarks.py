"""Making a private benchmark, and changing its settings."""

from datetime import date
from pathlib import Path
from typing import Annotated

import yaml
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
from fullbench.util.yaml_files import Document, KeyPath, Scalar, one_of, optional_field, parsed_with
from fullbench.workspaces.models import Member, Role
from mining import access, addresses, dates, sources
from mining.forges import api
from mining.git import mirrors
from mining.models import IneligibleReason
from mining.source_settings import SourceSettings, require_certificate
from sandboxes import recipes
from sandboxes.builds import dockerfiles
from sandboxes.recipes import commands

Day = Annotated[Scalar, parsed_with(lambda typed: dates.parse_date(typed).isoformat())]


class Settings(SourceSettings):
    recipe: Annotated[str, *one_of([*recipes.RECIPES, commands.RECIPE_NAME])] = optional_field(
        "", "Default: the one that suits its files."
    )

    @property
    def parsed_settings(self) -> SourceSettings:
        return SourceSettings(
            **{name: getattr(self, name) for name in SourceSettings.model_fields if name in self.model_fields_set}
        )


class BenchmarkFile(Settings):
    """With what a page or a tool takes in fields of its own."""

    name: Scalar = optional_field("", "Default: the repository's.")
    repository: str = optional_field("", "An address to read. Default: the checkout that holds this file.")
    since: Day = optional_field("", "The window's first day. Default: a year ago.")
    until: Day = optional_field("", "Its last day. Default: it is open.")


def require_evaluations(benchmark: Benchmark) -> None:
    if not benchmark.can.run_evaluations:
        message = f"{benchmark} is public. Evaluations reuse verdicts, so only a private benchmark has them."
        raise Refusal(Code.PUBLIC_BENCHMARK, message, "Make a private benchmark of the same repository.")


def require_settings(benchmark: Benchmark) -> None:
    """Refuses a benchmark that has no settings to read or change, which is a public or an imported one."""
    require_evaluations(benchmark)
    sources.require_not_imported(benchmark.source)


def read_settings(member: Member, text: str) -> Settings:
    document = Document(text, "The settings")
    require_allowed(member, document, given := document.read(Settings))
    return given


def require_allowed(member: Member, document: Document, given: Settings) -> None:
    is_local, own = member.workspace.is_local, given.commands
    place: KeyPath = ("recipe",)
    try:
        if given.recipe and (given.recipe == commands.RECIPE_NAME) != bool(own):
            raise Refusal(Code.BAD_YAML, "`commands` takes the place of a recipe. Give one or the other.")
        place = ("certificate",)
        if given.certificate:
            require_certificate(given.certificate)
        place = ("forge", "url")
        if given.forge.url and not is_local:
            addresses.require_allowed_host(given.forge.url.split("/")[2], settings.GIT_HOSTS)
        place = ("index",)
        for host in given.index.hosts:
            remote_hosts.require_reachable(host, is_local)
        place = ("commands", "dockerfile")
        if own and own.dockerfile:
            if not (is_local or settings.DOCKERFILES):
                step = "Use `toolchains` and `install`, or ask the operator to set FULLBENCH_DOCKERFILES."
                raise Refusal(Code.DOCKERFILES_OFF, "This server builds no Dockerfiles.", step)
            dockerfiles.parse_dockerfile(own.dockerfile)
        place = ("commands", "test")
        if own:
            own.require_canary()
    except Refusal as refusal:
        raise document.refusal(place, refusal.message, refusal.code, *refusal.next_steps) from None


def choose_recipe(member: Member, repository: str, given: Settings) -> str:
    """Refuses a repository that cannot be read, or that lacks the folder."""
    member.require(Role.OWNER, member.workspace_id)
    within = f"{given.folder}/" if given.folder else ""
    every = mirrors.list_files(repository, access.for_private_repository(member.workspace, repository, given))
    if not (paths := [path.removeprefix(within) for path in every if path.startswith(within)]) and within:
        raise Refusal(Code.BAD_FOLDER, f"{repository} has no folder {given.folder}.", "Mend `folder` in the settings.")
    if given.commands or given.recipe:
        return given.recipe or commands.RECIPE_NAME
    try:
        return recipes.detect_recipe(paths).name
    except Refusal as refusal:
        raise Refusal(
            refusal.code, refusal.message, "Give a `folder`, or `commands` of your own, in the settings."
        ) from None


def create_private(
    member: Member, name: str, repository: str, recipe: str, given: Settings, since: date, until: date | None
) -> Benchmark:
    """Queues its mining. `repository` is what `sources.locate_private` gave, and `recipe` what `recipe_for` did."""
    tuning = given.parsed_settings
    source = sources.build_source(member, repository, tuning.apply_to_recipe(recipe, member.workspace_id), since, until)
    source.is_private, source.settings = True, tuning.as_json()
    with transaction.atomic():
        benchmark = create.save_benchmark(member, name or create.default_name(member, repository), source, Kind.PRIVATE)
        queue_mining(member, benchmark)
    return benchmark


def queue_mining(member: Member, benchmark: Benchmark) -> None:
    """Queues any benchmark's mining. What was made without a private forge is made again once it can be asked."""
    source = benchmark.source
    with transaction.atomic():
        sources.queue_mining(member, source)
        if not source.has_private_settings or source.had_forge:
            return
        if (has_forge := bool(api.client_for_source(source))) and source.had_forge is False:
            _outdate_specs(benchmark)
            if source.parsed_settings.unit == "pull_requests":
                source.commits.update(reason=IneligibleReason.UNSELECTED)
                _outdate_validations(benchmark)
        source.had_forge = has_forge
        source.save(update_fields=["had_forge"])


def adopt_moved_checkout(member: Member, name: str, repository: str) -> Benchmark | None:
    """The benchmark of that name, now read from this checkout, if its own is gone."""
    member.require(Role.OWNER, member.workspace_id)
    found = Benchmark.objects.of(member).filter(name=name.strip().lower(), kind=Kind.PRIVATE).first()
    if not found or not all(path.startswith("/") for path in (repository, found.source.repository)):
        return None
    if Path(found.source.repository, ".git").exists():
        return None
    notice(f"{found} has moved here from {found.source.repository}.")
    found.source.repository = repository
    found.source.save(update_fields=["repository"])
    return found


def change_settings(member: Member, benchmark: Benchmark, recipe: str, given: Settings) -> None:
    """Queues mining. What the change outdates is selected or validated again; finished runs stay as they are."""
    member.require(Role.OWNER, benchmark.workspace_id)
    require_settings(benchmark)
    source, new = benchmark.source, given.parsed_settings
    old, is_other_recipe = source.parsed_settings, recipe != source.recipe
    is_other_change = (old.unit, old.folder) != (new.unit, new.folder)
    with transaction.atomic():
        benchmark.lock()
        source.settings, source.recipe = new.as_json(), recipe
        source.has_more |= is_other_recipe or old.selection_key != new.selection_key
        source.save(update_fields=["settings", "recipe", "has_more"])
        if is_other_recipe or old.selection_key != new.selection_key:
            source.commits.update(reason=IneligibleReason.UNSELECTED)
            validation_actions.cancel_unfinished(benchmark, benchmark.tasks.all())
        if is_other_recipe or is_other_change or old.validation_key != new.validation_key:
            _outdate_validations(benchmark)
        if is_other_change or old.forge != new.forge:
            _outdate_specs(benchmark)
        queue_mining(member, benchmark)


def _outdate_validations(benchmark: Benchmark) -> None:
    validation_actions.cancel_unfinished(benchmark, benchmark.tasks.all())
    benchmark.tasks.update(validation=None)
    Preparation.objects.filter(task__benchmark=benchmark).delete()
    benchmark.source.locks.all().delete()


def _outdate_specs(benchmark: Benchmark) -> None:
    # A draft that is under way would give its task a spec of the old settings.
    JobQuerySet(Draft).filter(task__benchmark=benchmark).cancel()
    benchmark.tasks.exclude(spec__origin=Spec.Origin.EDITED).update(spec=None, draft=None)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def settings_as_yaml(benchmark: Benchmark) -> str:
    given = benchmark.source.parsed_settings.model_dump(mode="json", exclude_defaults=True)
    recipe = {} if "commands" in given else {"recipe": benchmark.source.recipe}
    return yaml.dump(recipe | given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
