"""Draws the PNG cards that social sites show with a link to a leaderboard or to a head-to-head."""

import io

from PIL import Image, ImageDraw

from benchmarks.reports.figures import bounds, percent
from benchmarks.reports.leaderboards import HeadToHead, LeaderboardLine
from benchmarks.scoring.intervals import MILLION
from fullbench.util.text import format_count
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import fonts, head_to_head

WIDTH = 1200
HEIGHT = 630

# A card is drawn at twice its size and then reduced, since Pillow does not smooth the edges of shapes.
_SCALE = 2
_MAX_ROWS = 5

# Horizontal positions, in pixels.
_LEFT = 64
_NAME_LEFT = 128
_AXIS_LEFT = 600
_AXIS_RIGHT = 980
_RIGHT = 1136

# The colours of the site's light theme.
_PAPER = "#fdfdfc"
_INK = "#1a1e23"
_SOFT = "#59626d"
_RULE = "#dde0e3"
_ACCENT = "#1760b0"
_BAR = "#adc6e1"
_NOTICE = "#fcf3d9"
_WARNING = "#b02c25"


def render_page_card(edition: Edition, links: Links) -> bytes:
    """Returns the PNG image that social sites show with a link to a page: its top five entrants and their scores."""
    card = _Card(edition)
    ranked = edition.ranked_lines
    lines = ranked[:_MAX_ROWS]
    row_height = min(360 / max(len(lines), 1), 110)
    card.draw_leaderboard(lines, top=342 - row_height * len(lines) / 2, row_height=row_height)
    if len(ranked) > len(lines):
        card.draw_text(_NAME_LEFT, 546, f"and {len(ranked) - len(lines)} more", 22, _SOFT)
    return card.to_png()


def render_pair_card(edition: Edition, links: Links, a: str, b: str) -> bytes:
    """Returns the PNG image that social sites show with a link to the head-to-head of the entrants `a` and `b`.

    It shows the two scores, and the result of comparing the entrants task by task. `a` and `b` are entrant ids.
    """
    comparison = head_to_head.compare(edition, a, b)
    card = _Card(edition)
    card.draw_leaderboard([comparison.a, comparison.b], top=175, row_height=100)
    if match := comparison.match:
        card.draw_text(_LEFT, 455, f"Task by task: {_verdict(comparison, match)}", 42, weight="Bold")
        gap = f"{match.points} points over {format_count(match.pair.tasks, 'task')}"
        card.draw_text(_LEFT, 503, f"{gap}, with a 95% interval of {bounds(match.pair.difference)}.", 28, _SOFT)
    if comparison.unranked:
        line = comparison.unranked[0]
        reason = line.remarks[0] if line.remarks else ""
        card.draw_text(_LEFT, 544, f"{line.title} is not ranked. {reason}", 26, _WARNING, "Medium")
    return card.to_png()


def _verdict(comparison: head_to_head.Comparison, match: HeadToHead) -> str:
    if not match.pair.ahead:
        return "unresolved"
    winner = comparison.a if comparison.a.row.id == match.pair.ahead else comparison.b
    # One model in two clients needs its whole label.
    name = match.ahead if comparison.a.title == comparison.b.title else winner.title
    return f"{name} is ahead"


