"""Template filters that format scores, durations, states and diffs."""

from collections.abc import Iterable

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from benchmarks.reports import figures
from benchmarks.reports.leaderboards import LeaderboardLine
from benchmarks.tasks import states
from fullbench.util.text import sanitize

# The CSS class of a diff's line, by how the line starts. The first match wins.
_DIFF_CLASSES = {"diff --git": "file", "+++ ": "header", "--- ": "header", "@@": "header", "+": "added", "-": "removed"}

register = template.Library()
register.filter(figures.percent)
register.filter(figures.bounds)
register.filter(figures.duration)


@register.filter
def axis_position(parts_per_million: int) -> str:
    """Converts a score in parts per million to a percentage such as "42.50%", for use as a position in an SVG plot."""
    return f"{parts_per_million / 10_000:.2f}%"


@register.filter
def have_ties(lines: Iterable[LeaderboardLine]) -> bool:
    """Returns True if any of these leaderboard lines is tied with another."""
    return any(line.row.tied_with for line in lines)


@register.simple_tag
def demo_notice() -> str:
    return figures.DEMO_NOTICE


@register.filter
def as_text(content: bytes, max_bytes: int = 200_000) -> str:
    """Returns the first `max_bytes` of a file as text that is safe to display, with a count of any bytes left out."""
    text = sanitize(content[:max_bytes])
    if len(content) > max_bytes:
        text += f"\n… and {len(content) - max_bytes:,} bytes more"
    return text


@register.filter
def diff(content: bytes) -> SafeString:
    """Returns the first 200,000 bytes of a patch as HTML, with each line in a span that the stylesheet colours."""
    lines = as_text(content).splitlines()
    return format_html_join("", '<span class="{}">{}\n</span>', ((_diff_class(line), line) for line in lines))


@register.filter
def standing_label(standing: str) -> str:
    return states.STANDINGS[standing]


@register.filter
def spec_state_label(state: str) -> str:
    return states.SPEC_STATES[state]


@register.filter
def validity_label(validity: str) -> str:
    return states.VALIDITIES[validity]


@register.filter
def duration_from_milliseconds(milliseconds: int) -> str:
    return figures.duration(milliseconds / 1000)


def _diff_class(line: str) -> str:
    return next((name for start, name in _DIFF_CLASSES.items() if line.startswith(start)), "")
