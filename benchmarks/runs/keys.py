"""Providers' keys. One from the environment stays in the process that has it, and serves the local workspace."""

import os

from django.db.models import Q

from fullbench.refusal import Refusal
from sandboxes.gateway.providers import PROVIDERS


def has_key(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


def key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise Refusal("no_key", f"{variable} is not set.", f"Set {variable} to your key, and run this again.")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise Refusal("bad_key", f"{variable} holds something other than a key.", "Paste the key alone.")
    return key


def able() -> Q:
    """The attempts that need no key, or one that this process has."""
    held = [provider.key_variable for provider in PROVIDERS.values() if has_key(provider.key_variable)]
    return Q(entrant__key_variable__in=["", *held])
