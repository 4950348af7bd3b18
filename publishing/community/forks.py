"""Forks a published page: makes a benchmark with the same tasks, on which another workspace can run its entrants."""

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
from mining.source_settings import SourceSettings
from publishing.models import Fork, Publication
from publishing.signing import documents
from publishing.snapshot.formats import SourceFacts


def find_publication(address: str, number: int | None = None) -> Publication:
    """Returns a publication that visitors can see on this site, given its page's address or URL, or refuses.

    The version is `number` if that is given, or else the version in the URL, or else the newest.
    """
    origin = site.origin()
    if "://" in address and not address.strip().lower().startswith(f"{origin.lower()}/"):
        raise Refusal(Code.NOT_FOUND, "Only a page of this site can be forked.", f"Those start with {origin}/b/.")
    if url := re.search(r"(?:^|/)b/([\w-]+)(?:/v/(\d{1,9}))?", address):
        address = url[1]
        number = number or int(url[2] or 0)
    publications = Publication.objects.live().filter(page__address=address.strip().lower()).select_related("page")
    if number:
        publications = publications.filter(number=number)
    if publication := publications.last():
        if not publication.version_id:
            raise Refusal(
                Code.NOT_FOUND, f"{publication.page} is a suite, and only one repository's page can be forked."
            )
        return publication
    wanted = f"version {number} of a page" if number else "page"
    raise Refusal(Code.NOT_FOUND, f"This site has no live {wanted} at {address[:50]!r}.", "Check its address.")


def fork_page(member: Member, publication: Publication, name: str = "") -> Benchmark:
    """Creates a fork, a benchmark with the same tasks as a publication, queues its mining, and returns the fork.

    If the workspace already has a fork of the page, that fork is moved to this publication's tasks and window, and no
    new fork is made. Refuses a page of the member's own workspace.
    """
    member.require(Role.OWNER, member.workspace_id)
    page = publication.page
    snapshot = documents.load_snapshot(publication)
    if page.workspace_id == member.workspace_id:
        step = "Run the model on a new version of it, and publish that."
        raise Refusal(Code.OWN_PAGE, f"{page} is this workspace's own page.", step)
    ledger.require_paying(member.workspace)
    with transaction.atomic():
        benchmark = Benchmark.objects.of(member).filter(fork_of=page.address).first()
        if benchmark:
            sources.move_window(member, benchmark.source, snapshot.source.since, snapshot.source.until)
        else:
            benchmark = _create_fork(member, page.address, snapshot.source, name)
        digests = {task.commit: task.digest for task in snapshot.tasks}
        fork_pins.pin_tasks(benchmark, page.address, snapshot.version.agent_seconds, digests)
        Fork.objects.update_or_create(benchmark=benchmark, defaults={"publication": publication})
        # A page's window ends on the day that it was mined, and more commits may have come later that day.
        benchmark.source.has_more = True
        benchmark.source.settings = snapshot.source.settings
        benchmark.source.save(update_fields=["has_more", "settings"])
        sources.queue_mining(member, benchmark.source)
    return benchmark


def _create_fork(member: Member, address: str, page_source: SourceFacts, name: str) -> Benchmark:
    benchmarks = Benchmark.objects.of(member)
    duplicate = benchmarks.filter(source__repository=page_source.repository, source__recipe=page_source.recipe).first()
    if duplicate:
        message = f"A workspace has one benchmark of a repository, and this one has {duplicate}."
        raise Refusal(Code.ALREADY_EXISTS, message, "Fork the page in another team.")
    name = name.strip() or create.unused_name(address, benchmarks.values_list("name", flat=True))
    recipe = SourceSettings.model_validate(page_source.settings).apply_to_recipe(page_source.recipe)
    source = sources.build_source(member, page_source.repository, recipe, page_source.since, page_source.until)
    return create.save_benchmark(member, name, source, Kind.FORK)
