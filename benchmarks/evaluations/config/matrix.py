"""Expanding an evaluation's blocks into setups."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from benchmarks.evaluations import setup_descriptions
from benchmarks.evaluations.config import allowed_hosts, named_files, step_resolver
from benchmarks.evaluations.config.evaluation_file import Block, EvaluationFile, Step
from benchmarks.evaluations.config.step_resolver import Misfit, Routed
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setup_facts import AgentFacts, EvaluatedFacts
from benchmarks.runs.setups import credentials
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.prompts import PLACEHOLDER
from benchmarks.runs.setups.resolver import ResolvedSetup
from benchmarks.tasks.models import Task
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import parse_dollars
from fullbench.util.yaml_files import Document, KeyPath
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Workspace
from mining.models import Source


@dataclass(frozen=True)
class Contender(ResolvedSetup):
    facts: EvaluatedFacts
    steps: tuple[Routed, ...] = ()
    # The variables of the keys that are not stored; or of them all, if each is.
    key_variables: tuple[str, ...] = ()

    @property
    def is_priced(self) -> bool:
        return all(step.prices.can_be_capped for step in self.steps)

    def as_model_fields(self) -> dict[str, Any]:
        earlier = [step.prices.as_json() for step in self.steps[:-1]]
        return super().as_model_fields() | {"key_variable": " ".join(self.key_variables), "earlier_prices": earlier}


class Matrix:
    def __init__(
        self,
        document: Document,
        file: EvaluationFile,
        workspace: Workspace,
        source: Source | None,
        tasks: Sequence[Task] = (),
    ) -> None:
        """`tasks` are the ready tasks that it would run on, as far as they are known."""
        self._document, self._file, self._workspace, self._source = document, file, workspace, source
        self._tasks = tasks
        self._catalogue = list(CatalogueEntry.objects.all())

    def setups(self) -> list[Contender]:
        found: dict[str, tuple[int, Contender]] = {}
        for at, block in enumerate(self._file.blocks):
            for each in self._of_block(block, ("blocks", at)):
                if found.setdefault(each.facts.identity, (at, each))[0] != at:
                    raise self._document.refusal(
                        ("blocks", at), f"{each.facts.name} is a setup of an earlier block too."
                    )
        contenders = [each for _, each in found.values()]
        if len({step.is_paid for each in contenders for step in each.steps}) > 1:
            raise Refusal(
                Code.MIXED_DEMO, "Made-up models and real ones cannot share an evaluation.", "Run them apart."
            )
        return _named_apart(contenders)

    def _of_block(self, block: Block, place: KeyPath) -> Iterator[Contender]:
        approved = sorted({*self._hosts(self._file.hosts, ()), *self._hosts(block.hosts, place)})
        if block.tool in CONTROLS:
            if other := sorted(block.model_fields_set - {"tool"}):
                raise self._document.refusal((*place, other[0]), "A control takes no other key.")
            yield self._contender(block.tool, [], [])
            return
        steps = block.all_steps()
        for at, step in enumerate(steps):
            self._require_named_files(step, (*place, "steps", at) if block.steps else place)
        names = [step.name or f"step {at}" for at, step in enumerate(block.steps, 1)] or [""]
        choices = [
            [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
            for axes in (step.axes() for step in steps)
        ]
        for chosen in product(*choices):
            routed, said = [], []
            for at, (step, own, name) in enumerate(zip(steps, chosen, names, strict=True)):
                try:
                    routed.append(
                        self._checked(
                            step_resolver.route(step, own, name, approved, self._catalogue, self._workspace.is_local),
                            at,
                        )
                    )
                except Misfit as misfit:
                    where = (*place, *(("steps", at) if block.steps else ()), *misfit.key)
                    raise self._document.refusal(where, str(misfit), misfit.code, *misfit.next_steps) from None
                varying = [
                    axis
                    for axis, values in step.axes().items()
                    if len(values) > 1 and (axis != "model" or block.name or name)
                ]
                said += [f"{name} {_in_a_name(axis, own[axis])}".strip() for axis in varying]
            usual = " → ".join(names) or f"{block.tool}:{routed[0].facts.model}"
            yield self._contender((block.name or usual) + (f" ({', '.join(said)})" if said else ""), routed, approved)

    def _require_named_files(self, step: Step, place: KeyPath) -> None:
        for name, values in step.options.items():
            for at, value in enumerate(values):
                if problem := named_files.problem_with_option(name, value, self._tasks):
                    raise self._document.refusal((*place, "options", name, at), problem)

    def _checked(self, step: Routed, position: int) -> Routed:
        if self._file.free and not step.is_free:
            why = (
                "is no longer available" if step.facts.access_class == "free_tier" else "is not recorded as a free tier"
            )
            cure = "Staff record offers in the admin's catalogue."
            raise Misfit(
                f"The run is declared free, and {step.facts.model} at {step.provider.title} {why}.",
                "model",
                code=Code.NOT_FREE,
                next_steps=[cure],
            )
        if (self._file.budget or self._limit([step])) and not step.prices.can_be_capped:
            raise Misfit(
                f"{step.facts.model} has no price to cap.",
                "model",
                code=Code.PRICE_UNKNOWN,
                next_steps=["Give it `prices`."],
            )
        if not position and "previous" in PLACEHOLDER.findall(step.facts.prompt):
            raise Misfit("No step comes before this one, so it has no {{previous}}.", "prompt")
        return step

    def _hosts(self, typed: Sequence[str], place: KeyPath) -> Iterator[str]:
        for at, host in enumerate(typed):
            try:
                yield allowed_hosts.approved(host, self._source, self._workspace.is_local)
            except Refusal as refusal:
                raise self._document.refusal(
                    (*place, "hosts", at), refusal.message, refusal.code, *refusal.next_steps
                ) from None

    def _limit(self, steps: Sequence[Routed]) -> int | None:
        held = (provider_keys.find_key(self._workspace, step.provider.name) for step in steps if step.is_paid)
        own = parse_dollars(self._file.limit) if self._file.limit and steps else None
        return min(filter(None, [own, *(key.limit_microdollars for key in held if key)]), default=None)

    def _contender(self, name: str, steps: list[Routed], approved: list[str]) -> Contender:
        last, limit = steps[-1] if steps else None, self._limit(steps)
        if limit and (unpriced := [step.facts.model for step in steps if not step.prices.can_be_capped]):
            raise Refusal(
                Code.PRICE_UNKNOWN,
                f"A key's limit holds for {name}, and {unpriced[0]} has no price.",
                "Give it `prices`.",
            )
        facts = EvaluatedFacts(
            name=name[:200],
            agent=last and AgentFacts(**{field: getattr(last.facts, field) for field in AgentFacts.model_fields}),
            steps=tuple(step.facts for step in steps),
            hosts=tuple(approved),
            image_definitions=(),
            limits=(),
            agent_seconds=self._file.minutes * 60,
            limit_microdollars=limit,
            limit_tokens=self._file.token_limit if steps else None,
        )
        if not last:
            return Contender(facts)
        paid = {step.provider.key_variable: step.provider for step in steps if step.is_paid}
        unstored = [variable for variable, each in paid.items() if not credentials.is_stored(self._workspace, each)]
        provider = last.provider if paid else None
        if paid:
            facts = facts.with_default_limit(is_priced=all(step.prices.can_be_capped for step in steps))
        return Contender(
            facts,
            provider,
            bool(paid) and not unstored,
            last.prices,
            steps=tuple(steps),
            key_variables=tuple(sorted(unstored or paid)),
        )


def _in_a_name(axis: str, value: str) -> str:
    forms = {"version": f"v{value}", "instructions": f"instructions {value}" if value.isdigit() else value}
    return setup_descriptions.option(axis.removeprefix("options."), value) if "." in axis else forms.get(axis, value)


def _named_apart(contenders: list[Contender]) -> list[Contender]:
    """By their efforts, providers or versions where that is enough, and otherwise by number."""
    for field in ("effort", "provider", "client_version", ""):
        alike: dict[str, list[Contender]] = {}
        for each in contenders:
            alike.setdefault(each.facts.name, []).append(each)
        seen: Counter[str] = Counter()
        renamed = []
        for each in contenders:
            seen[name := each.facts.name] += 1
            values = {getattr(other.facts.agent, field, "") for other in alike[name]}
            mark = getattr(each.facts.agent, field, "") if field else f"no. {seen[name]}"
            if mark and len(values if field else alike[name]) > 1:
                each = replace(each, facts=each.facts.model_copy(update={"name": f"{name} ({mark})"}))
            renamed.append(each)
        contenders = renamed
    return contenders
