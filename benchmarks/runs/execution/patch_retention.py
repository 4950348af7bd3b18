"""Decides which patches are stored. Stored patches are published, so one that holds anything like a key is not."""

import re
from collections.abc import Iterable

from benchmarks.runs.models import DiscardReason

MAX_PATCH_BYTES = 2**20

_ADDED_KEY = re.compile(
    rb"(?m)^\+.*?(?:"
    rb"\bsk-[A-Za-z0-9_-]{20}|\bgh[pousr]_[A-Za-z0-9]{30}|\bgithub_pat_\w{22}|\bglpat-[\w-]{20}"
    rb"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\bAIza[\w-]{35}|\bxox[abprs]-[\w-]{10}|\b[rs]k_live_\w{20}"
    rb"|-----BEGIN [A-Z ]*PRIVATE KEY-----)"
)


def reason_to_discard(patch: bytes, secrets: Iterable[str]) -> DiscardReason:
    """Returns why an agent's patch must not be stored: it is too large, or it seems to hold an API key or other secret.

    Returns DiscardReason.NONE if the patch may be stored. The patch is graded either way.
    """
    if len(patch) > MAX_PATCH_BYTES:
        return DiscardReason.TOO_LARGE
    if _ADDED_KEY.search(patch) or any(secret.encode() in patch for secret in secrets):
        return DiscardReason.WITHHELD
    return DiscardReason.NONE
