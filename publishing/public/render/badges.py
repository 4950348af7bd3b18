"""The badge: who leads, in one line of SVG."""

import re
import unicodedata

from django.template.loader import render_to_string
from django.utils.text import Truncator
from PIL import ImageColor

from benchmarks.reports.figures import LeaderboardLine, percent
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import fonts

_USUAL = "#1760b0"
_MOST_PIXELS = 400
_SHORT_CAVEATS = {"small sample, tasks may be in training": "few tasks, maybe in training"}
# The names that badges go by elsewhere, and CSS lacks.
_NAMES = {"brightgreen": "#44cc11", "success": "#44cc11", "important": "#fe7d37", "critical": "#e05d44"}
_NAMES |= {"informational": "#007ec6", "inactive": "#9f9f9f"}


def colour(typed: str) -> str | None:
    """A name, or 3 or 6 hex digits with or without the #. None if it is neither."""
    name = typed.strip().lower().removeprefix("#")
    if not name or name in _NAMES:
        return _NAMES.get(name, _USUAL)
    is_hex = re.fullmatch(r"[0-9a-f]{3}|[0-9a-f]{6}", name)
    if not is_hex and name not in ImageColor.colormap:
        return None
    return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(f"#{name}" if is_hex else name))


def badge(edition: Edition, links: Links, fill: str | None = _USUAL) -> str:
    """With no colour that it can read, it is drawn all the same, and says so in its description."""
    snapshot = edition.snapshot
    caveats = {"small sample": snapshot.small_sample, "tasks may be in training": not snapshot.results.fresh_since}
    caveat = "demo, no model measured" if snapshot.demo else ", ".join(filter(caveats.get, caveats))
    label, message = f"{snapshot.page.address} ({caveat})" if caveat else snapshot.page.address, _message(edition)
    description = f"{label}: {message}"
    if _width(label) + _width(message) > _MOST_PIXELS - 28:
        label, message = _SHORT_CAVEATS.get(caveat, caveat) or "leaderboard", _short_message(edition)
    left = _width(label) + 14
    right = min(_width(message) + 14, _MOST_PIXELS - left)
    context = {
        "description": description,
        "label": label,
        "message": message,
        "fill": fill or _USUAL,
        "is_misread": not fill,
        "ink": "#000" if _luminance(fill or _USUAL) > 0.179 else "#fff",
        "left": left,
        "right": right,
    }
    return render_to_string("publishing/public/badge.svg", context)


def _message(edition: Edition) -> str:
    if not (leader := edition.leader) or not leader.interval:
        return "no entrant is ranked"
    lines = [line for line in edition.board.lines if line.row.rank]

    def name(line: LeaderboardLine) -> str:
        is_ambiguous = sum((other.title, other.by) == (line.title, "") for other in lines) > 1
        if line.by:
            return f"{Truncator(line.title).chars(32)} (by @{line.by})"
        return Truncator(line.label if is_ambiguous else line.title).chars(48)

    if len(sharing := edition.leaders) > 1:
        who = " and ".join(map(name, sharing)) if len(sharing) == 2 else f"{len(sharing)} entrants"
        return f"{who} share {percent(leader.interval.score)}"
    lead = f"{name(leader)} {percent(leader.interval.score)}"
    if not (tied := [line for line in lines if line.row.id in leader.row.tied_with]):
        return lead
    return f"{lead}, tied with {name(tied[0])}" + (f" and {len(tied) - 1} more" if len(tied) > 1 else "")


def _short_message(edition: Edition) -> str:
    """For a badge that would be too wide. Its description has the whole message."""
    if not (leader := edition.leader) or not leader.interval:
        return "no entrant is ranked"
    score = percent(leader.interval.score)
    if len(sharing := edition.leaders) > 1:
        return f"{len(sharing)} entrants share {score}"
    name = Truncator(leader.title).chars(20) + (" (contributed)" if leader.by else "")
    return f"{name} {score}{', tied' if leader.row.tied_with else ''}"


def _width(text: str) -> int:
    """The viewer's font is stretched to this, so it need only be near."""
    wide = sum(unicodedata.east_asian_width(sign) in "WF" for sign in text)
    return round(fonts.font(110).getlength(text) * 0.113) + 5 * wide


def _luminance(fill: str) -> float:
    """As WCAG defines it. At 0.179, black and white contrast with it equally."""
    parts = (part / 255 for part in ImageColor.getrgb(fill))
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
