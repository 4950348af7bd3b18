"""Moving an entrant off the leaderboard. Its results stay on the page, beside the reason."""

from benchmarks.runs.models import Entrant, Version
from benchmarks.runs.setups import resolver
from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_list, parse_public_reason
from fullbench.workspaces.models import Member, Role


def unrank_entrant(member: Member, version: Version, name: str, reason: str | None) -> str:
    """Unranks it in each of its runs so far. With no reason, it is ranked again.

    Returns a sentence that says where the old ranking still stands, or nothing if it stands nowhere.
    """
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    entered, name = Entrant.objects.filter(run__version=version), resolver.normalize_name(name)
    why = "" if reason is None else parse_public_reason(reason, "the entrant is not ranked")
    if not entered.filter(setup__data__name=name).update(unranked_by_owner=why):
        names = sorted({entrant.setup.facts.name for entrant in entered})
        raise Refusal(
            Code.NOT_FOUND, f"{version} has no entrant {name[:80]!r}.", f"It has: {format_list(names) or 'none'}."
        )
    return " ".join(filter(None, (say(version) for say in hooks.after_unranking)))
