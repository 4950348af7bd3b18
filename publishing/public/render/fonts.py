"""Loads the font that social cards are drawn in, and that a badge's text is measured with."""

from importlib.resources import files

from PIL import ImageFont
from PIL.ImageFont import FreeTypeFont

# No font has a glyph for this private-use character, so it shows what a missing glyph looks like.
_UNDRAWABLE = "\U0010fffd"


def load_font(size: int, weight: str = "Regular") -> FreeTypeFont:
    """Loads the Roboto font at this pixel size and weight, for drawing social cards and measuring badges.

    It returns a new object each time, since a font object is not safe to share between threads.
    """
    return ImageFont.truetype(str(files("font_roboto") / "files" / f"Roboto-{weight}.ttf"), size)


def can_draw(text: str) -> bool:
    """Returns True if Roboto, the font of the social cards, has a glyph for every character of the text."""
    font = load_font(16)
    missing_glyph = bytes(font.getmask(_UNDRAWABLE))
    return all(bytes(font.getmask(character)) != missing_glyph for character in set(text) - {" "})


def truncate_to_width(text: str, font: FreeTypeFont, width: float) -> str:
    """Shortens the text, with an ellipsis, until it is at most this many pixels wide."""
    if font.getlength(text) <= width:
        return text
    while text and font.getlength(f"{text}…") > width:
        text = text[:-1]
    return f"{text.rstrip()}…"
