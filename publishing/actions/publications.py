"""Publishes a version: checks it, signs its snapshot, and puts it on the benchmark's page."""

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.runs.models import Entrant, Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.results.version_scores import Standings
from benchmarks.scoring import leaderboard
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line, sanitize
from fullbench.workspaces.models import Member, Role
from publishing.actions import addresses, conditions, creators, snapshot_builder, summaries, visibility
from publishing.models import Creator, Page, Publication, Subject, subject_fields
from publishing.signing import documents
from publishing.snapshot.formats import PageFacts, Snapshot
from publishing.snapshot.suite_formats import PageSnapshot

MAX_TITLE_LENGTH = 120
MAX_DESCRIPTION_LENGTH = 5000


def publish(member: Member, version: Version, address: str, title: str, description: str = "") -> Publication:
    """Signs a snapshot of a version's results, puts it on the benchmark's page, and returns the `Publication`.

    The page is created if it is new. If the site has staff review each release, the publication waits for them. Only
    the primary owner may publish, and a version that does not meet the conditions for publishing is refused. Repeating
    an identical request returns the existing publication, and puts its page back if it was withdrawn.
    """
    benchmark = version.benchmark
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    page_facts = _validate_page(version, address, title, description)
    standings = version_scores.load_standings(version)
    visibility.require_not_taken_down(member, benchmark)
    if existing := Publication.objects.not_declined().filter(version=version).first():
        return _publish_again(member, existing, page_facts, standings)
    creator = creators.require_profile(member.workspace)
    conditions.require_publishable(version, standings)
    snapshot = snapshot_builder.build_snapshot(version, standings, page_facts, creator)
    try:
        return store_publication(benchmark, snapshot, version)
    except IntegrityError:
        # Another request has just taken the address, or published this version.
        require_usable_address(version.benchmark, page_facts.address)
        return _publish_again(member, Publication.objects.get(version=version), page_facts, standings)


def preview(member: Member, version: Version, address: str, title: str, description: str = "") -> Snapshot:
    """Returns the snapshot that publishing would make, without signing or storing it."""
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    page_facts = _validate_page(version, address, title, description)
    workspace = member.workspace
    placeholder = Creator(workspace=workspace, handle="your-handle", name=workspace.name)
    creator = creators.find_profile(workspace) or placeholder
    return snapshot_builder.build_snapshot(version, version_scores.load_standings(version), page_facts, creator)


def default_title(benchmark: Benchmark) -> str:
    """Returns a title such as "Coding agents on pallets/click"."""
    repository_path = benchmark.source.repository.split("/", 3)[-1]
    return f"Coding agents on {repository_path}"[:MAX_TITLE_LENGTH]


def signed_ranking_notice(version: Version) -> str:
    """Returns a notice that a version's signed publication or contribution keeps the ranking that it was signed with.

    Returns an empty string unless the owner has since taken an entrant out of the ranking or put one back.
    """
    if publication := Publication.objects.not_declined().filter(version=version).first():
        signed_entrants = documents.load_snapshot(publication).entrants
        noun = "public page"
    elif contribution := version.contributions.shown().first():
        signed_entrants = documents.load_contribution(contribution).entrants
        noun = "contribution"
    else:
        return ""
    unranked = Entrant.objects.filter(run__version=version).exclude(unranked_by_owner="")
    unranked_names = set(unranked.values_list("setup__data__name", flat=True))
    if all(bool(entrant.unranked_by_owner) == (entrant.name in unranked_names) for entrant in signed_entrants):
        return ""
    return f"The {noun} is signed, so it keeps the ranking that it had. It changes with the next version."


