"""Giving a kernel's commits the dates on which they were first posted."""

from collections.abc import Mapping

from django.conf import settings

from fullbench.host.git import Repository
from fullbench.util.text import format_count
from mining.git import history
from mining.kernel import lore
from mining.models import Source

PUBLIC_DATE_ORIGIN = "lore"
_MOST_FAILURES_IN_A_ROW = 3


def is_wanted(source: Source) -> bool:
    """Nothing of a private source is sent anywhere."""
    return bool(settings.LORE_URL) and source.effective_recipe.has_mailing_lists and not source.is_private


def lookup_warning(source: Source) -> str:
    if not (source.posting_trouble and is_wanted(source) and (left := source.window_commits().undated().count())):
        return ""
    said = f"Still dated by git, and not by the first posting: {format_count(left, 'commit')}."
    return f"{said} {source.posting_trouble} Mining again asks once more."


def waiting(source: Source, mirror: Repository) -> dict[str, lore.Patch]:
    """The commits that have not been looked up, or whose look-up failed."""
    shas = list(source.window_commits().undated().values_list("sha", flat=True)) if is_wanted(source) else []
    patch_ids = history.patch_ids(mirror, shas) if shas else {}
    return {sha: lore.Patch(patch_ids.get(sha, ""), *told) for sha, told in history.as_written(mirror, shas).items()}


def look_up(source: Source, patches: Mapping[str, lore.Patch]) -> str:
    """Returns what last went wrong, if anything did. An archive that keeps failing is left in peace."""
    trouble, failures = "", 0
    for sha, patch in patches.items():
        try:
            day, failures = lore.first_posted(patch), 0
        except lore.Unknown as error:
            trouble, failures = str(error), failures + 1
            if failures == _MOST_FAILURES_IN_A_ROW:
                break
            continue
        row = source.commits.filter(sha=sha)
        # A posting after the commit is a backport's, or a robot's.
        if day and day <= row.get().committed_at.date():
            row.update(public_date=day, public_date_origin=PUBLIC_DATE_ORIGIN)
        row.update(was_looked_up=True)
    return trouble
