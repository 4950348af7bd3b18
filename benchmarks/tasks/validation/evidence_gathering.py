"""Gathers the evidence for a valid task's grade: what its tests insist on, what they check, and their strength."""

import time
from collections.abc import Iterator

from benchmarks.tasks.evidence import Demand, DemandKind, Evidence
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import behaviours, leaks, spec_builder
from benchmarks.tasks.validation import demands, strength
from benchmarks.tasks.validation.checks import Check, CheckName, CheckResult
from benchmarks.tasks.validation.valid_runs import ValidRuns
from fullbench.util.text import format_list, sanitize
from sandboxes.workbench.base import TestRun

# Measuring strength goes on for about this share of the time that the checks took.
_SHARE_OF_TIME = 0.3
_MAX_SKIPPED_TESTS = 20


def gather_evidence(task: Task, runs: ValidRuns) -> Evidence:
    """Runs variants and mutants of a valid task's fix, and returns what they and the task's tests show."""
    started = time.monotonic()
    prepared = runs.task
    notes = spec_builder.interface_notes(prepared.project, prepared.recipe)
    statement = task.spec.text if task.spec else "\n".join(notes)
    solution = spec_builder.solution_of(task, prepared.project, prepared.recipe)
    found_demands = demands.find_demands(prepared, runs.grading, runs.run_all, statement)
    found_behaviours = behaviours.describe_behaviours(
        solution, runs.blueprint.fail_to_pass, runs.first.before.result.log
    )
    seconds_left = _SHARE_OF_TIME * runs.seconds - (time.monotonic() - started)
    return Evidence(
        demands=tuple(found_demands),
        behaviours=tuple(found_behaviours),
        skipped_tests=tuple(_skipped_tests(solution, runs.first.after))[:_MAX_SKIPPED_TESTS],
        lacks_regression_tests=runs.is_suite_too_slow and not runs.blueprint.pass_to_pass,
        strength=strength.measure_strength(prepared, runs.grading, seconds_left),
        seconds=time.monotonic() - started,
    )


def variants_check(evidence: Evidence) -> Check:
    """Returns the result of the check `accepts_variants`."""
    confirmed = [demand for demand in evidence.demands if demand.is_confirmed]
    if not confirmed:
        summary = "The tests need no private name, and no wording that the spec does not give."
        return Check(name=CheckName.ACCEPTS_VARIANTS, result=CheckResult.PASSED, summary=summary)
    summary = f"The tests fail the same fix with another {format_list(list(map(_describe, confirmed)), 3)}."
    log = "\n".join(demand.note for demand in confirmed)
    return Check(name=CheckName.ACCEPTS_VARIANTS, result=CheckResult.FLAGGED, summary=summary, log=log)


def _describe(demand: Demand) -> str:
    return f'wording for "{demand.text}"' if demand.kind == DemandKind.WORDING else f"name for `{demand.text}`"


def _skipped_tests(solution: leaks.Solution, run: TestRun) -> Iterator[str]:
    """Yields one id for each of the commit's tests of which every case was skipped, and each file skipped whole."""
    for test in solution.new_tests:
        ids = [each for each in run.statuses if test.is_named_by(each)]
        if ids and all(run.statuses[each] == "skipped" for each in ids):
            yield sanitize(ids[0])
    yield from (sanitize(path) for path in solution.test_files if path in run.skip_reasons)
