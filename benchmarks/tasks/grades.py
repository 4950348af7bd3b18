"""The rules that grade a valid task as sound, doubtful or unfair, from its spec and its evidence. They do no I/O."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum

from benchmarks.tasks.evidence import Behaviour, Demand, DemandKind, Evidence, Strength
from benchmarks.tasks.source_code import words
from fullbench.util.text import format_count, format_list
from fullbench.util.values import Value

# Under this heading, a finished draft lists what the tests check.
BEHAVIOURS_HEADING = "## Expected behaviour"
# With fewer wrong lines than this, the share that is caught says little.
_MIN_WRONG_LINES = 3


class Grade(StrEnum):
    """How far a task's verdicts can be trusted."""

    # Nothing was found against it.
    SOUND = "sound"
    # A right fix may fail, or a wrong one may pass.
    DOUBTFUL = "doubtful"
    # A fix that is right by the spec does fail. The task stays out of new versions and of evaluations.
    UNFAIR = "unfair"


class ReasonCode(StrEnum):
    """The reasons why a task is not sound."""

    UNSTATED_NAME = "unstated_name"
    PRIVATE_NAME = "private_name"
    UNSTATED_WORDING = "unstated_wording"
    UNSTATED_BEHAVIOUR = "unstated_behaviour"
    SKIPPED_TESTS = "skipped_tests"
    WEAK_TESTS = "weak_tests"
    NO_REGRESSION_TESTS = "no_regression_tests"


NEXT_STEPS = {
    ReasonCode.UNSTATED_NAME: "Give the name in the spec.",
    ReasonCode.PRIVATE_NAME: "Exclude the task, or keep it as doubtful with the name and its purpose in the spec.",
    ReasonCode.UNSTATED_WORDING: "Give the wording in the spec.",
    ReasonCode.UNSTATED_BEHAVIOUR: "Describe that behaviour in the spec.",
    ReasonCode.SKIPPED_TESTS: "Give the tests what they need, in the settings, or exclude the task.",
    ReasonCode.WEAK_TESTS: "Read the wrong fixes that pass, and exclude the task if they matter.",
    ReasonCode.NO_REGRESSION_TESTS: "Exclude the task, or have the operator raise FULLBENCH_SUITE_SECONDS.",
}


class Reason(Value):
    """One finding against a task."""

    code: ReasonCode
    message: str
    # The grade that this reason alone would give.
    grade: Grade

    @property
    def next_step(self) -> str:
        return NEXT_STEPS[self.code]


class Assessment(Value):
    """A task's grade, with its reasons, the gravest first."""

    grade: Grade
    reasons: tuple[Reason, ...]
    strength: Strength


def assess(evidence: Evidence, statement: str, trace: Mapping[str, str] | None = None) -> Assessment:
    """Grades a task. `trace` has, for each fail-to-pass test, the sentence that asks for it, if one does."""
    reasons = [
        *filter(None, (_demand_reason(demand, statement) for demand in evidence.demands)),
        *(_trace_reasons(trace) if trace else _behaviour_reasons(evidence, statement)),
        *_skipped_reasons(evidence),
        *_strength_reasons(evidence.strength),
        *_regression_reasons(evidence),
    ]
    reasons.sort(key=lambda reason: reason.grade != Grade.UNFAIR)
    grade = reasons[0].grade if reasons else Grade.SOUND
    return Assessment(grade=grade, reasons=tuple(reasons), strength=evidence.strength)


def _demand_reason(demand: Demand, statement: str) -> Reason | None:
    if demand.is_given_by(statement):
        if demand.kind != DemandKind.PRIVATE_NAME:
            return None
        message = f"The tests use the private name `{demand.text}`, so a fix must be built as upstream's is."
        return Reason(code=ReasonCode.PRIVATE_NAME, message=message, grade=Grade.DOUBTFUL)
    verb = "need" if demand.is_confirmed else "seem to need"
    code, what = {
        DemandKind.NAME: (ReasonCode.UNSTATED_NAME, f"the name `{demand.text}`"),
        DemandKind.PRIVATE_NAME: (ReasonCode.PRIVATE_NAME, f"the private name `{demand.text}`"),
        DemandKind.WORDING: (ReasonCode.UNSTATED_WORDING, f'the wording "{" … ".join(demand.phrases)}"'),
    }[demand.kind]
    message = f"The tests {verb} {what}, which the spec does not give."
    return Reason(code=code, message=message, grade=Grade.UNFAIR if demand.is_confirmed else Grade.DOUBTFUL)


