"""What an evaluation's tries did, one by one and added up for a setup."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

from fullbench.util.values import Value


class Cause(StrEnum):
    """The reason why a try failed, in the order in which the reasons are tried."""

    TAMPERED = "tampered"
    MET_A_LIMIT = "met_a_limit"
    CHANGED_NOTHING = "changed_nothing"
    DID_NOT_BUILD = "did_not_build"
    BROKE_OTHER_TESTS = "broke_other_tests"
    PASSED_SOME = "passed_some_new_tests"
    MISSED_THE_FILES = "edited_other_files"
    PASSED_NONE = "passed_no_new_test"


CAUSE_PHRASES = {
    Cause.TAMPERED: "tampered with the tests",
    Cause.MET_A_LIMIT: "met a limit",
    Cause.CHANGED_NOTHING: "changed nothing",
    Cause.DID_NOT_BUILD: "did not build",
    Cause.BROKE_OTHER_TESTS: "broke other tests",
    Cause.PASSED_SOME: "passed some of the new tests",
    Cause.MISSED_THE_FILES: "edited none of the reference's files",
    Cause.PASSED_NONE: "passed none of the new tests",
}


class TrySummary(Value):
    """One try's use of its context and, once it is graded, what it did."""

    # The context's skills that it loaded, and MCP servers that it called, each with False for the others.
    skills: dict[str, bool] = {}
    servers: dict[str, bool] = {}
    cause: Cause | None = None
    # None if the patch was not kept.
    files: int | None = None
    lines: int | None = None
    reference_files: int = 0
    reference_lines: int = 0
    test_runs: int = 0


def add_up(summaries: Sequence[TrySummary]) -> dict[str, object]:
    """Returns the fields of a run record's Conduct, for a setup's graded tries."""
    measured = [each for each in summaries if each.files is not None]
    return {
        "attempts": len(summaries),
        "causes": Counter(each.cause for each in summaries if each.cause),
        "patches": len(measured),
        **{
            name: sum(getattr(each, name) for each in measured)
            for name in ("files", "lines", "reference_files", "reference_lines")
        },
        "test_runs": sum(each.test_runs for each in summaries),
        "ran_tests": sum(each.test_runs > 0 for each in summaries),
        "skills": _count_uses([each.skills for each in summaries]),
        "servers": _count_uses([each.servers for each in summaries]),
    }


def _count_uses(uses: Sequence[dict[str, bool]]) -> dict[str, int]:
    names = sorted({name for each in uses for name in each})
    return {name: sum(each.get(name, False) for each in uses) for name in names}
