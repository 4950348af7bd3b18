"""Prints publications, contributions and verifications in the terminal, for the commands and the quickstart."""

from dataclasses import asdict

from benchmarks.reports import figures
from benchmarks.reports.leaderboards import Leaderboard
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.host import site
from publishing.models import Contribution, Publication, PublicationState
from publishing.signing import documents
from publishing.snapshot.suite_formats import AnySnapshot
from publishing.verify import audits, document_checks
from publishing.verify.targets import Target

_STATE_PHRASES = {
    PublicationState.LIVE: "is published at",
    PublicationState.WAITING: "awaits review by staff for",
    PublicationState.DECLINED: "was declined by staff for",
    PublicationState.WITHDRAWN: "is withdrawn from",
    PublicationState.TAKEN_DOWN: "was taken down by staff from",
}


def show_publication(terminal: Terminal, publication: Publication) -> JsonFields:
    """Prints a publication's state and URL, and returns its fields for `--json`.

    It also writes copies of the signed snapshot and of the site's public keys to the data folder, and prints their
    paths.
    """
    snapshot, keys = documents.write_copies(publication)
    url = site.origin() + publication.page.get_absolute_url()
    terminal.say(f"\nVersion {publication.number} {_STATE_PHRASES[publication.state]} {url}", "bold")
    terminal.say(f"Snapshot: {snapshot}\nKeys:     {keys}")
    return {
        "address": publication.page.address,
        "version": publication.number,
        "digest": publication.digest,
        "state": publication.state,
        "url": url,
        "snapshot": str(snapshot),
        "keys": str(keys),
    }


def contribution_fields(contribution: Contribution) -> JsonFields:
    """Returns a contribution's fields for `--json`."""
    publication = contribution.publication
    return {
        "id": contribution.ref,
        "address": publication.page.address,
        "version": publication.number,
        "handle": contribution.handle,
        "entrants": [row.name for row in documents.load_contribution(contribution).results.rows],
        "ranked": contribution.is_ranked,
        "withdrawn": bool(contribution.withdrawn_at),
        "digest": contribution.digest,
        "url": site.origin() + contribution.get_absolute_url(),
    }


def verify_and_report(terminal: Terminal, location: str, keys: str | None, regrade: bool = False) -> JsonFields:
    """Verifies the signed snapshot or contribution at a URL or path, prints each check, and returns `--json` fields.

    `keys` is the URL or path of the public keys to trust. With `regrade`, the patches are also graded again. A failed
    check raises nothing, and makes the `ok` field false.
    """
    if regrade:
        with terminal.progress("Grading the tasks again") as show_progress:
            audit = audits.run_audit(Target(location, keys), show_progress)
    else:
        audit = audits.run_audit(Target(location, keys))

    verification = audit.verification
    for check in verification.checks:
        mark, style = ("ok", "") if check.ok else ("FAIL", "red")
        terminal.say(f"{mark:<6}{check.name:<15}{check.detail}", style)
    fields: JsonFields = {
        "ok": verification.ok,
        "digest": verification.digest,
        "checks": [asdict(check) for check in verification.checks],
    }
    if verification.ok and verification.snapshot:
        board = audit.leaderboard(verification.snapshot)
        _show_verified(terminal, verification.snapshot, board, audit.unchecked)
        fields["conclusion"] = board.conclusion
    else:
        terminal.say("Not verified.", "bold")
    if counts := audit.regrade_counts:
        fields["regrade"] = {"graded": counts.graded, "skipped": counts.skipped.total(), "why": dict(counts.skipped)}
    return fields


def _show_verified(terminal: Terminal, snapshot: AnySnapshot, board: Leaderboard, unchecked: list[str]) -> None:
    terminal.say(f"Verified: {snapshot.name}.", "bold")
    rows = [
        (line.short_rank, line.label, figures.percent(line.interval.score), figures.bounds(line.interval), line.cost)
        for line in board.lines
        if line.interval and line.row.rank
    ]
    terminal.table(["Rank", "Entrant", "Score", "95% interval", "Per solve"], rows)
    terminal.say(f"{board.conclusion}\nCompare these figures with the page's, since its HTML is not signed.")
    if snapshot.demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")
    terminal.say("\n".join([*unchecked, document_checks.UNPROVABLE]))
