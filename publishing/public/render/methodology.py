"""Gathers what the Methodology section says of one repository, on its own page or as a suite's member."""

from typing import Any

from fullbench.util.yaml_files import dump_yaml
from mining.models import IneligibleReason
from publishing.public import editions
from publishing.snapshot.formats import Snapshot
from publishing.snapshot.suite_formats import MemberSnapshot


def methodology_context(snapshot: Snapshot | MemberSnapshot, max_exclusions: int | None) -> dict[str, Any]:
    source = snapshot.source
    sandboxes = (sandbox for entrant in snapshot.entrants for sandbox in entrant.grounds)
    return {
        "repository_name": editions.name_of(source.repository),
        "exclusions": snapshot.version.exclusions[:max_exclusions],
        "late_exclusions": snapshot.version.late_exclusions,
        "late_edits": snapshot.version.late_edits,
        "ineligible": [(_ineligible_label(code), count) for code, count in source.ineligible.items()],
        "source_settings": dump_yaml(source.settings) if source.settings else "",
        "images": sorted({(sandbox.backend, sandbox.image_digest) for sandbox in sandboxes}),
    }


def _ineligible_label(code: str) -> str:
    # A signed snapshot may hold a code that this release does not have.
    return IneligibleReason(code).label if code in IneligibleReason.values else code
