"""Renders a template of `publishing/public/` with the context that every HTML part of a page shares."""

from typing import Any

from django.template.loader import render_to_string

from publishing.public.editions import Edition
from publishing.public.links import Links


def render_html(template: str, edition: Edition, links: Links, **context: Any) -> str:
    """Renders one HTML part. `summary` and `card` describe it to social sites, and default to the leaderboard's."""
    shared = {
        "edition": edition,
        "snapshot": edition.snapshot,
        "board": edition.board,
        "links": links,
        "summary": edition.summary,
        "card": links.absolute(links.number, "card"),
    }
    return render_to_string(f"publishing/public/{template}", shared | context)
