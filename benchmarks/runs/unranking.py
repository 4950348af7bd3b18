"""Moving an entrant off the leaderboard. Its results stay on the page, beside the reason."""

from benchmarks.runs import entrants
from benchmarks.runs.models import Entrant, Version
from fullbench import registry
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.text import published_reason, some
from fullbench.workspaces.models import Member, Role


def unrank_entrant(member: Member, version: Version, name: str, reason: str | None) -> str:
    """Unranks it in each of its runs so far. With no reason, it is ranked again.

    Returns a sentence that says where the old ranking still stands, or nothing if it stands nowhere.
    """
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    entered, name = Entrant.objects.filter(run__version=version), entrants.as_typed(name)
    why = "" if reason is None else published_reason(reason, "the entrant is not ranked")
    if not entered.filter(setup__data__name=name).update(unranked_by_owner=why):
        names = sorted({entrant.setup.facts.name for entrant in entered})
        raise Refusal(Code.NOT_FOUND, f"{version} has no entrant {name[:80]!r}.", f"It has: {some(names) or 'none'}.")
    return " ".join(filter(None, (say(version) for say in registry.after_unranking)))
