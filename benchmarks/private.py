"""Making a private benchmark, and changing its settings."""

from datetime import date
from pathlib import Path
from typing import Annotated

import yaml
from django.conf import settings
from django.db import transaction

from benchmarks import creating
from benchmarks.kinds import Kind
from benchmarks.models import Benchmark
from benchmarks.tasks import validating
from benchmarks.tasks.models import Draft, Preparation, Spec
from fullbench import hosts
from fullbench.error_codes import Code
from fullbench.jobs.models import JobQuerySet
from fullbench.notices import notice
from fullbench.refusal import Refusal
from fullbench.workspaces.models import Member, Role
from fullbench.yamlfiles import Document, Place, Scalar, one_of, optional, read_by
from mining import access, addresses, dates, forge_apis, mirrors, sources
from mining.models import Reason
from mining.tuning import Tuning, require_certificate
from sandboxes import dockerfiles, recipes
from sandboxes.recipes import commands

Day = Annotated[Scalar, read_by(lambda typed: dates.parse(typed).isoformat())]


class Settings(Tuning):
    recipe: Annotated[str, *one_of([*recipes.RECIPES, commands.NAME])] = optional(
        "", "Default: the one that suits its files."
    )

    @property
    def tuning(self) -> Tuning:
        return Tuning(**{name: getattr(self, name) for name in Tuning.model_fields if name in self.model_fields_set})


class BenchmarkFile(Settings):
    """With what a page or a tool takes in fields of its own."""

    name: Scalar = optional("", "Default: the repository's.")
    repository: str = optional("", "An address to read. Default: the checkout that holds this file.")
    since: Day = optional("", "The window's first day. Default: a year ago.")
    until: Day = optional("", "Its last day. Default: it is open.")


def require_private(benchmark: Benchmark) -> None:
    if not benchmark.can.run_evaluations:
        message = f"{benchmark} is public. Evaluations reuse verdicts, so only a private benchmark has them."
        raise Refusal(Code.PUBLIC_BENCHMARK, message, "Make a private benchmark of the same repository.")


def require_settings(benchmark: Benchmark) -> None:
    """Refuses a benchmark that has no settings to read or change, which is a public or an imported one."""
    require_private(benchmark)
    sources.require_mined(benchmark.source)


def read_settings(member: Member, text: str) -> Settings:
    document = Document(text, "The settings")
    require_allowed(member, document, given := document.read(Settings))
    return given


def require_allowed(member: Member, document: Document, given: Settings) -> None:
    is_local, own = member.workspace.is_local, given.commands
    place: Place = ("recipe",)
    try:
        if given.recipe and (given.recipe == commands.NAME) != bool(own):
            raise Refusal(Code.BAD_YAML, "`commands` takes the place of a recipe. Give one or the other.")
        place = ("certificate",)
        if given.certificate:
            require_certificate(given.certificate)
        place = ("forge", "url")
        if given.forge.url and not is_local:
            addresses.require_allowed(given.forge.url.split("/")[2], settings.GIT_HOSTS)
        place = ("index",)
        for host in given.index.hosts:
            hosts.require_reachable(host, is_local)
        place = ("commands", "dockerfile")
        if own and own.dockerfile:
            if not (is_local or settings.DOCKERFILES):
                step = "Use `toolchains` and `install`, or ask the operator to set FULLBENCH_DOCKERFILES."
                raise Refusal(Code.DOCKERFILES_OFF, "This server builds no Dockerfiles.", step)
            dockerfiles.read(own.dockerfile)
        place = ("commands", "test")
        if own:
            own.require_canary()
    except Refusal as refusal:
        raise document.refusal(place, refusal.message, refusal.code, *refusal.next_steps) from None


def recipe_for(member: Member, repository: str, given: Settings) -> str:
    """Refuses a repository that cannot be read, or that lacks the folder."""
    member.require(Role.OWNER, member.workspace_id)
    within = f"{given.folder}/" if given.folder else ""
    every = mirrors.paths(repository, access.to(member.workspace, repository, given))
    if not (paths := [path.removeprefix(within) for path in every if path.startswith(within)]) and within:
        raise Refusal(Code.BAD_FOLDER, f"{repository} has no folder {given.folder}.", "Mend `folder` in the settings.")
    if given.commands or given.recipe:
        return given.recipe or commands.NAME
    try:
        return recipes.suggest(paths).name
    except Refusal as refusal:
        raise Refusal(
            refusal.code, refusal.message, "Give a `folder`, or `commands` of your own, in the settings."
        ) from None


def create_private(
    member: Member, name: str, repository: str, recipe: str, given: Settings, since: date, until: date | None
) -> Benchmark:
    """Queues its mining. `repository` is what `sources.locate_private` gave, and `recipe` what `recipe_for` did."""
    tuning = given.tuning
    source = sources.new_source(member, repository, tuning.over(recipe, member.workspace_id), since, until)
    source.is_private, source.settings = True, tuning.as_json()
    with transaction.atomic():
        benchmark = creating.keep(member, name or creating.name_for(member, repository), source, Kind.PRIVATE)
        mine(member, benchmark)
    return benchmark


def mine(member: Member, benchmark: Benchmark) -> None:
    """Queues any benchmark's mining. What was made without a private forge is made again once it can be asked."""
    source = benchmark.source
    with transaction.atomic():
        sources.mine(member, source)
        if not source.is_tuned or source.had_forge:
            return
        if (has_forge := bool(forge_apis.of(source))) and source.had_forge is False:
            _outdate_specs(benchmark)
            if source.tuning.unit == "pull_requests":
                source.commits.update(reason=Reason.UNSELECTED)
                _outdate_validations(benchmark)
        source.had_forge = has_forge
        source.save(update_fields=["had_forge"])


def follow_move(member: Member, name: str, repository: str) -> Benchmark | None:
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


def configure(member: Member, benchmark: Benchmark, recipe: str, given: Settings) -> None:
    """Queues mining. What the change outdates is selected or validated again; finished runs stay as they are."""
    member.require(Role.OWNER, benchmark.workspace_id)
    require_settings(benchmark)
    source, new = benchmark.source, given.tuning
    old, is_other_recipe = source.tuning, recipe != source.recipe
    is_other_change = (old.unit, old.folder) != (new.unit, new.folder)
    with transaction.atomic():
        benchmark.lock()
        source.settings, source.recipe = new.as_json(), recipe
        source.has_more |= is_other_recipe or old.for_selection != new.for_selection
        source.save(update_fields=["settings", "recipe", "has_more"])
        if is_other_recipe or old.for_selection != new.for_selection:
            source.commits.update(reason=Reason.UNSELECTED)
            validating.drop_unfinished(benchmark, benchmark.tasks.all())
        if is_other_recipe or is_other_change or old.for_validation != new.for_validation:
            _outdate_validations(benchmark)
        if is_other_change or old.forge != new.forge:
            _outdate_specs(benchmark)
        mine(member, benchmark)


def _outdate_validations(benchmark: Benchmark) -> None:
    validating.drop_unfinished(benchmark, benchmark.tasks.all())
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


def settings_text(benchmark: Benchmark) -> str:
    given = benchmark.source.tuning.model_dump(mode="json", exclude_defaults=True)
    recipe = {} if "commands" in given else {"recipe": benchmark.source.recipe}
    return yaml.dump(recipe | given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