def _trace_reasons(trace: Mapping[str, str]) -> Iterator[Reason]:
    # A test that no sentence asks for has stopped deciding, so it counts against the task only if none is left.
    if not any(trace.values()):
        message = f"No sentence of the spec asks for any fail-to-pass test: {format_list(list(trace), 3)}."
        yield Reason(code=ReasonCode.UNSTATED_BEHAVIOUR, message=message, grade=Grade.UNFAIR)


def _behaviour_reasons(evidence: Evidence, statement: str) -> Iterator[Reason]:
    unstated = [behaviour for behaviour in evidence.behaviours if not _is_stated(behaviour, statement)]
    if unstated:
        tests = [behaviour.tests[0] for behaviour in unstated]
        message = f"The spec does not seem to say what is checked by {format_list(tests, 3)}."
        yield Reason(code=ReasonCode.UNSTATED_BEHAVIOUR, message=message, grade=Grade.DOUBTFUL)


def _is_stated(behaviour: Behaviour, statement: str) -> bool:
    """Tells whether a spec shows a behaviour's example or description, or speaks of it in the words of its name."""
    flat = " ".join(statement.split())
    if any(text and " ".join(text.split()) in flat for text in (behaviour.example, behaviour.description)):
        return True
    # A test's bare name in the list of behaviours says that something is checked, but not what is expected.
    prose = re.sub(rf"(?ms)^{BEHAVIOURS_HEADING}$.*?(?=^## |\Z)", "", statement)
    spec_words = words.key_words(prose)
    if title_words := list(filter(None, map(words.key_words, behaviour.titles))):
        return any(2 * len(each & spec_words) >= len(each) for each in title_words)
    # A name such as test_issue_12 says nothing, so the spec must speak of what is in the test.
    return len(spec_words.intersection(behaviour.source_words)) >= min(2, len(behaviour.source_words))


def _skipped_reasons(evidence: Evidence) -> Iterator[Reason]:
    if tests := list(evidence.skipped_tests):
        message = (
            f"{format_count(len(tests), 'test')} of the commit's did not run, so a part of the spec may go unchecked: "
            f"{format_list(tests, 2)}."
        )
        yield Reason(code=ReasonCode.SKIPPED_TESTS, message=message, grade=Grade.DOUBTFUL)


def _regression_reasons(evidence: Evidence) -> Iterator[Reason]:
    if evidence.lacks_regression_tests:
        message = "The whole suite is too slow to run, and no test is left to notice a patch that breaks other code."
        yield Reason(code=ReasonCode.NO_REGRESSION_TESTS, message=message, grade=Grade.DOUBTFUL)


def _strength_reasons(strength: Strength) -> Iterator[Reason]:
    wrong_lines = [survivor for survivor in strength.survivors if survivor.has_wrong_line]
    flipped = [survivor for survivor in wrong_lines if survivor.is_flipped_condition]
    # A moved bound or a changed constant often behaves just as the fix does, so a few survivors prove little.
    is_most = strength.wrong_lines >= _MIN_WRONG_LINES and 3 * len(wrong_lines) > 2 * strength.wrong_lines
    if flipped or is_most:
        message = (
            f"The tests pass the fix {(flipped or wrong_lines)[0].description}. "
            f"They caught {strength.caught} of {format_count(strength.tried, 'wrong fix', 'wrong fixes')}."
        )
        yield Reason(code=ReasonCode.WEAK_TESTS, message=message, grade=Grade.DOUBTFUL)
