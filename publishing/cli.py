"""Publishing and verifying as the command line tells of them. The quickstart shares these."""

from dataclasses import asdict

from benchmarks.reports import figures
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.host import site
from publishing.models import Contribution, Publication
from publishing.signing import documents
from publishing.verify import audits, document_checks
from publishing.verify.targets import Target

_STATES = {
    "live": "is published at",
    "waiting": "awaits review by staff for",
    "declined": "was declined by staff for",
    "withdrawn": "is withdrawn from",
    "taken_down": "was taken down by staff from",
}


def show_publication(terminal: Terminal, publication: Publication) -> JsonFields:
    snapshot, keys = documents.write_copies(publication)
    url = site.origin() + publication.page.get_absolute_url()
    terminal.say(f"\nVersion {publication.number} {_STATES[publication.state]} {url}", "bold")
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


def verify_and_report(terminal: Terminal, source: str, keys: str | None, regrade: bool = False) -> JsonFields:
    if regrade:
        with terminal.progress("Grading the tasks again") as show:
            audit = audits.run_audit(Target(source, keys), show)
    else:
        audit = audits.run_audit(Target(source, keys))
    found = audit.found
    for check in found.checks:
        terminal.say(f"{'ok  ' if check.ok else 'FAIL'}  {check.name:<15}{check.detail}", "" if check.ok else "red")
    if found.ok and (snapshot := found.snapshot):
        terminal.say(f"Verified: {snapshot.name}.", "bold")
        board = audit.board(snapshot)
        scores = [(line, line.interval) for line in board.lines]
        terminal.table(
            ["Rank", "Entrant", "Score", "95% interval", "Per solve"],
            [
                (line.rank, line.label, figures.percent(each.score), figures.bounds(each), line.cost)
                for line, each in scores
                if each and line.row.rank
            ],
        )
        terminal.say(f"{board.conclusion}\nCompare these figures with the page's, since its HTML is not signed.")
        if snapshot.demo:
            terminal.say(figures.DEMO_NOTICE, "yellow")
        terminal.say("\n".join([*audit.unchecked, document_checks.UNPROVABLE]))
    else:
        terminal.say("Not verified.", "bold")
    fields: JsonFields = {"ok": found.ok, "digest": found.digest, "checks": list(map(asdict, found.checks))}
    if found.ok and found.snapshot:
        fields["conclusion"] = audit.board(found.snapshot).conclusion
    if tally := audit.regraded:
        fields["regrade"] = {"graded": tally.graded, "skipped": tally.skipped.total(), "why": dict(+tally.skipped)}
    return fields
