"""The pictures that social sites show with a link."""

import io

from PIL import Image, ImageDraw

from benchmarks.reports.figures import LeaderboardLine, bounds, percent
from benchmarks.scoring.intervals import MILLION
from fullbench.util.text import format_count
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import detail_pages, fonts

SIZE = (1200, 630)
# It is drawn at twice its size, since Pillow's shapes have hard edges.
_SCALE = 2
_LEFT, _RIGHT, _AXIS = 64, 1136, (600, 980)
_SEEN = "These tasks may have been seen in training."
_WARNING = "#b02c25"
_PAPER, _INK, _SOFT, _RULE, _ACCENT, _BAR = "#fdfdfc", "#1a1e23", "#59626d", "#dde0e3", "#1760b0", "#adc6e1"


class _Card:
    def __init__(self, edition: Edition) -> None:
        snapshot = edition.snapshot
        self._image = Image.new("RGB", (SIZE[0] * _SCALE, SIZE[1] * _SCALE), _PAPER)
        self._draw = ImageDraw.Draw(self._image)
        self.box(0, 0, SIZE[0], 10, _ACCENT)
        title = snapshot.page.title if fonts.can_draw(snapshot.page.title) else snapshot.page.address
        self.text(_LEFT, 92, title, 50 if len(title) <= 40 else 38, weight="Bold")
        sizes = f"version {snapshot.version.number} · {format_count(snapshot.results.headline_tasks, 'task')}"
        small = " · small sample" if snapshot.small_sample else ""
        self.text(_LEFT, 136, f"{sizes}{small} · {snapshot.published_at[:10]} · {edition.repository_name}", 26, _SOFT)
        if snapshot.demo:
            self.box(0, 562, *SIZE, "#fcf3d9")
        caveat = "Those that overlap are tied." if snapshot.results.fresh_since else _SEEN
        footer = f"Bars are 95% intervals. {caveat}"
        said = "A demonstration: no model was measured." if snapshot.demo else footer
        self.text(_LEFT, 605, said, 26, _INK if snapshot.demo else _SOFT, "Medium" if snapshot.demo else "Regular")
        self.text(_RIGHT, 605, "Fullbench", 26, _ACCENT, "Bold", anchor="rs")

    def text(
        self,
        x: float,
        y: float,
        words: str,
        size: int,
        colour: str = _INK,
        weight: str = "Regular",
        anchor: str = "ls",
        width: float = _RIGHT - _LEFT,
    ) -> None:
        face = fonts.font(size * _SCALE, weight)
        self._draw.text((x * _SCALE, y * _SCALE), fonts.fitted(words, face, width * _SCALE), colour, face, anchor)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str, radius: int = 0) -> None:
        self._draw.rounded_rectangle([edge * _SCALE for edge in (left, top, right, bottom)], radius * _SCALE, colour)

    def lines(self, lines: list[LeaderboardLine], top: float, height: float) -> None:
        for step in range(5):
            x = _along(step * MILLION // 4)
            self.box(x - 0.5, top, x + 0.5, top + height * len(lines), _RULE)
            self.text(x, top + height * len(lines) + 20, f"{step * 25}%", 17, _SOFT, anchor="ms")
        for number, line in enumerate(lines):
            y = top + height * (number + 0.5)
            self.text(_LEFT, y + 10, f"{line.row.rank or '–'}{'=' if line.ties else ''}", 30, _SOFT, "Medium")
            self.text(_LEFT + 64, y + 1, line.title, 30, weight="Medium", width=450)
            cost = f" · {line.cost} a solve" if line.row.microdollars_per_solve and not line.entrant.is_control else ""
            self.text(_LEFT + 64, y + 27, line.subtitle + cost, 20, _SOFT, width=450)
            if interval := line.interval:
                x = _along(interval.score)
                self.box(_along(interval.lower), y - 16, _along(interval.upper), y + 16, _BAR)
                self.box(x - 7, y - 7, x + 7, y + 7, _ACCENT, radius=7)
                self.text(_RIGHT, y + 12, percent(interval.score), 34, weight="Bold", anchor="rs")

    def png(self) -> bytes:
        self._image.reduce(_SCALE).save(file := io.BytesIO(), "PNG")
        return file.getvalue()


def of_page(edition: Edition, links: Links) -> bytes:
    card, ranked = _Card(edition), [line for line in edition.board.lines if line.row.rank]
    height = min(360 / max(len(lines := ranked[:5]), 1), 110)
    card.lines(lines, 342 - height * len(lines) / 2, height)
    if len(ranked) > len(lines):
        card.text(_LEFT + 64, 546, f"and {len(ranked) - len(lines)} more", 22, _SOFT)
    return card.png()


def of_pair(edition: Edition, links: Links, a: str, b: str) -> bytes:
    card, duel = _Card(edition), detail_pages.duel(edition, a, b)
    card.lines([duel.a, duel.b], 175, 100)
    if match := duel.match:
        ahead = next((line.title for line in (duel.a, duel.b) if line.row.id == match.pair.ahead), "")
        verdict = f"{match.ahead if duel.a.title == duel.b.title else ahead} is ahead" if ahead else "unresolved"
        card.text(_LEFT, 455, f"Task by task: {verdict}", 42, weight="Bold")
        gap = f"{match.points} points over {format_count(match.pair.tasks, 'task')}"
        card.text(_LEFT, 503, f"{gap}, with a 95% interval of {bounds(match.pair.difference)}.", 28, _SOFT)
    for line in duel.unranked[:1]:
        card.text(_LEFT, 544, f"{line.title} is not ranked. {' '.join(line.remarks[:1])}", 26, _WARNING, "Medium")
    return card.png()


def _along(ppm: int) -> float:
    return _AXIS[0] + (_AXIS[1] - _AXIS[0]) * ppm / MILLION
