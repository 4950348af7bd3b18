from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from benchmarks.reports import figures
from benchmarks.tasks import states
from fullbench.util.text import sanitize

_DIFF_LINES = {"diff --git": "file", "+++ ": "about", "--- ": "about", "@@": "about", "+": "added", "-": "removed"}

register = template.Library()
register.filter(figures.percent)
register.filter(figures.bounds)
register.filter(figures.duration)


@register.filter
def along(ppm: int) -> str:
    """A place on the interval plot's axis."""
    return f"{ppm / 10_000:.2f}%"


@register.simple_tag
def demo_notice() -> str:
    return figures.DEMO_NOTICE


@register.filter
def as_text(content: bytes, most: int = 200_000) -> str:
    return sanitize(content[:most]) + (f"\n… and {len(content) - most:,} bytes more" if len(content) > most else "")


@register.filter
def diff(content: bytes) -> SafeString:
    """Each line in a span whose class says what kind it is."""
    lines = as_text(content).splitlines()
    kinds = (next((kind for start, kind in _DIFF_LINES.items() if line.startswith(start)), "") for line in lines)
    return format_html_join("", '<span class="{}">{}\n</span>', zip(kinds, lines, strict=True))


@register.filter
def standing(key: str) -> str:
    return states.STANDINGS[key]


@register.filter
def spec_state(key: str) -> str:
    return states.SPEC_STATES[key]


@register.filter
def verdict(key: str) -> str:
    return states.VALIDITIES[key]


@register.filter
def seconds(milliseconds: int) -> str:
    return figures.duration(milliseconds / 1000)
