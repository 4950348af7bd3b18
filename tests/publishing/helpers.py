"""Helpers for the tests of publishing."""

from pathlib import Path

import pytest

from fullbench.errors import Refusal
from fullbench.jobs import kinds, leases
from publishing.public import static_export
from publishing.public.links import Links
from publishing.signing import publication_log
from publishing.verify import audits
from publishing.verify.targets import Target

FORMAT_1 = Path(__file__).with_name("format-1")
LINKS = Links("https://bench.example.org", "calc")
# The entrant that the `fork` fixture runs.
OPUS = "claude-code:claude-opus-5-5"


def refusal_of(action, *args):
    """Calls an action that must be refused, and returns the refusal."""
    with pytest.raises(Refusal) as caught:
        action(*args)
    return caught.value


def logged_events():
    return [document["snapshot"]["event"] for document in publication_log.read_page(1)["entries"]]


def run_jobs(model):
    """Runs every queued job of one kind in this process."""
    kind = kinds.JOB_KINDS[model]
    while job := leases.claim(kind):
        leases.run_job(kind, job)


def export(member, benchmark, folder, url="https://example.org"):
    return static_export.export_page(member, benchmark, folder, url, lambda done, total: None)


def verify(location, keys=None):
    """Runs the checks of `fullbench verify`, and returns their `Verification`."""
    return audits.run_audit(Target(str(location), keys and str(keys))).verification


def last_check(location, keys=None):
    """Returns the check at which verifying stopped: the one that failed, or else the last."""
    return verify(location, keys).checks[-1]
