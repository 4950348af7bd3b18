"""Renders a template of `publishing/public/` with the context that every HTML part of a page shares."""

from typing import Any

from django.template.loader import render_to_string

from publishing.public.editions import Edition
from publishing.public.links import Links


def render_html(template: str, edition: Edition, links: Links, **context: Any) -> str:
    """Renders a template of `publishing/public/` with the snapshot, leaderboard and links of a page's version.

    `context` may override `summary` and `card`, the text and image that social sites show with a link. By default they
    describe the leaderboard.
    """
    shared = {
        "edition": edition,
        "snapshot": edition.snapshot,
        "board": edition.board,
        "links": links,
        "summary": edition.summary,
        "card": links.absolute(links.number, "card"),
    }
    return render_to_string(f"publishing/public/{template}", shared | context)
