"""Checks that the settings suit a public site, for `fullbench doctor --deploy` and Django's `check --deploy`."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core import checks

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.hooks import Finding
from fullbench.host import key_files
from fullbench.operations.doctor import integrity
from fullbench.util import env_vars

# The fix for each of Django's own warnings, whose hints name Django's settings and not the operator's variables.
_FIXES_FOR_DJANGO = {
    **dict.fromkeys(["W004", "W008", "W012", "W016"], "Set FULLBENCH_ORIGIN to the site's https:// address."),
    **dict.fromkeys(["W005", "W021"], "Set FULLBENCH_HSTS_PRELOAD=on, if every name under the site's has HTTPS."),
    **dict.fromkeys(["W009", "W025"], "Make each secret key with `openssl rand -base64 48`."),
    "W018": "Unset FULLBENCH_DEBUG.",
}
# The settings that work only as a pair, by the number of their warning.
_PAIRS = {
    11: ("STRIPE_KEY", "STRIPE_WEBHOOK_SECRET"),
    12: ("GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"),
    13: ("DRAFT_MODEL", "DRAFT_KEY"),
}
_BASE64_OF_32_BYTES = re.compile(r"[A-Za-z0-9+/]{43}=")


def check_deployment() -> Iterator[Finding]:
    """Yields a `doctor` finding for each deployment warning from Django or Fullbench.

    If there are no warnings, it yields a single finding that says so.
    """
    warnings = checks.run_checks(include_deployment_checks=True)
    for warning in warnings:
        name = warning.id or "deploy"
        fix = _FIXES_FOR_DJANGO.get(name.removeprefix("security."), warning.hint or "")
        yield Finding("settings", name, False, warning.msg, fix)
    if not warnings:
        yield Finding("settings", "deploy", True, "the settings suit a public site")


def django_check(**options: Any) -> list[checks.Warning]:
    """Returns Fullbench's own deployment warnings, as a Django system check."""
    return [checks.Warning(message, fix, id=f"fullbench.W{number:03}") for number, message, fix in _warnings()]


def require_keys() -> None:
    """Refuses if the site's signing, encryption or secret key is malformed, missing, or not the key used before.

    Services check this at start-up, since a bad key would otherwise go unnoticed until someone needed it.
    """
    if malformed := _malformed_keys():
        message = " ".join(f"{name} is not 32 bytes in base64." for name in malformed)
        raise Refusal(Code.BAD_SETTING, message, key_files.COPY_AGAIN)
    integrity.require_keys()


def _warnings() -> Iterator[tuple[int, str, str]]:
    """Yields (warning number, message, fix) for each problem that makes the settings unsuitable for a public site."""
    if not settings.ORIGIN.startswith("https://"):
        yield 1, "The site has no https:// address.", "Set FULLBENCH_ORIGIN."
    if settings.ONE_MACHINE:
        yield 2, "The database is SQLite, which takes one writer at a time.", "Set DATABASE_URL."
    if not settings.MAIL:
        yield 3, "Mail goes into files, so nobody can sign up.", "Set EMAIL_URL."
    if not settings.TRUSTED_PROXIES:
        yield 4, "Behind a proxy, all visitors share one rate limit.", "Set FULLBENCH_TRUSTED_PROXIES."
    if settings.SIGN_UP == "open" and not settings.VALIDATION_CREDITS:
        fix = "Set FULLBENCH_VALIDATION_CREDITS and FULLBENCH_ATTEMPT_CREDITS, or FULLBENCH_SIGN_UP=closed."
        yield 5, "Anyone can sign up and use your sandboxes for nothing.", fix
    if settings.S3_URL and not (settings.SIGNING_KEY and settings.ENCRYPTION_KEYS):
        fix = "Set FULLBENCH_SIGNING_KEY and FULLBENCH_ENCRYPTION_KEYS."
        yield 6, "Hosts that share a store must share their keys.", fix
    if _malformed_keys():
        fix = "Make FULLBENCH_SIGNING_KEY and FULLBENCH_ENCRYPTION_KEYS with `openssl rand -base64 32`."
        yield 7, "A signing or encryption key is not 32 bytes in base64.", fix
    if not all(map(_is_network, settings.TRUSTED_PROXIES)):
        fix = "Give FULLBENCH_TRUSTED_PROXIES as numbers, such as 10.0.0.0/8."
        yield 8, "A trusted proxy is not an address or a network.", fix
    if unused := env_vars.unused_variables():
        fix = "Check each one's spelling, and what it goes with, in docs/reference/settings.md."
        yield 9, f"Set, and of no effect: {', '.join(unused)}.", fix
    if "@" not in settings.DEFAULT_FROM_EMAIL:
        yield 10, "Mail has no sender's address.", "Give FULLBENCH_MAIL_FROM one."
    for number, (first, second) in _PAIRS.items():
        if bool(getattr(settings, first)) != bool(getattr(settings, second)):
            fix = f"Set both FULLBENCH_{first} and FULLBENCH_{second}, or neither."
            yield number, "One of a pair of settings is missing.", fix
    if re.search(r"\bexample\.org$", (settings.MAIL or {}).get("EMAIL_HOST", "")):
        yield 14, "Mail goes to the example's server, so nobody can sign up.", "Set EMAIL_URL to your own."


def _malformed_keys() -> list[str]:
    """Returns a label for each signing or encryption key from the environment that is not 32 bytes in base64.

    A label says where the key is, as in "Key 2 in FULLBENCH_ENCRYPTION_KEYS", and never holds the key itself.
    """
    signing_source = env_vars.source_variable("FULLBENCH_SIGNING_KEY")
    if signing_source.endswith("_FILE"):
        signing_source = f"The key in {signing_source}"
    key_by_name = {signing_source: settings.SIGNING_KEY}
    for position, key in enumerate(settings.ENCRYPTION_KEYS, 1):
        key_by_name[f"Key {position} in {env_vars.source_variable('FULLBENCH_ENCRYPTION_KEYS')}"] = key
    return [name for name, key in key_by_name.items() if key and not _BASE64_OF_32_BYTES.fullmatch(key)]


def _is_network(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_network(text))
    return text == "*"
