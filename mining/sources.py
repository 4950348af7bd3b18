"""The actions that create a source, move its window and queue its mining, and the periodic work on sources."""

import os
from datetime import date, timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Max, Q
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobState
from fullbench.util.text import sanitize
from fullbench.workspaces.models import Member, Role
from mining import dates, repository_urls
from mining.git import mirrors
from mining.models import IMPORTED_RECIPE, MiningRun, Source
from sandboxes.recipes import detect_recipe, get_recipe
from sandboxes.recipes.protocol import Recipe


def resolve_repository(typed: str, *, allow_local: bool = False) -> str:
    """Returns the canonical URL of the repository that a person typed.

    If `allow_local` is set and the text is a local path, it returns the folder's absolute path instead.

    Refuses a host other than github.com, gitlab.com, the sample project's host and the hosts in FULLBENCH_GIT_HOSTS.
    """
    text = typed.strip()
    if allow_local and looks_like_path(text):
        path = Path(os.path.expanduser(text)).resolve()
        if not path.is_dir() or sanitize(str(path)) != str(path):
            raise Refusal(Code.NOT_A_REPOSITORY, f"{path} is not a folder that can be mined.", "Check the path.")
        return str(path)
    return repository_urls.canonical_url(text, [*settings.GIT_HOSTS, settings.SAMPLE_HOST])


def resolve_private_repository(member: Member, typed: str, *, allow_local: bool = False) -> str:
    """Returns a private repository's canonical URL or, if `allow_local` is set, a local folder's absolute path.

    The host must be allowed by the operator, except in the local workspace that the command line uses.
    """
    text = typed.strip()
    if allow_local and looks_like_path(text):
        return resolve_repository(text, allow_local=True)
    url = repository_urls.canonical_private_url(text)
    if not member.workspace.is_local:
        repository_urls.require_allowed_host(url.split("/")[2], settings.GIT_HOSTS)
    return url


def looks_like_path(text: str) -> bool:
    """Tells whether the repository that a person typed is the path of a local folder, and not a URL."""
    return bool(text) and len(text) < 1000 and (text.startswith(("/", ".", "~")) or os.path.isdir(text))


def choose_recipe(repository: str, name: str) -> Recipe:
    """Returns the named recipe or, if no name is given, the recipe that suits the repository's files.

    Refuses a repository that cannot be read.
    """
    named = get_recipe(name) if name else None
    paths = mirrors.list_files(repository)
    try:
        return named or detect_recipe(paths)
    except Refusal as refusal:
        if looks_like_path(repository):
            raise
        # Without --public, a settings file would make the benchmark private.
        step = NextStep(refusal.advice, f"fullbench mine {repository} --name NAME --public --settings-file FILE")
        raise Refusal(refusal.code, refusal.message, step) from None


def build_source(member: Member, repository: str, recipe: Recipe, since: date, until: date | None) -> Source:
    """Returns a new, unsaved source in the member's workspace. A source whose repository is a local path is private.

    `repository` and `recipe` come from `resolve_repository` and `choose_recipe`. Only an owner may do this, and an
    invalid window is refused.
    """
    member.require(Role.OWNER, member.workspace_id)
    dates.validate_window(since, until)
    return Source(
        workspace=member.workspace,
        repository=repository,
        is_private=repository.startswith("/"),
        recipe=recipe.name,
        since=since,
        until=until,
    )


def require_not_imported(source: Source) -> None:
    """Refuses a source of imported tasks.

    Such a source would lose its tasks if it were mined, or if its settings or its window were changed.
    """
    if source.is_imported:
        message = "Its tasks were imported, so it has no settings and nothing to mine."
        raise Refusal(Code.IMPORTED, message, NextStep("Import tasks to add or replace some.", "fullbench import"))


def move_window(member: Member, source: Source, since: date, until: date | None) -> None:
    """Changes a source's window of dates, and marks the source as having more to mine. It does not queue the mining.

    Commits that fall outside the new window stay recorded, and frozen versions keep their tasks. Only an owner may do
    this, and a source of imported tasks is refused.
    """
    member.require(Role.OWNER, source.workspace_id)
    require_not_imported(source)
    dates.validate_window(since, until)
    if (since, until) != (source.since, source.until):
        source.since = since
        source.until = until
        source.has_more = True
        source.save(update_fields=["since", "until", "has_more"])


def queue_mining(member: Member, source: Source) -> MiningRun:
    """Queues a job that mines the source, unless one is waiting already, and returns the job."""
    member.require(Role.OWNER, source.workspace_id)
    require_not_imported(source)
    with transaction.atomic():
        run = source.runs.filter(state=JobState.QUEUED, only_checks=False).first() or source.runs.create()
        lanes.wake(Lane.QUICK)
    return run


def queue_weekly_runs() -> None:
    """Queues a mining job for each source that has had none for a week, except private sources with an end date.

    The job mines the source again if its window has no end date, or if its mailing list lookups failed. Otherwise it
    only checks that the repository is still public.
    """
    recent = MiningRun.objects.filter(created_at__gt=Now() - timedelta(weeks=1))
    due = Source.objects.filter(Q(until=None) | Q(is_private=False)).exclude(pk__in=recent.values("source"))
    MiningRun.objects.bulk_create(
        MiningRun(source=source, only_checks=bool(source.until) and not source.posting_trouble) for source in due
    )


def forget_old_runs() -> None:
    """Deletes the mining jobs that ended over 90 days ago.

    It keeps each source's latest job that mined and its latest job that only checked that the repository is public,
    since the source's state is read from those.
    """
    latest = MiningRun.objects.values("source", "only_checks").annotate(last=Max("pk")).values("last")
    old = MiningRun.objects.filter(finished_at__lt=Now() - timedelta(days=90))
    old.filter(state__in=[JobState.DONE, JobState.FAILED, JobState.CANCELLED]).exclude(pk__in=latest).delete()


def relocate_imported_sources(old_data_dir: str) -> None:
    """Rewrites the paths of imported tasks' sources from `old_data_dir` to the site's current data folder.

    This is needed after restoring a backup that was made with the data folder at a different path.
    """
    for source in Source.objects.filter(recipe=IMPORTED_RECIPE, repository__startswith=f"{old_data_dir}/"):
        source.repository = str(settings.DATA_DIR) + source.repository.removeprefix(old_data_dir)
        source.save(update_fields=["repository"])
