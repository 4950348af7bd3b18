"""Renders a page's badge: one line of SVG that names the leader and its score."""

import re
import unicodedata

from django.template.loader import render_to_string
from django.utils.text import Truncator
from PIL import ImageColor

from benchmarks.reports.figures import percent
from benchmarks.reports.leaderboards import LeaderboardLine
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import fonts
from publishing.snapshot.suite_formats import PageSnapshot

_DEFAULT_COLOUR = "#1760b0"
# The colour names that other sites' badges use, and that CSS lacks.
_BADGE_COLOURS = {
    "brightgreen": "#44cc11",
    "success": "#44cc11",
    "important": "#fe7d37",
    "critical": "#e05d44",
    "informational": "#007ec6",
    "inactive": "#9f9f9f",
}
# In pixels. Each half of the badge has the padding.
_MAX_WIDTH = 400
_PADDING = 14
_SHORT_CAVEATS = {"small sample, tasks may be in training": "few tasks, maybe in training"}
# At this luminance, black text and white text have the same contrast.
_MIDDLE_LUMINANCE = 0.179


def parse_colour(text: str) -> str | None:
    """Returns "#rrggbb" for a badge colour given as a name, or as 3 or 6 hex digits with or without a #.

    Empty text gives the default blue, and any other text gives None.
    """
    name = text.strip().lower().removeprefix("#")
    if not name:
        return _DEFAULT_COLOUR
    if name in _BADGE_COLOURS:
        return _BADGE_COLOURS[name]
    if re.fullmatch(r"[0-9a-f]{3}|[0-9a-f]{6}", name):
        name = f"#{name}"
    elif name not in ImageColor.colormap:
        return None
    red, green, blue, *_ = ImageColor.getrgb(name)
    return f"#{red:02x}{green:02x}{blue:02x}"


def render_badge(edition: Edition, links: Links, colour: str | None = _DEFAULT_COLOUR) -> str:
    """Renders a page's badge as SVG, naming the leading entrant and its score.

    `colour` is None if the requested colour was not valid. The badge then has the default colour, and says so in its
    description.
    """
    address = edition.snapshot.address
    caveat = _caveat(edition.snapshot)
    label = f"{address} ({caveat})" if caveat else address
    message = _full_message(edition)
    description = f"{label}: {message}"
    if _text_width(label) + _text_width(message) + 2 * _PADDING > _MAX_WIDTH:
        label = _SHORT_CAVEATS.get(caveat, caveat) or "leaderboard"
        message = _short_message(edition)
    label_width = _text_width(label) + _PADDING
    fill = colour or _DEFAULT_COLOUR
    context = {
        "description": description,
        "label": label,
        "message": message,
        "label_width": label_width,
        "message_width": min(_text_width(message) + _PADDING, _MAX_WIDTH - label_width),
        "fill": fill,
        "text_colour": "#000" if _luminance(fill) > _MIDDLE_LUMINANCE else "#fff",
        "is_colour_invalid": not colour,
    }
    return render_to_string("publishing/public/badge.svg", context)


def _caveat(snapshot: PageSnapshot) -> str:
    if snapshot.demo:
        return "demo, no model measured"
    caveats = []
    if snapshot.small_sample:
        caveats.append("small sample")
    if not snapshot.results.fresh_since:
        caveats.append("tasks may be in training")
    return ", ".join(caveats)


def _full_message(edition: Edition) -> str:
    leader = edition.leader
    if not (leader and leader.interval):
        return "no entrant is ranked"
    score = percent(leader.interval.score)
    top_scorers = edition.top_scorers
    if len(top_scorers) > 2:
        return f"{len(top_scorers)} entrants share {score}"
    if len(top_scorers) == 2:
        return f"{_name(top_scorers[0], edition)} and {_name(top_scorers[1], edition)} share {score}"
    message = f"{_name(leader, edition)} {score}"
    tied = edition.tied_with_leader
    if tied:
        message += f", tied with {_name(tied[0], edition)}"
    if len(tied) > 1:
        message += f" and {len(tied) - 1} more"
    return message


def _short_message(edition: Edition) -> str:
    """Returns a shortened text about the leader and its score, for a badge that the full text would make too wide.

    The badge's description still has the full text.
    """
    leader = edition.leader
    if not (leader and leader.interval):
        return "no entrant is ranked"
    score = percent(leader.interval.score)
    if len(edition.top_scorers) > 1:
        return f"{len(edition.top_scorers)} entrants share {score}"
    name = Truncator(leader.title).chars(20) + (" (contributed)" if leader.by else "")
    return f"{name} {score}, tied" if leader.row.tied_with else f"{name} {score}"


def _name(line: LeaderboardLine, edition: Edition) -> str:
    """Returns the name that a badge shows for an entrant, which is the name of the entrant's model.

    For a contributed entrant, the contributor's handle is added. For the creator's entrants, the client is added if two
    or more ranked entrants use the same model.
    """
    if line.by:
        return f"{Truncator(line.title).chars(32)} (by @{line.by})"
    same_model = [other for other in edition.ranked_lines if other.title == line.title and not other.by]
    return Truncator(line.label if len(same_model) > 1 else line.title).chars(48)


def _text_width(text: str) -> int:
    """Estimates the width in pixels of a text on a badge.

    An estimate is enough, because the badge's SVG stretches the text to fit whichever font the viewer has.
    """
    wide_characters = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return round(fonts.load_font(110).getlength(text) * 0.113) + 5 * wide_characters


def _luminance(colour: str) -> float:
    """Returns a colour's relative luminance, as WCAG defines it."""
    channels = (value / 255 for value in ImageColor.getrgb(colour))
    red, green, blue = (value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
