"""The type on cards, which also measures a badge's text."""

from importlib.resources import files

from PIL import ImageFont
from PIL.ImageFont import FreeTypeFont


def font(size: int, weight: str = "Regular") -> FreeTypeFont:
    """A new one each time, since one is not safe to share between threads."""
    return ImageFont.truetype(str(files("font_roboto") / "files" / f"Roboto-{weight}.ttf"), size)


def can_draw(text: str) -> bool:
    small = font(16)
    missing = bytes(small.getmask("\U0010fffd"))
    return all(bytes(small.getmask(sign)) != missing for sign in set(text) - {" "})


def fitted(text: str, face: FreeTypeFont, width: float) -> str:
    if face.getlength(text) <= width:
        return text
    while text and face.getlength(f"{text}…") > width:
        text = text[:-1]
    return f"{text.rstrip()}…"
