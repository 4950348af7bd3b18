"""Sets the public date of a kernel's commits to the day on which each was first posted to a mailing list."""

from collections.abc import Mapping

from django.conf import settings

from fullbench.host.git import Repository
from fullbench.util.text import format_count
from mining.git import history
from mining.kernel import lore
from mining.models import PublicDateOrigin, Source

PUBLIC_DATE_ORIGIN = PublicDateOrigin.LORE

_MAX_CONSECUTIVE_FAILURES = 3


def pending_patches(source: Source, mirror: Repository) -> dict[str, lore.Patch]:
    """Returns the search details, by commit id, of the commits still to be looked up in the mailing list archive.

    Those are the eligible commits in the source's window that were never looked up, or whose lookup failed.

    The result is empty for a private source, for a recipe with no mailing lists, or if FULLBENCH_LORE_URL is empty.
    """
    if not _needs_lookups(source):
        return {}
    shas = list(source.window_commits().not_looked_up().values_list("sha", flat=True))
    patch_ids = history.patch_ids(mirror, shas) if shas else {}
    return {
        sha: lore.Patch(patch_ids.get(sha, ""), authorship.message, authorship.name, authorship.email)
        for sha, authorship in history.read_authorship(mirror, shas).items()
    }


def update_public_dates(source: Source, patches: Mapping[str, lore.Patch]) -> str:
    """Looks each patch up in the mailing list archive, and saves its first posting as its commit's public date.

    A commit keeps its date if no posting is found, or if the posting is later than the commit. Returns the message of
    the last failed lookup, or an empty string. It stops early after three failures in a row.
    """
    last_error = ""
    consecutive_failures = 0
    for sha, patch in patches.items():
        try:
            day = lore.first_posted(patch)
        except lore.LookupFailed as error:
            last_error = str(error)
            consecutive_failures += 1
            if consecutive_failures == _MAX_CONSECUTIVE_FAILURES:
                break
            continue
        consecutive_failures = 0
        commit = source.commits.filter(sha=sha)
        # A posting after the commit is a backport's, or a robot's.
        if day and day <= commit.get().committed_at.date():
            commit.update(public_date=day, public_date_origin=PUBLIC_DATE_ORIGIN)
        commit.update(was_looked_up=True)
    return last_error


def lookup_warning(source: Source) -> str:
    """Returns a warning if failed mailing list lookups have left commits with git's dates as their public dates.

    Otherwise it returns an empty string.
    """
    if not (source.posting_trouble and _needs_lookups(source)):
        return ""
    remaining = source.window_commits().not_looked_up().count()
    if not remaining:
        return ""
    return (
        f"Still dated by git, and not by the first posting: {format_count(remaining, 'commit')}. "
        f"{source.posting_trouble} Mining again asks once more."
    )


def _needs_lookups(source: Source) -> bool:
    # Nothing of a private source is sent anywhere.
    return bool(settings.LORE_URL) and source.effective_recipe.has_mailing_lists and not source.is_private
