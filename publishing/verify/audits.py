"""Runs every check of `fullbench verify` in order: the document, then its site, then the patches if asked."""

from dataclasses import dataclass, field
from functools import cached_property

from benchmarks.reports.leaderboards import Leaderboard
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.foreground import Progress
from fullbench.util.text import format_count
from publishing.snapshot.contributed_entrants import AttachedContribution, merged_board
from publishing.snapshot.formats import ContributionSnapshot, Snapshot, contribution_ref
from publishing.snapshot.suite_formats import AnySnapshot, MemberSnapshot, PageSnapshot, SuiteSnapshot
from publishing.verify import document_checks, known_sites, log_checks, suite_checks, targets
from publishing.verify.document_checks import Verification
from publishing.verify.regrader import RegradeCounts, Regrader
from publishing.verify.signed_json import CheckFailed
from publishing.verify.targets import Target

# The documents that have a place of their own in a site's log.
_Logged = PageSnapshot | ContributionSnapshot


def run_audit(target: Target, regrade_progress: Progress | None = None) -> "Audit":
    """Verifies a signed snapshot or contribution and the site that serves it, and returns the `Audit` with the results.

    It stops at the first failed check. The keys and log of a site at a URL are recorded in the data folder, to detect a
    later rewrite. If `regrade_progress` is given, it also grades the document's patches again, and reports progress to
    that callback.
    """
    verification = document_checks.verify_document(targets.read(target.location), target.find_keys)
    audit = Audit(target, verification)
    snapshot = verification.snapshot
    if not (verification.ok and snapshot):
        return audit
    if isinstance(snapshot, MemberSnapshot):
        audit.unchecked.append("This is one member of a suite. Verify the suite's page for the log and the rest.")
        return audit
    audit.check_site(snapshot)
    if isinstance(snapshot, SuiteSnapshot):
        verification.run_check("members", lambda: audit.check_members(snapshot))
    if regrade_progress:
        audit.regrade(snapshot, regrade_progress)
    else:
        audit.unchecked.append("The recorded outcomes were taken on trust. --regrade grades the patches again.")
    return audit


