"""The action that takes an entrant off the leaderboard. Its results stay on the page, beside the reason."""

from benchmarks.runs.models import Entrant, Version
from benchmarks.runs.setups import resolver
from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_list, parse_public_reason
from fullbench.workspaces.models import Member, Role


def unrank_entrant(member: Member, version: Version, name: str, reason: str | None) -> str:
    """Removes the named entrant from the ranking in a version's existing runs, or restores it if `reason` is None.

    Returns a sentence that says where the earlier ranking is still published, or an empty string if it is not
    published.
    """
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    name = resolver.normalize_name(name)
    stored_reason = "" if reason is None else parse_public_reason(reason, "the entrant is not ranked")
    entrants = Entrant.objects.filter(run__version=version)
    if not entrants.filter(setup__data__name=name).update(unranked_by_owner=stored_reason):
        names = sorted({entrant.setup.facts.name for entrant in entrants})
        advice = f"It has: {format_list(names) or 'none'}."
        raise Refusal(Code.NOT_FOUND, f"{version} has no entrant {name[:80]!r}.", advice)
    notes = [hook(version) for hook in hooks.after_unranking]
    return " ".join(filter(None, notes))