class _Card:
    """A canvas for the 1200 by 630 PNG image that social sites show with a link to a page.

    It starts with a header and a footer about the page. Its methods take sizes in pixels of the finished image.
    """

    def __init__(self, edition: Edition) -> None:
        self._image = Image.new("RGB", (WIDTH * _SCALE, HEIGHT * _SCALE), _PAPER)
        self._canvas = ImageDraw.Draw(self._image)
        self._draw_header(edition)
        self._draw_footer(edition)

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        size: int,
        colour: str = _INK,
        weight: str = "Regular",
        anchor: str = "ls",
        max_width: float = _RIGHT - _LEFT,
    ) -> None:
        """Draws one line of text on the image, shortened with an ellipsis if it is wider than `max_width` pixels.

        `anchor` is Pillow's code for the point of the text that is at (x, y), by default the left end of the baseline.
        """
        font = fonts.load_font(size * _SCALE, weight)
        text = fonts.truncate_to_width(text, font, max_width * _SCALE)
        self._canvas.text((x * _SCALE, y * _SCALE), text, colour, font, anchor)

    def draw_leaderboard(self, lines: list[LeaderboardLine], top: float, row_height: float) -> None:
        """Draws a score axis from 0 to 100%, and a row with the score's interval for each leaderboard line."""
        bottom = top + row_height * len(lines)
        for percentage in range(0, 101, 25):
            x = _axis_position(percentage * MILLION // 100)
            self._draw_box(x - 0.5, top, x + 0.5, bottom, _RULE)
            self.draw_text(x, bottom + 20, f"{percentage}%", 17, _SOFT, anchor="ms")
        for index, line in enumerate(lines):
            self._draw_row(line, y=top + row_height * (index + 0.5))

    def to_png(self) -> bytes:
        file = io.BytesIO()
        self._image.reduce(_SCALE).save(file, "PNG")
        return file.getvalue()

    def _draw_header(self, edition: Edition) -> None:
        snapshot = edition.snapshot
        self._draw_box(0, 0, WIDTH, 10, _ACCENT)
        title = snapshot.page.title if fonts.can_draw(snapshot.page.title) else snapshot.address
        self.draw_text(_LEFT, 92, title, 50 if len(title) <= 40 else 38, weight="Bold")
        facts = [f"version {snapshot.version_number}", format_count(snapshot.results.headline_tasks, "task")]
        if snapshot.small_sample:
            facts.append("small sample")
        facts += [snapshot.published_at[:10], edition.repository_name]
        self.draw_text(_LEFT, 136, " · ".join(facts), 26, _SOFT)

    def _draw_footer(self, edition: Edition) -> None:
        if edition.snapshot.demo:
            self._draw_box(0, 562, WIDTH, HEIGHT, _NOTICE)
            self.draw_text(_LEFT, 605, "A demonstration: no model was measured.", 26, weight="Medium")
        elif edition.snapshot.results.fresh_since:
            self.draw_text(_LEFT, 605, "Bars are 95% intervals. Those that overlap are tied.", 26, _SOFT)
        else:
            self.draw_text(_LEFT, 605, "Bars are 95% intervals. These tasks may have been seen in training.", 26, _SOFT)
        self.draw_text(_RIGHT, 605, "Fullbench", 26, _ACCENT, "Bold", anchor="rs")

    def _draw_row(self, line: LeaderboardLine, y: float) -> None:
        subtitle = line.subtitle
        if line.row.microdollars_per_solve and not line.entrant.is_control:
            subtitle += f" · {line.cost} a solve"
        self.draw_text(_LEFT, y + 10, line.short_rank, 30, _SOFT, "Medium")
        self.draw_text(_NAME_LEFT, y + 1, line.title, 30, weight="Medium", max_width=450)
        self.draw_text(_NAME_LEFT, y + 27, subtitle, 20, _SOFT, max_width=450)
        if interval := line.interval:
            x = _axis_position(interval.score)
            self._draw_box(_axis_position(interval.lower), y - 16, _axis_position(interval.upper), y + 16, _BAR)
            self._draw_box(x - 7, y - 7, x + 7, y + 7, _ACCENT, radius=7)
        if line.score is not None:
            self.draw_text(_RIGHT, y + 12, percent(line.score), 34, weight="Bold", anchor="rs")

    def _draw_box(self, left: float, top: float, right: float, bottom: float, colour: str, radius: int = 0) -> None:
        edges = [edge * _SCALE for edge in (left, top, right, bottom)]
        self._canvas.rounded_rectangle(edges, radius * _SCALE, colour)


def _axis_position(parts_per_million: int) -> float:
    return _AXIS_LEFT + (_AXIS_RIGHT - _AXIS_LEFT) * parts_per_million / MILLION
