"""Template tags and filters for public pages: links that also work in an export, and safe Markdown."""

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

_ALLOWED_TAGS = "p a em strong s code pre blockquote ul ol li hr br h3 table thead tbody tr th td"

register = template.Library()
register.filter("for_xml", text.sanitize_xml)


@register.simple_tag(takes_context=True)
def href(context: template.Context, part: str, *args: str, version: int | None = None) -> str:
    """Renders the `href` attribute of a link to a part of the page, or nothing in a preview.

    The link is to the version being shown, unless `version` is given. Version 0 means the newest.
    """
    links: Links = context["links"]
    url = links.to(part, *args) if version is None else links.to_version(version, part, *args)
    return format_html('href="{}"', url) if url else ""


@register.simple_tag(takes_context=True)
def asset(context: template.Context, name: str) -> str:
    """Returns the link to a static file, which is relative in an export."""
    links: Links = context["links"]
    return links.to_file(f"static/fullbench/{name}")


@register.filter
def markdown(source: str) -> SafeString:
    """Renders a creator's Markdown safely. HTML stays text and images become links, so it loads and runs nothing."""
    parser = MarkdownIt("js-default")
    parser.add_render_rule("image", _render_image_as_link)
    tokens = parser.parse(source)
    for token in tokens:
        # Every heading goes below the page's own h1 and h2.
        if token.type.startswith("heading_"):
            token.tag = "h3"
        _mark_linked_children(token)
    cleaned = nh3.clean(
        parser.renderer.render(tokens, parser.options, {}),
        tags=set(_ALLOWED_TAGS.split()),
        attributes={"*": set(), "a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        url_relative="deny",
        link_rel="nofollow ugc noopener",
    )
    return mark_safe(cleaned)


def _mark_linked_children(token: Token) -> None:
    """Records on each inline token whether it is inside a link, since links cannot nest."""
    open_links = 0
    for child in token.children or ():
        child.meta["is_in_link"] = open_links > 0
        if child.tag == "a":
            open_links += child.nesting


def _render_image_as_link(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    image = tokens[index]
    label = image.content or "image"
    return escape(label) if image.meta["is_in_link"] else format_html('<a href="{}">{}</a>', image.attrs["src"], label)
