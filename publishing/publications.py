"""The action that publishes a version."""

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.runs import reading
from benchmarks.runs.models import Version
from benchmarks.runs.reading import Standings
from benchmarks.scoring import leaderboard
from fullbench.error_codes import Code
from fullbench.refusal import NextStep, Refusal
from fullbench.text import clean, one_line
from fullbench.workspaces.models import Member, Role
from publishing import addresses, composing, conditions, creators, documents, outlines, visibility
from publishing.models import Creator, Page, Publication
from publishing.snapshots import PageFacts, Snapshot


def publish(member: Member, version: Version, address: str, title: str, description: str = "") -> Publication:
    """Asking again for what is already published gives that publication, and puts a withdrawn page back."""
    benchmark = version.benchmark
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    facts, standings = _page_facts(version, address, title, description), reading.standings(version)
    visibility.require_not_taken_down(member, benchmark)
    if existing := _existing(version):
        return _again(member, existing, facts, standings)
    creator = creators.require(member.workspace)
    conditions.require(version, standings)
    snapshot = composing.compose(version, standings, facts, creator)
    try:
        return _keep(version, snapshot)
    except IntegrityError:
        _require_address(version, facts.address)
        return _again(member, Publication.objects.get(version=version), facts, standings)


def preview(member: Member, version: Version, address: str, title: str, description: str = "") -> Snapshot:
    """What would be published. Nothing is signed or kept."""
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    facts, workspace = _page_facts(version, address, title, description), member.workspace
    creator = creators.find(workspace) or Creator(workspace=workspace, handle="your-handle", name=workspace.name)
    return composing.compose(version, reading.standings(version), facts, creator)


def usual_title(benchmark: Benchmark) -> str:
    return f"Coding agents on {benchmark.source.repository.split('/', 3)[-1]}"[:120]


def _existing(version: Version) -> Publication | None:
    return Publication.objects.filter(version=version).exclude(review=Publication.Review.DECLINED).first()


def _keep(version: Version, snapshot: Snapshot) -> Publication:
    (digest, stored), facts = documents.keep(snapshot), snapshot.page
    with transaction.atomic():
        version.benchmark.lock()
        texts = {"title": facts.title, "description": facts.description}
        _require_address(version, facts.address)
        named = {"address": facts.address}
        page, _ = Page.objects.update_or_create(named, named | texts, benchmark=version.benchmark)
        page.publications.filter(version=version, review=Publication.Review.DECLINED).delete()
        publication = page.publications.create(
            version=version,
            number=snapshot.version.number,
            digest=digest,
            document=stored,
            is_demo=snapshot.demo,
            published_at=timezone.now(),
            review=Publication.Review.WAITING,
        )
        outlines.record(publication)
        if not settings.RELEASE_REVIEW:
            visibility.release(publication, facts)
    return publication


def _page_facts(version: Version, address: str, title: str, description: str) -> PageFacts:
    conditions.require_public(version.benchmark)
    if version.benchmark.can.be_contributed:
        step = NextStep(command=f"fullbench contribute {version.benchmark}")
        raise Refusal(Code.IS_A_FORK, "A fork is contributed to its page, and not published as another.", step)
    address = addresses.well_formed(address, Code.BAD_ADDRESS, "an address")
    title, description = one_line(title), clean(description).strip()
    if not 1 <= len(title) <= 120:
        raise Refusal(Code.BAD_TITLE, f"The title has {len(title):,} characters.", "Give it 1 to 120.")
    if len(description) > 5000:
        raise Refusal(
            Code.BAD_DESCRIPTION, f"The description has {len(description):,} characters.", "Keep it to 5,000."
        )
    _require_address(version, address)
    return PageFacts(address=address, title=title, description=description)


def _require_address(version: Version, address: str) -> None:
    if own := Page.objects.filter(benchmark=version.benchmark).first():
        if own.address == address:
            return
        # One that was only ever declined, or taken back, can be changed.
        if own.publications.exclude(review=Publication.Review.DECLINED).exists():
            message = f"An address stays with its benchmark, and this one's is {own}."
            raise Refusal(Code.ADDRESS_FIXED, message, "Use that.")
    if address in addresses.RESERVED:
        raise Refusal(Code.ADDRESS_RESERVED, f"The address {address} is reserved.", "Choose another.")
    if Page.objects.filter(address=address).exclude(benchmark=version.benchmark).exists():
        raise Refusal(Code.ADDRESS_TAKEN, f"Another benchmark has the address {address}.", "Choose another.")


def _again(member: Member, publication: Publication, facts: PageFacts, standings: Standings) -> Publication:
    snapshot, page = documents.snapshot_of(publication), publication.page
    results = leaderboard.score(snapshot.tasks, standings.entrants, rules=snapshot.scoring_rules)
    if (snapshot.page, snapshot.results) != (facts, results):
        steps = [
            NextStep("For other results or words, make a new version.", f"fullbench freeze {page.benchmark} --again")
        ]
        if page.withdrawn_at:
            steps.append(NextStep("Or put the page back as it was.", f"fullbench withdraw {page.benchmark} --undo"))
        message = f"Version {publication.number} has been published, and a publication never changes."
        raise Refusal(Code.ALREADY_PUBLISHED, message, *steps)
    if not publication.review:
        visibility.put_back(member, page.benchmark)
        page.refresh_from_db()
    return publication
