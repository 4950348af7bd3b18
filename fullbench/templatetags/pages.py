"""Tags and filters that every template has."""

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
    return f"{number:,}"


@register.filter
def price(amount: str | None) -> str:
    """Of a decimal string of dollars, exactly."""
    whole, _, cents = (amount or "").partition(".")
    return f"${whole}.{cents:0<2}" if cents else f"${whole}" if whole else "unknown"


@register.filter
def some(names: list[str]) -> str:
    return text.format_list(names, 2)


@register.filter
def lines(names: Iterable[str]) -> str:
    return text.sanitize("\n".join(names))


@register.filter
def roughly(seconds: float) -> str:
    minutes = round(seconds / 60)
    return (
        "under a minute" if minutes < 1 else f"about {minutes} min" if minutes < 100 else f"about {minutes / 60:.0f} h"
    )


@register.inclusion_tag("forms/button.html", takes_context=True)
def button(context: template.Context, name: str, label: str, style: str = "", about: str = "") -> dict[str, Any]:
    """The button for one of the page's actions, or why it cannot be used. `about` names its row."""
    return {"name": name, "label": label, "style": style, "about": about, "why": context["page"].disabled_reason(name)}


@register.simple_tag
def site_facts() -> dict[str, bool | str]:
    return {
        "is_open": settings.SIGN_UP == "open",
        "is_local": not settings.ORIGIN,
        "contact": settings.CONTACT,
        "has_mail": bool(settings.MAIL),
        "has_github": bool(settings.GITHUB_CLIENT_ID),
    }
