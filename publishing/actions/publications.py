"""The action that publishes a version."""

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.results.version_scores import Standings
from benchmarks.scoring import leaderboard
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line, sanitize
from fullbench.workspaces.models import Member, Role
from publishing.actions import addresses, conditions, creators, snapshot_builder, summaries, visibility
from publishing.models import Creator, Page, Publication
from publishing.signing import documents
from publishing.snapshot.formats import PageFacts, Snapshot


def publish(member: Member, version: Version, address: str, title: str, description: str = "") -> Publication:
    """Asking again for what is already published gives that publication, and puts a withdrawn page back."""
    benchmark = version.benchmark
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    facts, standings = _page_facts(version, address, title, description), version_scores.load_standings(version)
    visibility.require_not_taken_down(member, benchmark)
    if existing := _existing(version):
        return _again(member, existing, facts, standings)
    creator = creators.require_profile(member.workspace)
    conditions.require_publishable(version, standings)
    snapshot = snapshot_builder.build_snapshot(version, standings, facts, creator)
    try:
        return _store_publication(version, snapshot)
    except IntegrityError:
        _require_address(version, facts.address)
        return _again(member, Publication.objects.get(version=version), facts, standings)


def preview(member: Member, version: Version, address: str, title: str, description: str = "") -> Snapshot:
    """What would be published. Nothing is signed or kept."""
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    facts, workspace = _page_facts(version, address, title, description), member.workspace
    creator = creators.find_profile(workspace) or Creator(
        workspace=workspace, handle="your-handle", name=workspace.name
    )
    return snapshot_builder.build_snapshot(version, version_scores.load_standings(version), facts, creator)


def default_title(benchmark: Benchmark) -> str:
    return f"Coding agents on {benchmark.source.repository.split('/', 3)[-1]}"[:120]


def _existing(version: Version) -> Publication | None:
    return Publication.objects.filter(version=version).exclude(review=Publication.Review.DECLINED).first()


def _store_publication(version: Version, snapshot: Snapshot) -> Publication:
    (digest, stored), facts = documents.sign_and_store(snapshot), snapshot.page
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
        summaries.update_summary(publication)
        if not settings.RELEASE_REVIEW:
            visibility.release(publication, facts)
    return publication


def _page_facts(version: Version, address: str, title: str, description: str) -> PageFacts:
    conditions.require_public(version.benchmark)
    if version.benchmark.can.be_contributed:
        step = NextStep(command=f"fullbench contribute {version.benchmark}")
        raise Refusal(Code.IS_A_FORK, "A fork is contributed to its page, and not published as another.", step)
    address = addresses.parse_slug(address, Code.BAD_ADDRESS, "an address")
    title, description = one_line(title), sanitize(description).strip()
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
    snapshot, page = documents.load_snapshot(publication), publication.page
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
