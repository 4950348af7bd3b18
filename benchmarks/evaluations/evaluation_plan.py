"""The run plan of an evaluation: its cells, which of them have verdicts to reuse, and which are left to run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from benchmarks import credentials
from benchmarks.evaluations import run_history, run_reference
from benchmarks.evaluations.config.evaluation_file import EvaluationFile
from benchmarks.evaluations.models import Evaluation
from benchmarks.runs.costs import past_costs
from benchmarks.runs.execution import shared_cells
from benchmarks.runs.launch.run_plan import RunPlan
from benchmarks.runs.models import Attempt, Entrant, Run, Version, VersionTask
from benchmarks.runs.setup_facts import SetupFacts
from benchmarks.runs.setups.resolved import ResolvedSetup, ResolvedStep
from benchmarks.runs.versions import freezer
from benchmarks.scoring import power
from benchmarks.scoring.stopping import Rule
from benchmarks.tasks.models import Task
from fullbench.host import storage
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count
from fullbench.util.values import canonical_json, digest_of
from mining.dates import today
from sandboxes.clients import BUILT_IN_CLIENTS, installer


@dataclass(frozen=True)
class Cell:
    """One setup on one task in one repetition. Cells that have the same identity share a verdict."""

    setup: ResolvedSetup
    task: Task
    repetition: int
    identity: str
    # Decides the task's place in the order of the run. It is the same whatever other tasks there are.
    task_hash: str
    stage: int = 0


@dataclass(frozen=True, kw_only=True)
class EvaluationPlan(RunPlan):
    """A plan in which each cell of an evaluation reuses an earlier verdict, or else is run."""

    name: str
    text: str
    file: EvaluationFile
    tasks: list[Task]
    cells: list[Cell]
    # How many tasks are left out only because they are not ready yet.
    tasks_not_ready: int
    unfair_tasks: int = 0
    # Sentences on the tasks that a context gives away, and on contexts that are the same.
    context_cautions: tuple[str, ...] = ()
    # `cells` has only those that may still be needed. These are all, and the number of tasks in the whole evaluation.
    rule: Rule = field(default_factory=Rule)
    all_cells: Sequence[Cell] = ()
    all_tasks: int = 0
    # The person's reason for running although the setups differ from a strict run-reference.toml.
    deviations_accepted_because: str = ""

    @property
    def task_count(self) -> int:
        return len(self.tasks)

    @property
    def repetitions(self) -> int:
        return self.file.attempts

    @cached_property
    def verdicts(self) -> dict[str, int]:
        """The id of the first attempt with a reusable verdict on each of the plan's cells, by the cell's identity."""
        identities = {cell.identity for cell in self.cells}
        reusable = shared_cells.reusable_verdicts(self.benchmark)
        return {identity: attempt_id for identity, attempt_id in reusable.items() if identity in identities}

    @cached_property
    def cells_to_run(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.identity not in self.verdicts]

    @property
    def cells_reused(self) -> int:
        return len(self.cells) - len(self.cells_to_run)

    def find_resumable_run(self) -> Run | None:
        """Returns the evaluation's newest run if starting this plan would resume that run, and otherwise None.

        The run must have the plan's cells, and no others but those that the stopping rule is about to remove. Of the
        plan's cells, its ungraded ones must equal `cells_to_run`.
        """
        run = run_history.evaluation_runs(self.benchmark, self.name).last()
        if not run or not self.cells_to_run:
            return None
        ungraded = set(run.ungraded_attempts().values_list("cell", flat=True)) & {cell.identity for cell in self.cells}
        if ungraded != {cell.identity for cell in self.cells_to_run} or Rule(**run.stopping or {}) != self.rule:
            return None
        run_cells = set(run.attempts().values_list("cell", "entrant__setup__data__name", "stage"))
        needed, every = (
            {(cell.identity, cell.setup.name, cell.stage) for cell in cells} for cells in (self.cells, self.all_cells)
        )
        return run if needed <= run_cells <= every else None

    def count_attempts_left(self) -> dict[str, int]:
        return Counter(cell.setup.name for cell in self.cells_to_run)

    def mean_attempt_cost(self, setup: ResolvedSetup) -> float | None:
        return self._mean_costs.get(setup.facts.identity)

    def confirmation_digest(self) -> str:
        identities = [cell.identity for cell in self.cells]
        return digest_of([self.benchmark.pk, identities, str(self.caps.budget), self.benchmark.prices.attempt])

    def describe_size(self) -> str:
        cells = format_count(len(self.all_cells), "cell")
        setups = format_count(len(self.setups), "setup")
        tasks = format_count(self.task_count, "task")
        attempts = format_count(self.repetitions, "attempt")
        counts = f"{self.cells_reused:,} reused, {self.attempts_to_run:,} to run"
        resumed = f", in run {self.resumable_run.number}" if self.resumable_run else ""
        unneeded = len(self.all_cells) - len(self.cells)
        counts += f", {unneeded:,} not needed" if unneeded else ""
        return f"{cells} ({setups} × {tasks} × {attempts}): {counts}{resumed}."

    @property
    def detectable_difference(self) -> int:
        """The smallest true gap that the whole matrix would find four times in five, in parts per million."""
        return power.detectable_difference(self.all_tasks, self.repetitions, self._compared_setups)

    @property
    def _compared_setups(self) -> int:
        return sum(bool(setup.steps) for setup in self.setups)

    def describe_precision(self) -> list[str]:
        if self._compared_setups < 2:
            return super().describe_precision()
        tasks, attempts, setups = self.all_tasks, self.repetitions, self._compared_setups
        gap, with_tasks, with_attempts = (
            round(power.detectable_difference(*sizes, setups) / 1e4)
            for sizes in ((tasks, attempts), (2 * tasks, attempts), (tasks, 2 * attempts))
        )
        if gap == 100:
            sentences = [
                f"With {format_count(tasks, 'task')}, hardly any gap can be found. "
                "More tasks would help, and more attempts would not."
            ]
        else:
            sentences = [
                f"Setups must really differ by {gap} points for it to tell them apart four times in five. "
                f"With twice the tasks that is {with_tasks} points, and with twice the attempts {with_attempts}."
            ]
        if self.rule.stages > 1 and self.attempts_to_run:
            sentences.append("It stops as soon as the answer is in, so it may run far fewer cells.")
        return sentences

    def cautions(self) -> list[str]:
        cautions = [*self._reference_cautions(), *self._shared_cell_cautions(), *self.context_cautions]
        if self.tasks_not_ready:
            cautions.append(f"Left out, since they are not ready: {format_count(self.tasks_not_ready, 'task')}.")
        if self.unfair_tasks:
            cautions.append(f"Left out, since the audit finds them unfair: {format_count(self.unfair_tasks, 'task')}.")
        for setup in self.active_setups:
            for step in setup.steps:
                cautions += _step_cautions(step)
        for provider in self.providers_without_key:
            consequence = ", so none will be sent" if credentials.is_key_optional(provider) else ""
            cautions.append(f"There is no key for {provider.title}{consequence}.")
        return list(dict.fromkeys(cautions))

    def require_runnable(self) -> None:
        """Refuses a plan that lacks a provider key, or that departs from a strict reference setup with no reason given.

        The reference setup is the one in the run-reference.toml that imported tasks came with.
        """
        self._build_card()
        super().require_runnable()

    def prepare(self) -> None:
        """Checks that the plan can run, and that each client version that its setups name can be installed."""
        super().prepare()
        steps = [step.facts for setup in self.active_setups for step in setup.steps]
        for client, version in {(step.client, step.client_version) for step in steps if not step.manifest_digest}:
            installer.require_version(BUILT_IN_CLIENTS[client], version)

    def sibling_runs(self) -> QuerySet[Run]:
        return run_history.evaluation_runs(self.benchmark)

    def version_for_new_run(self) -> Version:
        """Creates the unnumbered version that holds the tasks of one run of the evaluation."""
        source = self.benchmark.source
        version = self.benchmark.versions.create(
            evaluation=self.name,
            agent_seconds=self.file.minutes * 60,
            since=source.since,
            until=source.until or today(),
            commits=len(self.tasks),
            ineligible={},
            exclusions=[],
            late_exclusions=0,
            late_edits=0,
        )
        VersionTask.objects.bulk_create(
            freezer.build_version_task(version, task, freezer.store_revision(task)) for task in self.tasks
        )
        return version

    def build_attempts(self, version: Version, entrants: Mapping[str, Entrant]) -> Iterator[Attempt]:
        """Yields an unsaved attempt for each cell. A cell with a verdict to reuse gets an already finished attempt."""
        version_tasks = {version_task.task_id: version_task for version_task in version.tasks.all()}
        graded_attempts = Attempt.objects.only("outcome", "verdict").in_bulk(self.verdicts.values())
        for cell in self.cells:
            attempt = Attempt(
                entrant=entrants[cell.setup.name],
                task=version_tasks[cell.task.pk],
                arm="a",
                repetition=cell.repetition,
                cell=cell.identity,
                stage=cell.stage,
            )
            if cell.identity in self.verdicts:
                original = graded_attempts[self.verdicts[cell.identity]]
                attempt.reused = original
                attempt.outcome = original.outcome
                attempt.verdict = original.verdict
                attempt.state = JobState.DONE
            yield attempt

    def on_start(self, run: Run) -> None:
        """Saves the plan's YAML text as the evaluation's current text, and the run's card, rule and contexts."""
        Evaluation.objects.store(self.benchmark, self.name, self.text)
        run.card = self._build_card()
        run.stopping = self.rule.as_json()
        contexts = [step.context for setup in self.setups for step in setup.steps if step.context]
        run.context_files = sorted({storage.put(canonical_json(context)) for context in contexts})
        run.context_cautions = list(self.context_cautions)
        run.save(update_fields=["card", "stopping", "context_files", "context_cautions"])

    @cached_property
    def _mean_costs(self) -> dict[str, float]:
        return past_costs.mean_costs_by_identity(self.benchmark)

    @property
    def _reference(self) -> run_reference.Reference | None:
        if self.benchmark.reference is None:
            return None
        return run_reference.Reference.model_validate(self.benchmark.reference)

    @property
    def _setup_facts(self) -> list[SetupFacts]:
        return [setup.facts for setup in self.setups]

    def _build_card(self) -> dict[str, Any] | None:
        if reference := self._reference:
            reason = self.deviations_accepted_because
            return run_reference.build_card(reference, self._setup_facts, self.repetitions, reason)
        return None

    def _reference_cautions(self) -> Iterator[str]:
        if reference := self._reference:
            yield from map(str, run_reference.find_deviations(reference, self._setup_facts, self.repetitions))
            if reference.strict:
                yield "The tasks' reference is strict, so a run that differs from it needs --accept-deviations."

    def _shared_cell_cautions(self) -> Iterator[str]:
        """Yields a warning for each other unfinished run that shares cells which this plan would run."""
        identities = {cell.identity for cell in self.cells_to_run}
        open_attempts = JobQuerySet[Attempt](Attempt).filter(task__version__benchmark=self.benchmark).open()
        rows = open_attempts.exclude(entrant__run=self.resumable_run).values_list("entrant__run__number", "cell")
        for number, count in Counter(number for number, cell in rows if cell in identities).items():
            cells = format_count(count, "cell")
            yield f"Run {number} is unfinished, and has {cells} of these. Each runs once, for both."


def _step_cautions(step: ResolvedStep) -> Iterator[str]:
    if step.caution:
        yield step.caution
    if step.is_withdrawn:
        yield f"The offer of {step.facts.model} is recorded as no longer available."
    elif step.entry and step.entry.offer_quotas:
        source = step.entry.offer_source or "no source"
        checked = step.entry.terms_checked or "on no known date"
        yield f"{step.facts.model} has quotas: {step.entry.offer_quotas} ({source}, checked {checked})."
