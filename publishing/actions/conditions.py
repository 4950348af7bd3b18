"""What a version must have before it can be published."""

from dataclasses import dataclass

from django.conf import settings

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.runs.results.version_scores import Standings
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from mining.git import mirrors
from publishing.actions import creators
from publishing.models import Page
from sandboxes.diagnostics import egress

# Under these a page is labelled a small sample, whatever the operator allows.
_STANDARD = {"tasks": 50, "entrants": 2, "repetitions": 3}


@dataclass(frozen=True)
class Minimum:
    what: str
    has: int
    needs: int

    @property
    def is_met(self) -> bool:
        return self.has >= self.needs

    @property
    def label(self) -> str:
        return "Ranked entrants" if self.what == "entrants" else self.what.capitalize()


def require_public(benchmark: Benchmark, code: Code = Code.PRIVATE_BENCHMARK) -> None:
    """Refuses a private benchmark. Every public-only action asks this first, so that none advises a step in vain."""
    if benchmark.is_private:
        message = f"{benchmark} is private, so it can never be published: nobody else could check it."
        raise Refusal(code, message, "To publish results, make a public benchmark of a public repository.")


def require_publishable(version: Version, standings: Standings) -> None:
    if not standings.results.ranked:
        finish = NextStep("Finish a run.", f"fullbench run {version.benchmark} --entrant CLIENT:MODEL")
        raise Refusal(Code.NOBODY_RANKED, f"Version {version.number} has no ranked entrant.", finish)
    if short := unmet_minimums(standings):
        gaps = "; ".join(f"{each.what}: {each.has} of {each.needs}" for each in short)
        step = f"Add more, or publish it labelled as a small sample by setting {settings_to_meet(short)}."
        raise Refusal(Code.BELOW_MINIMUMS, f"Version {version.number} is under the minimums ({gaps}).", step)
    if names := unattested_entrants(standings):
        raise Refusal(Code.EGRESS_OPEN, f"{', '.join(names)} ran without attested closed egress.", "Run it again.")
    egress.require_closed()
    mirrors.require_readable(version.benchmark.source.repository)


def checklist(version: Version, standings: Standings) -> list[tuple[str, bool]]:
    """Each condition in words, with whether it is met, as far as is known without asking the forge."""
    benchmark = version.benchmark
    is_down = Page.objects.filter(benchmark=benchmark).exclude(taken_down_at=None).exists()
    return [
        ("The repository is public", not benchmark.is_private and not benchmark.source.hidden_since),
        ("An entrant is ranked", bool(standings.results.ranked)),
        *((f"{each.label}: {each.has:,}, and it needs {each.needs:,}", each.is_met) for each in minimums(standings)),
        ("Every ranked entrant ran with closed egress", not unattested_entrants(standings)),
        ("The workspace has a creator profile", creators.has_profile(benchmark.workspace)),
        *([("Staff have not taken the page down", False)] if is_down else []),
    ]


def minimums(standings: Standings) -> list[Minimum]:
    """None applies to a demonstration."""
    needed = {what: getattr(settings, f"MINIMUM_{what.upper()}") for what in _STANDARD}
    return [] if standings.is_demo else _against(standings, needed)


def unmet_minimums(standings: Standings) -> list[Minimum]:
    return [each for each in minimums(standings) if not each.is_met]


def settings_to_meet(short: list[Minimum]) -> str:
    """The settings under which those would be met, as they are typed before a command."""
    return " ".join(f"FULLBENCH_MINIMUM_{each.what.upper()}={each.has}" for each in short)


def is_small_sample(standings: Standings) -> bool:
    return not all(each.is_met for each in _against(standings, _STANDARD))


def unattested_entrants(standings: Standings) -> list[str]:
    ranked = {row.id for row in standings.results.ranked}
    return [
        entrant.name
        for entrant in standings.entrants
        if entrant.id in ranked and not all(ground.egress_attested for ground in entrant.grounds)
    ]


def _against(standings: Standings, needed: dict[str, int]) -> list[Minimum]:
    ranked = {row.id for row in standings.results.ranked}
    repetitions = [entrant.repetitions for entrant in standings.entrants if entrant.id in ranked]
    has = {
        "tasks": standings.results.all_tasks,
        "entrants": len(ranked),
        "repetitions": min(repetitions, default=needed["repetitions"]),
    }
    return [Minimum(what, has[what], needs) for what, needs in needed.items()]
