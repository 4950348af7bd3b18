"""What `check --deploy` asks of a public site, beside Django's own checks."""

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

# Django names its own settings, and the operator has these.
_CURES = {
    **dict.fromkeys(["W004", "W008", "W012", "W016"], "Set FULLBENCH_ORIGIN to the site's https:// address."),
    **dict.fromkeys(["W005", "W021"], "Set FULLBENCH_HSTS_PRELOAD=on, if every name under the site's has HTTPS."),
    **dict.fromkeys(["W009", "W025"], "Make each secret key with `openssl rand -base64 48`."),
    "W018": "Unset FULLBENCH_DEBUG.",
}
_KEY = re.compile(r"[A-Za-z0-9+/]{43}=")
_PAIRS = [
    ("STRIPE_KEY", "STRIPE_WEBHOOK_SECRET"),
    ("GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"),
    ("DRAFT_MODEL", "DRAFT_KEY"),
]


def check(**options: Any) -> list[checks.Warning]:
    unused = env_vars.unused()
    lacks = [
        (not settings.ORIGIN.startswith("https://"), "The site has no https:// address.", "Set FULLBENCH_ORIGIN."),
        (settings.ONE_MACHINE, "The database is SQLite, which takes one writer at a time.", "Set DATABASE_URL."),
        (not settings.MAIL, "Mail goes into files, so nobody can sign up.", "Set EMAIL_URL."),
        (
            not settings.TRUSTED_PROXIES,
            "Behind a proxy, all visitors share one rate limit.",
            "Set FULLBENCH_TRUSTED_PROXIES.",
        ),
        (
            settings.SIGN_UP == "open" and not settings.VALIDATION_CREDITS,
            "Anyone can sign up and use your sandboxes for nothing.",
            "Set FULLBENCH_VALIDATION_CREDITS and FULLBENCH_ATTEMPT_CREDITS, or FULLBENCH_SIGN_UP=closed.",
        ),
        (
            settings.S3_URL and not (settings.SIGNING_KEY and settings.ENCRYPTION_KEYS),
            "Hosts that share a store must share their keys.",
            "Set FULLBENCH_SIGNING_KEY and FULLBENCH_ENCRYPTION_KEYS.",
        ),
        (
            _malformed_keys(),
            "A signing or encryption key is not 32 bytes in base64.",
            "Make FULLBENCH_SIGNING_KEY and FULLBENCH_ENCRYPTION_KEYS with `openssl rand -base64 32`.",
        ),
        (
            not all(map(_is_network, settings.TRUSTED_PROXIES)),
            "A trusted proxy is not an address or a network.",
            "Give FULLBENCH_TRUSTED_PROXIES as numbers, such as 10.0.0.0/8.",
        ),
        (
            unused,
            f"Set, and of no effect: {', '.join(unused)}.",
            "Check each one's spelling, and what it goes with, in docs/settings.md.",
        ),
        ("@" not in settings.DEFAULT_FROM_EMAIL, "Mail has no sender's address.", "Give FULLBENCH_MAIL_FROM one."),
        *(
            (
                bool(getattr(settings, one)) != bool(getattr(settings, other)),
                "One of a pair of settings is missing.",
                f"Set both FULLBENCH_{one} and FULLBENCH_{other}, or neither.",
            )
            for one, other in _PAIRS
        ),
        (
            re.search(r"\bexample\.org$", (settings.MAIL or {}).get("EMAIL_HOST", "")),
            "Mail goes to the example's server, so nobody can sign up.",
            "Set EMAIL_URL to your own.",
        ),
    ]
    return [
        checks.Warning(message, cure, id=f"fullbench.W{number:03}")
        for number, (applies, message, cure) in enumerate(lacks, 1)
        if applies
    ]


def require_keys() -> None:
    """A service would otherwise look well until someone published, or stored a provider's key."""
    if names := _malformed_keys():
        message = " ".join(f"{name} is not 32 bytes in base64." for name in names)
        raise Refusal(Code.BAD_SETTING, message, key_files.COPY_AGAIN)
    integrity.require_keys()


def _malformed_keys() -> list[str]:
    signing, encryption = map(env_vars.source_variable, ("FULLBENCH_SIGNING_KEY", "FULLBENCH_ENCRYPTION_KEYS"))
    given = {signing if signing.endswith("KEY") else f"The key in {signing}": settings.SIGNING_KEY}
    given |= {f"Key {at} in {encryption}": key for at, key in enumerate(settings.ENCRYPTION_KEYS, 1)}
    return [name for name, key in given.items() if key and not _KEY.fullmatch(key)]


def _is_network(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_network(text))
    return text == "*"


def examine() -> Iterator[Finding]:
    for each in (found := checks.run_checks(include_deployment_checks=True)):
        name = each.id or "deploy"
        yield Finding("settings", name, False, each.msg, _CURES.get(name.removeprefix("security."), each.hint or ""))
    if not found:
        yield Finding("settings", "deploy", True, "the settings suit a public site")
