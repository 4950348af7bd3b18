"""The tags and filters that every template has."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.conf import settings

from fullbench.util import text

register = template.Library()
register.filter("dollars", text.format_dollars)
register.filter("count", text.format_count)


@register.filter
def thousands(number: int) -> str:
    """Formats a number with commas between its thousands."""
    return f"{number:,}"


@register.filter
def price(amount: str | None) -> str:
    """Formats a decimal string of dollars with no rounding, such as "$3", "$0.50" or "$0.125".

    Returns "unknown" for None or an empty string.
    """
    whole, _, fraction = (amount or "").partition(".")
    if fraction:
        return f"${whole}.{fraction:0<2}"
    return f"${whole}" if whole else "unknown"


@register.filter
def some(names: list[str]) -> str:
    """Formats a list as its first two names and a count of the rest, such as "a, b and 3 more"."""
    return text.format_list(names, 2)


@register.filter
def lines(names: Iterable[str]) -> str:
    """Joins names with line breaks, and removes terminal colours and control characters from the result."""
    return text.sanitize("\n".join(names))


@register.filter
def roughly(seconds: float) -> str:
    """Formats a duration approximately, such as "about 5 min"."""
    minutes = round(seconds / 60)
    if minutes < 1:
        return "under a minute"
    if minutes < 100:
        return f"about {minutes} min"
    return f"about {minutes / 60:.0f} h"


@register.inclusion_tag("forms/button.html", takes_context=True)
def button(context: template.Context, name: str, label: str, style: str = "", about: str = "") -> dict[str, Any]:
    """Renders the button for the web page's action called `name`, disabled with a reason if it cannot be used.

    For a button in a table, `about` tells screen readers which row the button acts on.
    """
    reason = context["page"].disabled_reason(name)
    return {"name": name, "label": label, "style": style, "about": about, "reason": reason}


@register.simple_tag
def site_settings() -> dict[str, bool | str]:
    """Returns the site's settings that account templates need, such as whether sign-up is open and mail is set up."""
    return {
        "is_open": settings.SIGN_UP == "open",
        "is_local": not settings.ORIGIN,
        "contact": settings.CONTACT,
        "has_mail": bool(settings.MAIL),
        "has_github": bool(settings.GITHUB_CLIENT_ID),
    }
