"""The names that go into public URLs: a page's address, and a creator's handle."""

import re

from fullbench.error_codes import Code
from fullbench.errors import Refusal

RESERVED = {
    *("a2a", "accounts", "admin", "api", "benchmarks", "by", "docs", "feed", "follow", "fullbench", "healthz"),
    *("llms", "mcp", "metrics", "models", "new", "readyz", "report", "robots", "schema", "settings", "sign-in"),
    *("sitemap", "static", "stripe", "teams", "terms", "unsubscribe", "workspaces"),
}


def parse_slug(typed: str, code: Code, what: str) -> str:
    name = typed.strip().lower()
    if not (3 <= len(name) <= 40 and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)):
        step = "Use 3 to 40 letters and digits, with single dashes between words."
        raise Refusal(code, f"{name[:50]!r} cannot be {what}.", step)
    return name
