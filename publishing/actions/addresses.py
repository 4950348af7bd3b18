"""Validates the names that go into public URLs: a page's address, and a creator's handle."""

import re

from fullbench.error_codes import Code
from fullbench.errors import Refusal

# No page may have one of these addresses. They include the first word of every other URL of the site.
RESERVED = {
    *("a2a", "accounts", "admin", "api", "benchmarks", "by", "docs", "feed", "follow", "fullbench", "healthz"),
    *("llms", "mcp", "metrics", "models", "new", "readyz", "report", "robots", "schema", "settings", "sign-in"),
    *("sitemap", "static", "stripe", "suites", "teams", "terms", "unsubscribe", "workspaces"),
}


def parse_slug(text: str, code: Code, noun: str) -> str:
    """Returns a typed page address or creator handle in lower case, or refuses with `code` if it is not a valid slug.

    `noun` names the value in the refusal's message, and is "an address" or "a handle".
    """
    slug = text.strip().lower()
    if not (3 <= len(slug) <= 40 and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", slug)):
        step = "Use 3 to 40 letters and digits, with single dashes between words."
        raise Refusal(code, f"{slug[:50]!r} cannot be {noun}.", step)
    return slug