def store_publication(subject: Subject, snapshot: PageSnapshot, version: Version | None) -> Publication:
    """Signs a snapshot, stores it as a `Publication`, and creates the page if there is none.

    The publication is shown to visitors at once, unless staff must review it first. A suite's has no `version`.
    """
    stored = documents.sign_and_store(snapshot)
    page_facts = snapshot.page
    with transaction.atomic():
        subject.lock()
        require_usable_address(subject, page_facts.address)
        # An existing page keeps its title and description until this version is released.
        page, _ = Page.objects.update_or_create(
            **subject_fields(subject),
            defaults={"address": page_facts.address},
            create_defaults={"workspace_id": subject.workspace_id, **page_facts.as_json()},
        )
        page.publications.filter(number=snapshot.version_number, review=Publication.Review.DECLINED).delete()
        publication = page.publications.create(
            version=version,
            number=snapshot.version_number,
            digest=stored.digest,
            document=stored.file_digest,
            is_demo=snapshot.demo,
            published_at=timezone.now(),
            review=Publication.Review.WAITING,
        )
        summaries.update_summary(publication)
        if not settings.RELEASE_REVIEW:
            visibility.release(publication, page_facts)
    return publication


def _validate_page(version: Version, address: str, title: str, description: str) -> PageFacts:
    """Returns what `parse_page_facts` does. It refuses a private benchmark or a fork, since neither can have a page."""
    conditions.require_public(version.benchmark)
    if version.benchmark.can.be_contributed:
        step = NextStep(command=f"fullbench contribute {version.benchmark}")
        raise Refusal(Code.IS_A_FORK, "A fork is contributed to its page, and not published as another.", step)
    return parse_page_facts(version.benchmark, address, title, description)


def parse_page_facts(subject: Subject, address: str, title: str, description: str) -> PageFacts:
    """Returns the cleaned address, title and description for a page, or refuses if any of them is not usable."""
    address = addresses.parse_slug(address, Code.BAD_ADDRESS, "an address")
    title = one_line(title)
    if not 1 <= len(title) <= MAX_TITLE_LENGTH:
        raise Refusal(Code.BAD_TITLE, f"The title has {len(title):,} characters.", f"Give it 1 to {MAX_TITLE_LENGTH}.")
    description = sanitize(description).strip()
    if len(description) > MAX_DESCRIPTION_LENGTH:
        message = f"The description has {len(description):,} characters."
        raise Refusal(Code.BAD_DESCRIPTION, message, f"Keep it to {MAX_DESCRIPTION_LENGTH:,}.")
    require_usable_address(subject, address)
    return PageFacts(address=address, title=title, description=description)


def require_usable_address(subject: Subject, address: str) -> None:
    if page := Page.objects.of(subject).first():
        if page.address == address:
            return
        # The address can still change if every version so far was declined, or taken back from review.
        if page.publications.not_declined().exists():
            message = f"An address stays with its benchmark, and this one's is {page}."
            raise Refusal(Code.ADDRESS_FIXED, message, "Use that.")
    # A page keeps an address that was reserved after it took it.
    if address in addresses.RESERVED and not Page.objects.of(subject).filter(address=address).exists():
        raise Refusal(Code.ADDRESS_RESERVED, f"The address {address} is reserved.", "Choose another.")
    if Page.objects.filter(address=address).exclude(pk__in=Page.objects.of(subject)).exists():
        raise Refusal(Code.ADDRESS_TAKEN, f"Another benchmark has the address {address}.", "Choose another.")


def _publish_again(
    member: Member, publication: Publication, page_facts: PageFacts, standings: Standings
) -> Publication:
    """Handles a request to publish a version that already has a publication, and returns that publication.

    It refuses if the address, title, description or results differ from the signed ones. If the publication has been
    released and its page was withdrawn, the page is put back.
    """
    snapshot = documents.load_snapshot(publication)
    page = publication.page
    results = leaderboard.score(snapshot.tasks, standings.entrants, rules=snapshot.scoring_rules)
    if snapshot.page != page_facts or snapshot.results != results:
        freeze = f"fullbench freeze {page.subject} --again"
        steps = [NextStep("For other results or words, make a new version.", freeze)]
        if page.withdrawn_at:
            steps.append(NextStep("Or put the page back as it was.", f"fullbench withdraw {page.subject} --undo"))
        message = f"Version {publication.number} has been published, and a publication never changes."
        raise Refusal(Code.ALREADY_PUBLISHED, message, *steps)
    if publication.is_released:
        visibility.put_back(member, page.subject)
        page.refresh_from_db()
    return publication
