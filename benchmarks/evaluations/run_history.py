"""An evaluation's cells, which of them have verdicts already, and what the rest can cost. Nothing here writes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.db.models import Avg, QuerySet

from benchmarks.evaluations import run_reference, setup_descriptions
from benchmarks.evaluations.config.evaluation_file import EvaluationFile
from benchmarks.evaluations.config.matrix import Contender
from benchmarks.models import Benchmark
from benchmarks.runs.costs.caps import Caps, caps_for, cost_in_words
from benchmarks.runs.execution import shared_cells
from benchmarks.runs.models import Attempt, Run, Setup
from benchmarks.runs.setups import credentials
from benchmarks.runs.versions import task_selection
from benchmarks.scoring import intervals
from benchmarks.tasks.models import Task
from fullbench.credits import ledger
from fullbench.jobs.models import JobQuerySet
from fullbench.util.text import format_count, parse_dollars
from fullbench.util.values import Value, digest_of
from sandboxes.providers.protocol import Provider


@dataclass(frozen=True)
class Cell:
    """One setup on one task, once."""

    contender: Contender
    task: Task
    repetition: int
    identity: str


class PlannedSetup(Value):
    name: str
    identity: str
    about: tuple[str, ...]
    texts: tuple[str, ...]
    cells: int
    reused: int


class Summary(Value):
    evaluation: str
    setups: tuple[PlannedSetup, ...]
    tasks: tuple[str, ...]
    attempts: int
    cells: int
    reused: int
    to_run: int
    resumes: int | None
    credits: int
    # In microdollars. None is unknown.
    expected_microdollars: int | None
    most_microdollars: int | None
    # The budget that would hold. None if it has no model cost.
    budget_microdollars: int | None
    missing_keys: tuple[str, ...]
    in_words: tuple[str, ...]
    cautions: tuple[str, ...]
    confirmed_estimate: str


@dataclass(frozen=True)
class Plan:
    benchmark: Benchmark
    name: str
    text: str
    file: EvaluationFile
    setups: list[Contender]
    tasks: list[Task]
    cells: list[Cell]
    # The budget that was asked for, if one was. `caps` has the one that holds.
    budget: int | None
    # How many tasks are left out only because they are not ready yet.
    waiting: int

    @property
    def reference(self) -> run_reference.Reference | None:
        return (
            None
            if self.benchmark.reference is None
            else run_reference.Reference.model_validate(self.benchmark.reference)
        )

    def card(self, accepted: str) -> dict[str, Any] | None:
        setups = [each.facts for each in self.setups]
        return run_reference.card(self.reference, setups, self.file.attempts, accepted) if self.reference else None

    def afresh(self) -> "Plan":
        """With nothing remembered of which cells have verdicts."""
        return replace(self)

    @cached_property
    def verdicts(self) -> dict[str, int]:
        """By a cell's identity: the first attempt of this benchmark that got a verdict on it."""
        wanted = {cell.identity for cell in self.cells}
        return {cell: pk for cell, pk in shared_cells.reusable_verdicts(self.benchmark).items() if cell in wanted}

    @cached_property
    def to_run(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.identity not in self.verdicts]

    @cached_property
    def active(self) -> list[Contender]:
        wanted = {cell.contender.facts.name for cell in self.to_run}
        return [each for each in self.setups if each.facts.name in wanted]

    @cached_property
    def providers(self) -> list[Provider]:
        return list({s.provider.name: s.provider for each in self.active for s in each.steps if s.is_paid}.values())

    @cached_property
    def unfinished(self) -> Run | None:
        """Its newest run, if that has these very cells and lacks the same verdicts."""
        run = evaluation_runs(self.benchmark).filter(version__evaluation=self.name).last()
        if (
            not run
            or not self.to_run
            or set(run.ungraded_attempts().values_list("cell", flat=True)) != {c.identity for c in self.to_run}
        ):
            return None
        same = {(cell.identity, cell.contender.facts.name) for cell in self.cells}
        return run if set(run.attempts().values_list("cell", "entrant__setup__data__name")) == same else None

    @cached_property
    def caps(self) -> Caps:
        left = Counter(cell.contender.facts.name for cell in self.to_run)
        limit = parse_dollars(self.file.limit) if self.file.limit else None
        return caps_for([(each, left[each.facts.name]) for each in self.active], self.budget, limit, self.unfinished)

    @cached_property
    def _billed(self) -> list[Contender]:
        return [each for each in self.active if each.provider and not all(step.is_free for step in each.steps)]

    def summary(self) -> Summary:
        workspace, run = self.benchmark.workspace, self.unfinished
        left = {each.facts.name: sum(cell.contender is each for cell in self.to_run) for each in self.setups}
        each_has = len(self.tasks) * self.file.attempts
        credits = (
            ledger.unreserved(run.ungraded_attempts()).count() if run else len(self.to_run)
        ) * self.benchmark.prices.attempt
        keyless = [each for each in self.providers if not credentials.has_key(workspace, each)]
        expected = self._expected_cost(left)
        return Summary(
            evaluation=self.name,
            setups=tuple(
                PlannedSetup(
                    name=f.name,
                    identity=f.identity,
                    about=setup_descriptions.describe_setup(f),
                    texts=tuple(setup_descriptions.describe_prompts(f)),
                    cells=each_has,
                    reused=each_has - left[f.name],
                )
                for f in (each.facts for each in self.setups)
            ),
            tasks=tuple(task.commit.sha for task in self.tasks),
            attempts=self.file.attempts,
            cells=len(self.cells),
            reused=len(self.cells) - len(self.to_run),
            to_run=len(self.to_run),
            resumes=run.number if run else None,
            credits=credits,
            expected_microdollars=expected,
            most_microdollars=self.caps.most_microdollars if self._billed else 0,
            budget_microdollars=self.caps.budget_microdollars,
            missing_keys=tuple(each.key_variable for each in keyless if not credentials.is_key_optional(each)),
            in_words=tuple(self._in_words(expected, credits)),
            cautions=tuple(dict.fromkeys(self._cautions(keyless))),
            confirmed_estimate=digest_of(
                [
                    self.benchmark.pk,
                    [cell.identity for cell in self.cells],
                    str(self.caps.budget_microdollars),
                    self.benchmark.prices.attempt,
                ]
            ),
        )

    def _expected_cost(self, left: dict[str, int]) -> int | None:
        """Returns the likely cost in microdollars, or None if a setup has never run on this benchmark."""
        ours = Attempt.objects.filter(task__version__benchmark=self.benchmark, graded__traffic__is_priced=True)
        means = dict(ours.values_list("entrant__setup").annotate(Avg("graded__microdollars")))
        usual = {setup.facts.identity: means[setup.pk] for setup in Setup.objects.filter(pk__in=means)}
        total = 0.0
        for each in self._billed:
            if (mean := usual.get(each.facts.identity)) is None:
                return None
            total += mean * left[each.facts.name]
        return round(total)

    def _in_words(self, expected: int | None, credits: int) -> Iterator[str]:
        sizes = [
            format_count(len(self.setups), "setup"),
            format_count(len(self.tasks), "task"),
            format_count(self.file.attempts, "attempt"),
        ]
        reused, rest = (
            len(self.cells) - len(self.to_run),
            f", in run {self.unfinished.number}" if self.unfinished else "",
        )
        cells = format_count(len(self.cells), "cell")
        yield f"{cells} ({' × '.join(sizes)}): {reused:,} reused, {len(self.to_run):,} to run{rest}."
        yield from cost_in_words(expected, self.caps) if self._billed else ["It has no model cost."]
        if credits:
            balance = ledger.balance(self.benchmark.workspace)
            yield f"Credits, for sandboxes: {credits:,} of the {balance:,} that you have."
        width = intervals.width_at_half(len(self.tasks)) / 1e4
        yield f"With {format_count(len(self.tasks), 'task')}, the interval at 50% is about {width:.0f} points wide."

    def _shared_cells(self) -> Iterator[str]:
        wanted = {cell.identity for cell in self.to_run}
        theirs = JobQuerySet[Attempt](Attempt).filter(task__version__benchmark=self.benchmark).open()
        rows = theirs.exclude(entrant__run=self.unfinished).values_list("entrant__run__number", "cell")
        for number, shared in Counter(number for number, cell in rows if cell in wanted).items():
            yield f"Run {number} is unfinished, and has {format_count(shared, 'cell')} of these. Each runs once, for both."

    def _cautions(self, keyless: Sequence[Provider]) -> Iterator[str]:
        if reference := self.reference:
            yield from map(
                str, run_reference.deviations(reference, [each.facts for each in self.setups], self.file.attempts)
            )
            if reference.strict:
                yield "The tasks' reference is strict, so a run that differs from it needs --accept-deviations."
        yield from self._shared_cells()
        if self.waiting:
            yield f"Left out, since they are not ready: {format_count(self.waiting, 'task')}."
        for step in (step for each in self.active for step in each.steps):
            yield from filter(None, [step.caution])
            if step.entry and step.entry.is_withdrawn:
                yield f"The offer of {step.facts.model} is recorded as no longer available."
            elif step.entry and step.entry.offer_quotas:
                source, day = step.entry.offer_source or "no source", step.entry.terms_checked or "on no known date"
                yield f"{step.facts.model} has quotas: {step.entry.offer_quotas} ({source}, checked {day})."
        for each in keyless:
            yield f"There is no key for {each.title}" + (
                ", so none will be sent." if credentials.is_key_optional(each) else "."
            )


def evaluation_runs(benchmark: Benchmark) -> QuerySet[Run]:
    return (
        Run.objects.filter(version__benchmark=benchmark)
        .exclude(version__evaluation="")
        .select_related("version__benchmark")
    )


def chosen_tasks(run: Run) -> list[str]:
    """The run's tasks, as they can be typed, if they are not simply all that are ready."""
    own = dict(run.version.tasks.values_list("task", "task__commit__sha"))
    is_all = set(own) == {task.pk for task in task_selection.ready_tasks(run.version.benchmark)}
    return [] if is_all else [sha[:12] for sha in own.values()]