@dataclass
class Audit:
    """One run of `fullbench verify`: its checks, the contributions that it found, and what it could not check."""

    target: Target
    verification: Verification
    # Each sentence names something that was not checked, and how it could be.
    unchecked: list[str] = field(default_factory=list)
    contributions: list[AttachedContribution] = field(default_factory=list)
    members: list[MemberSnapshot] = field(default_factory=list)
    regrade_counts: RegradeCounts | None = None

    def leaderboard(self, snapshot: AnySnapshot) -> Leaderboard:
        """Returns the leaderboard that the page should show, with any verified contributions that are ranked."""
        if isinstance(snapshot, Snapshot):
            return merged_board(snapshot, self.contributions)
        return Leaderboard(snapshot.results, snapshot.entrants)

    def check_site(self, snapshot: _Logged) -> None:
        """Checks a signed document against the site that published it, and records each result in `verification`.

        The document must be in the site's log and be served at the right URL, and the site must not have rewritten its
        keys or its log. It then verifies a snapshot's contributions, or the snapshot that a contribution is attached
        to. If no site was found, as for a lone file, it only notes that these checks were not made.
        """
        site = self.target.site
        if not site:
            self.unchecked.append(
                "The site's log and any contributions were not checked. Verify the page's URL for those."
            )
            return
        run_check = self.verification.run_check
        run_check("log", lambda: self._check_log_entry(snapshot))
        if self.target.is_on_its_site:
            run_check("address", lambda: self._check_address(snapshot))
        if targets.is_url(site.root):
            run_check("history", lambda: known_sites.require_no_rewrite(self._log))
        if not (self.verification.ok and self.target.is_on_its_site):
            return
        if isinstance(snapshot, ContributionSnapshot):
            run_check("page", lambda: self._check_against_its_page(snapshot))
        elif isinstance(snapshot, Snapshot) and (logged := log_checks.current_contributions(self._log, snapshot)):
            run_check("contributions", lambda: self._check_contributions(snapshot, logged))

    def check_members(self, suite: SuiteSnapshot) -> str:
        """Verifies a suite's members, and that its document follows from them. The log may excuse one."""
        removed = log_checks.removed_members(self._log, suite) if self.target.site else {}
        self.members = suite_checks.verify_members(suite, self.target, removed)
        for member in suite.members:
            if day := removed.get(member.digest):
                self.unchecked.append(
                    f"The member {member.name} was removed on {day}, so its results were taken on trust."
                )
        return suite_checks.require_merge_of(suite, self.members)

    def regrade(self, snapshot: _Logged, progress: Progress) -> None:
        """Grades the patches of a signed document and of its contributions again, in this machine's sandboxes.

        It records a "regrade" check, which fails if an outcome differs from the published outcome or if nothing could
        be graded. Nothing is graded if an earlier check has failed.
        """
        signed_url = f"{snapshot.origin}/b/{snapshot.address}/v/{snapshot.version_number}"
        entrants = list(snapshot.entrants)
        for contribution in self.contributions:
            entrants += contribution.snapshot.entrants
        counts = self.regrade_counts = RegradeCounts()

        def read_blob(digest: str) -> bytes:
            return self.target.read_blob(digest, signed_url)

        def check() -> str:
            try:
                if isinstance(snapshot, SuiteSnapshot):
                    return suite_checks.regrade_members(self.members, read_blob, counts, progress)
                return Regrader(snapshot.source, snapshot.tasks, entrants, read_blob, counts).run(progress)
            except Refusal as refusal:
                # The advice for a repository that is not public is meant for its creator.
                advice = "" if refusal.code == Code.REPOSITORY_NOT_PUBLIC else refusal.terminal_advice
                raise CheckFailed(f"The patches could not be graded here. {refusal.message} {advice}") from refusal

        self.verification.run_check("regrade", check)

    @cached_property
    def _log(self) -> log_checks.Log:
        assert self.target.site
        return log_checks.read_log(self.target.site)

    def _check_log_entry(self, snapshot: _Logged) -> str:
        if not isinstance(snapshot, ContributionSnapshot):
            return log_checks.require_snapshot_entry(self._log, self.verification.digest, snapshot)
        return log_checks.require_contribution_entry(self._log, self.verification.digest, snapshot)

    def _check_address(self, snapshot: _Logged) -> str:
        """Checks that the document is for the page and the version that its URL or path names.

        If the location names no version, a snapshot must be of the newest version in the site's log.
        """
        address, number = snapshot.address, snapshot.version_number
        expected_address = self.target.requested_address
        expected_number = self.target.requested_version
        if expected_number is None and not isinstance(snapshot, ContributionSnapshot):
            expected_number = self._log.newest_version(address)
        if expected_address not in (None, address) or expected_number not in (None, number):
            expected = f"{expected_address or address}, version {expected_number or number}"
            raise CheckFailed(f"This address should serve {expected}, and serves {address}, version {number}.")
        return f"It is served where {address}, version {number}, belongs."

    def _check_against_its_page(self, contribution: ContributionSnapshot) -> str:
        digest, page = self._verify_sibling(contribution.version_number, "snapshot.json", "Its page")
        if not isinstance(page, Snapshot):
            raise CheckFailed("What is served as its page's snapshot is not one.")
        log_checks.require_snapshot_entry(self._log, digest, page)
        _require_match(contribution, page, digest, "It")
        return "It matches its page, task for task, and is scored on that page's headline tasks."

    def _check_contributions(self, page: Snapshot, is_ranked_by_digest: dict[str, bool]) -> str:
        for digest, is_ranked in is_ranked_by_digest.items():
            ref = contribution_ref(digest)
            subject = f"The contribution {ref}"
            served_digest, contribution = self._verify_sibling(
                page.version_number, f"contributions/{ref}.json", subject
            )
            if served_digest != digest or not isinstance(contribution, ContributionSnapshot):
                raise CheckFailed(f"{subject} is not the one that the log names.")
            _require_match(contribution, page, self.verification.digest, subject)
            self.contributions.append(AttachedContribution(digest, contribution, is_ranked))
        verified = format_count(len(is_ranked_by_digest), "contribution")
        ranked = sum(is_ranked_by_digest.values())
        return f"{verified} verified, each matching the page task for task; {ranked} ranked."

    def _verify_sibling(self, version: int, path: str, subject: str) -> tuple[str, AnySnapshot]:
        """Fetches and verifies another signed snapshot that the log lists for this page.

        Returns the fetched snapshot's digest and contents. `subject` names the snapshot in failure messages.
        """
        try:
            sibling = document_checks.verify_document(self.target.read_sibling(version, path), self.target.find_keys)
        except targets.Missing as missing:
            raise CheckFailed(f"{subject} is in the log, and is not served. {missing.message}") from missing
        if not (sibling.ok and sibling.snapshot):
            raise CheckFailed(f"{subject} does not verify. {sibling.checks[-1].detail}")
        return sibling.digest, sibling.snapshot


def _require_match(contribution: ContributionSnapshot, page: Snapshot, page_digest: str, subject: str) -> None:
    """Raises `CheckFailed` unless a contribution is attached to the snapshot `page` and is comparable with it.

    The two must have the same tasks, source, choice of headline tasks and agent time limit, and both or neither must be
    a demonstration. `subject` names the contribution in the failure's message.
    """
    is_attached = (
        contribution.attached_to.digest == page_digest
        and contribution.address == page.address
        and contribution.version_number == page.version_number
    )
    if not is_attached:
        raise CheckFailed(f"{subject} is attached to another snapshot, {contribution.attached_to.digest[:64]}.")
    if different_tasks := set(contribution.tasks) ^ set(page.tasks):
        raise CheckFailed(f"{subject} differs from the page in task {min(task.ref for task in different_tasks)}.")
    has_same_basis = (
        contribution.source == page.source
        and contribution.results.fresh_since == page.results.fresh_since
        and contribution.demo == page.demo
    )
    if not has_same_basis:
        raise CheckFailed(
            f"{subject} differs from the page in its repository, its headline tasks or being a demonstration."
        )
    if any(entrant.facts.agent_seconds != page.version.agent_seconds for entrant in contribution.entrants):
        raise CheckFailed(f"{subject} gave its entrants another time limit than the page's.")
