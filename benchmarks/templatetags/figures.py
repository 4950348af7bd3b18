from django import template

from benchmarks import figures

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
