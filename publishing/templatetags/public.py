from collections.abc import Sequence
from typing import Any

import nh3
from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from fullbench.util import text
from publishing.public.links import Links

_TAGS = "p a em strong s code pre blockquote ul ol li hr br h3 table thead tbody tr th td"

register = template.Library()
register.filter("for_xml", text.sanitize_xml)


@register.simple_tag(takes_context=True)
def href(context: template.Context, part: str, *args: str, version: int | None = None) -> str:
    """The attribute for a link to a part of the page. In a preview there is none. Version 0 is the newest."""
    links: Links = context["links"]
    url = links.to(part, *args) if version is None else links.to_version(version, part, *args)
    return format_html(' href="{}"', url) if url else ""


@register.simple_tag(takes_context=True)
def asset(context: template.Context, name: str) -> str:
    links: Links = context["links"]
    return links.to_file(f"static/fullbench/{name}")


@register.filter
def markdown(source: str) -> SafeString:
    """HTML in it stays text, and an image becomes a link to it, so that the page loads nothing of anyone's."""
    parser = MarkdownIt("js-default")
    parser.add_render_rule("image", _as_link)
    tokens = parser.parse(source)
    for token in tokens:
        token.tag = "h3" if token.type.startswith("heading_") else token.tag
        links_open = 0
        for child in token.children or ():
            child.meta["is_in_link"] = links_open > 0
            links_open += child.nesting if child.tag == "a" else 0
    cleaned = nh3.clean(
        parser.renderer.render(tokens, parser.options, {}),
        tags=set(_TAGS.split()),
        attributes={"*": set(), "a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        url_relative="deny",
        link_rel="nofollow ugc noopener",
    )
    return mark_safe(cleaned)


def _as_link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    image = tokens[at]
    words = image.content or "image"
    return escape(words) if image.meta["is_in_link"] else format_html('<a href="{}">{}</a>', image.attrs["src"], words)
