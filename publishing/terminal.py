"""Publishing and verifying as the command line tells of them. The quickstart shares these."""

from dataclasses import asdict

from benchmarks import figures
from fullbench import site
from fullbench.cli.base import Fields
from fullbench.cli.terminal import Terminal
from publishing import documents, fetching, verifying
from publishing.models import Publication


def show_publication(terminal: Terminal, publication: Publication) -> Fields:
    snapshot, keys = documents.write_copies(publication)
    url = site.origin() + publication.page.get_absolute_url()
    terminal.say(f"\nVersion {publication.number} is published at {url}", "bold")
    terminal.say(f"Snapshot: {snapshot}\nKeys:     {keys}")
    return {
        "address": publication.page.address,
        "version": publication.number,
        "digest": publication.digest,
        "url": url,
        "snapshot": str(snapshot),
        "keys": str(keys),
    }


def verify(terminal: Terminal, source: str, keys: str | None) -> Fields:
    content = fetching.read(fetching.document_url(source) if fetching.is_url(source) else source)
    found = verifying.verify(content, fetching.key_finder(source, keys))
    for check in found.checks:
        terminal.say(f"{'ok  ' if check.ok else 'FAIL'}  {check.name:<11}{check.detail}", "" if check.ok else "red")
    if found.ok and (snapshot := found.snapshot):
        terminal.say(f"Verified: {snapshot.page.title}, version {snapshot.version.number}.", "bold")
        if snapshot.demo:
            terminal.say(figures.DEMO_NOTICE, "yellow")
        terminal.say(verifying.UNPROVABLE)
    else:
        terminal.say("Not verified.", "bold")
    return {"ok": found.ok, "digest": found.digest, "checks": list(map(asdict, found.checks))}
