"""Words what a setup did: why its attempts failed, its patches' size, its test runs, and its use of its context."""

from collections.abc import Iterator

from benchmarks.evaluations.run_records import Conduct
from benchmarks.runs.results.summaries import CAUSE_PHRASES
from fullbench.util.text import format_count


def describe_conduct(conduct: Conduct) -> Iterator[str]:
    """Yields a sentence for each thing that is known of a setup's graded attempts."""
    if not conduct.attempts:
        return
    attempts = format_count(conduct.attempts, "attempt")
    if causes := sorted(conduct.causes.items(), key=lambda item: (-item[1], item[0])):
        yield f"Why it failed: {', '.join(f'{count:,} {CAUSE_PHRASES[cause]}' for cause, count in causes)}."
    if patches := conduct.patches:
        own = f"{conduct.files / patches:.1f} files and {conduct.lines / patches:.0f} lines"
        reference = f"{conduct.reference_files / patches:.1f} and {conduct.reference_lines / patches:.0f}"
        yield f"Its mean patch changes {own}, against the reference's {reference}."
    in_all = f", {format_count(conduct.test_runs, 'time')} in all" if conduct.test_runs else ""
    yield f"It ran the tests in {conduct.ran_tests:,} of {attempts}{in_all}."
    for verb, uses in (("loaded the skill", conduct.skills), ("called the MCP server", conduct.servers)):
        for name, count in uses.items():
            yield f"It {verb} {name} in {count:,} of {attempts}."
