"""Which patches are kept. Kept ones are published, so one that holds anything like a key is only graded."""

import re
from collections.abc import Iterable

MOST_BYTES = 2**20

_KEYS = re.compile(
    rb"(?m)^\+.*?(?:"
    rb"\bsk-[A-Za-z0-9_-]{20}|\bgh[pousr]_[A-Za-z0-9]{30}|\bgithub_pat_\w{22}|\bglpat-[\w-]{20}"
    rb"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\bAIza[\w-]{35}|\bxox[abprs]-[\w-]{10}|\b[rs]k_live_\w{20}"
    rb"|-----BEGIN [A-Z ]*PRIVATE KEY-----)"
)


def reason_to_discard(patch: bytes, secrets: Iterable[str]) -> str:
    """`withheld`, `too_large`, or nothing."""
    if len(patch) > MOST_BYTES:
        return "too_large"
    return "withheld" if _KEYS.search(patch) or any(secret.encode() in patch for secret in secrets) else ""
