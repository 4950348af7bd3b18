"""The action that forks a page."""

import re

from django.db import transaction

from benchmarks.creation import create
from benchmarks.kinds import Kind
from benchmarks.models import Benchmark
from benchmarks.tasks import fork_pins
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.workspaces.models import Member, Role
from mining import sources
from publishing.models import Fork, Publication
from publishing.signing import documents
from sandboxes.recipes import get_recipe


def find_publication(address: str, number: int | None = None) -> Publication:
    """By its address or its URL. It is the newest version, unless the URL or the number says otherwise."""
    if "://" in address and not address.strip().lower().startswith(f"{site.origin().lower()}/"):
        raise Refusal(
            Code.NOT_FOUND, "Only a page of this site can be forked.", f"Those start with {site.origin()}/b/."
        )
    if url := re.search(r"(?:^|/)b/([\w-]+)(?:/v/(\d{1,9}))?", address):
        address, number = url[1], number or int(url[2] or 0)
    versions = Publication.objects.live().filter(page__address=address.strip().lower()).select_related("page")
    if found := (versions.filter(number=number) if number else versions).last():
        return found
    what = f"version {number} of a page" if number else "page"
    raise Refusal(Code.NOT_FOUND, f"This site has no live {what} at {address[:50]!r}.", "Check its address.")


def fork_page(member: Member, publication: Publication, name: str = "") -> Benchmark:
    """Starts its mining. A workspace that has a fork of the page already gets that one, moved to this version."""
    member.require(Role.OWNER, member.workspace_id)
    page, snapshot = publication.page, documents.load_snapshot(publication)
    if page.benchmark.workspace_id == member.workspace_id:
        step = "Run the model on a new version of it, and publish that."
        raise Refusal(Code.OWN_PAGE, f"{page} is this workspace's own page.", step)
    ledger.require_paying(member.workspace)
    source, ours = snapshot.source, Benchmark.objects.of(member)
    with transaction.atomic():
        if benchmark := ours.filter(fork_of=page.address).first():
            sources.move_window(member, benchmark.source, source.since, source.until)
        elif twin := ours.filter(source__repository=source.repository, source__recipe=source.recipe).first():
            message = f"A workspace has one benchmark of a repository, and this one has {twin}."
            raise Refusal(Code.ALREADY_EXISTS, message, "Fork the page in another team.")
        else:
            name = name.strip() or create.unused_name(page.address, ours.values_list("name", flat=True))
            recipe = get_recipe(source.recipe)
            own_source = sources.build_source(member, source.repository, recipe, source.since, source.until)
            benchmark = create.save_benchmark(member, name, own_source, Kind.FORK)
        digests = {task.commit: task.digest for task in snapshot.tasks}
        fork_pins.pin_tasks(benchmark, page.address, snapshot.version.agent_seconds, digests)
        Fork.objects.update_or_create(benchmark=benchmark, defaults={"publication": publication})
        # A page's window ends on the day that it was mined, which may have brought more commits since.
        benchmark.source.has_more = True
        benchmark.source.save(update_fields=["has_more"])
        sources.queue_mining(member, benchmark.source)
    return benchmark
