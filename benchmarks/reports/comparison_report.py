"""Says what the report of a comparison means for the change that it measured."""

from collections.abc import Sequence
from enum import StrEnum

from benchmarks.reports.evaluation_answers import Verdict
from benchmarks.reports.report_files import Section


class Change(StrEnum):
    """What a change to the agent files does. Of several comparisons, the first of these that any has is the whole's."""

    WORSE = "worse"
    BETTER = "better"
    UNRESOLVED = "unresolved"
    SAME = "same"
    UNCHANGED = "unchanged"


def judge(section: Section) -> tuple[Change, Section]:
    """Returns what a comparison shows, and its section with sentences about the change. Its first setup is the base."""
    answer = section.report.answer
    if answer.verdict == Verdict.NONE:
        conclusion = "The change could not be judged, since too few attempts were graded."
        errors = [error for line in section.report.lines for error in line.setup.errors]
        next_step = f"Mend this, and compare again. {errors[0]}" if errors else "Compare again, to run the rest."
        return Change.UNRESOLVED, section._replace(conclusion=conclusion, next_step=next_step)
    base, change = sorted(answer.scores.results.ranked, key=lambda row: row.id)
    if answer.verdict == Verdict.SAME:
        result = Change.SAME
        sentences = (
            f"The change makes no difference, within {answer.margin / 1e4:g} points.",
            "Keep it if you like it.",
        )
    elif answer.verdict == Verdict.UNRESOLVED:
        result = Change.UNRESOLVED
        sentences = ("Whether the change helps is unresolved.", answer.describe_finding_out())
    elif answer.scores.standing == [change]:
        result = Change.BETTER
        sentences = ("The change is better.", "Keep it.")
    else:
        result = Change.WORSE
        sentences = (
            "The change is worse.",
            "Read the patches of the tasks that they split on, and mend or drop the change.",
        )
    return result, section._replace(
        conclusion=sentences[0], trade_off=answer.describe_pair(change, base), next_step=sentences[1]
    )


def combine(changes: Sequence[Change]) -> Change:
    return next(change for change in Change if change in changes)
