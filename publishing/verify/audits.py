"""Every check that `fullbench verify` makes, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from benchmarks.reports.figures import Leaderboard
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.foreground import Progress
from fullbench.util.text import format_count
from publishing.snapshot import contributed_entrants
from publishing.snapshot.contributed_entrants import AttachedContribution
from publishing.snapshot.formats import ContributionSnapshot, Measurement, Snapshot, contribution_ref
from publishing.verify import document_checks, log_checks, targets
from publishing.verify.document_checks import Verification
from publishing.verify.regrader import Regrader, Tally
from publishing.verify.signed_json import CheckFailed
from publishing.verify.targets import Target


@dataclass
class Audit:
    source: Target
    found: Verification
    # What was not checked, and how it could be.
    unchecked: list[str] = field(default_factory=list)
    guests: list[AttachedContribution] = field(default_factory=list)
    regraded: Tally | None = None

    @cached_property
    def _log(self) -> log_checks.Log:
        assert self.source.site
        return log_checks.Log.read(*self.source.site)

    def board(self, facts: Snapshot | ContributionSnapshot) -> Leaderboard:
        return (
            contributed_entrants.merged_board(facts, self.guests)
            if isinstance(facts, Snapshot)
            else Leaderboard(facts.results, facts.entrants)
        )

    def check_site(self, facts: Snapshot | ContributionSnapshot) -> None:
        if not self.source.site:
            self.unchecked.append(
                "The site's log and any contributions were not checked. Verify the page's URL for those."
            )
            return
        self.found.check("log", lambda: self._entry(facts))
        if self.source.is_on_its_site:
            self.found.check("address", lambda: self._address(facts))
        if targets.is_url(self.source.site[0]):
            self.found.check("history", lambda: log_checks.require_no_rewrite(self._log))
        if not (self.found.ok and self.source.is_on_its_site):
            return
        if isinstance(facts, ContributionSnapshot):
            self.found.check("page", lambda: self._page(facts))
        elif listed := log_checks.contributions(self._log, *facts.place):
            self.found.check("contributions", lambda: self._contributions(facts, listed))

    def regrade(self, facts: Snapshot | ContributionSnapshot, progress: Progress) -> None:
        page = "{}/b/{}/v/{}".format(facts.origin, *facts.place)
        documents: Sequence[Measurement] = [facts, *(guest.facts for guest in self.guests)]
        entrants = [entrant for each in documents for entrant in each.entrants]
        regrader = Regrader(facts.source, facts.tasks, entrants, lambda name: self.source.blob(name, page))

        def run() -> str:
            try:
                return regrader.run(progress)
            except Refusal as refusal:
                cure = "" if refusal.code == Code.REPOSITORY_NOT_PUBLIC else refusal.terminal_advice
                raise CheckFailed(f"The patches could not be graded here. {refusal.message} {cure}") from refusal

        self.found.check("regrade", run)
        self.regraded = regrader.tally

    def _entry(self, facts: Snapshot | ContributionSnapshot) -> str:
        if self._log.entries is not None:
            require = log_checks.require_entry if isinstance(facts, Snapshot) else log_checks.require_contribution
            return require(self._log, self.found.digest, *facts.place)
        if isinstance(facts, ContributionSnapshot) or facts.logged:
            raise CheckFailed(f"The site at {self._log.root} serves no log, and this document should be in one.")
        return "The site keeps no log, and the snapshot is from before there were any."

    def _address(self, facts: Snapshot | ContributionSnapshot) -> str:
        (address, number), (asked, asked_number) = facts.place, self.source.claim
        if asked_number is None and isinstance(facts, Snapshot):
            asked_number = max((e.version for e in self._log.about(address) if e.event == "publication"), default=None)
        if asked not in (None, address) or asked_number not in (None, number):
            wanted = f"{asked or address}, version {asked_number or number}"
            raise CheckFailed(f"This address should serve {wanted}, and serves {address}, version {number}.")
        return f"It is served where {address}, version {number}, belongs."

    def _page(self, contribution: ContributionSnapshot) -> str:
        digest, page = self._beside(contribution, "snapshot.json", "Its page")
        if not isinstance(page, Snapshot):
            raise CheckFailed("What is served as its page's snapshot is not one.")
        log_checks.require_entry(self._log, digest, *page.place)
        _require_match(contribution, page, digest, "It")
        return "It matches its page, task for task, and is scored on that page's headline tasks."

    def _contributions(self, page: Snapshot, listed: dict[str, bool]) -> str:
        for digest, is_ranked in listed.items():
            name = f"The contribution {contribution_ref(digest)}"
            served, facts = self._beside(page, f"contributions/{contribution_ref(digest)}.json", name)
            if served != digest or not isinstance(facts, ContributionSnapshot):
                raise CheckFailed(f"{name} is not the one that the log names.")
            _require_match(facts, page, self.found.digest, name)
            self.guests.append(AttachedContribution(digest, facts, is_ranked))
        ranked = sum(listed.values())
        return f"{format_count(len(listed), 'contribution')} verified, each matching the page task for task; {ranked} ranked."

    def _beside(
        self, facts: Snapshot | ContributionSnapshot, path: str, name: str
    ) -> tuple[str, Snapshot | ContributionSnapshot]:
        try:
            other = document_checks.verify_document(self.source.beside(facts.place[1], path), self.source.find_keys)
        except targets.Missing as missing:
            raise CheckFailed(f"{name} is in the log, and is not served. {missing.message}") from missing
        if not (other.ok and other.snapshot):
            raise CheckFailed(f"{name} does not verify. {other.checks[-1].detail}")
        return other.digest, other.snapshot


def run_audit(source: Target, regrade: Progress | None = None) -> Audit:
    result = Audit(source, document_checks.verify_document(targets.read(source.place), source.find_keys))
    if result.found.ok and (facts := result.found.snapshot):
        result.check_site(facts)
        if regrade:
            result.regrade(facts, regrade)
        else:
            result.unchecked.append("The recorded outcomes were taken on trust. --regrade grades the patches again.")
    return result


def _require_match(contribution: ContributionSnapshot, page: Snapshot, digest: str, name: str) -> None:
    if (contribution.attached_to.digest, contribution.place) != (digest, page.place):
        raise CheckFailed(f"{name} is attached to another snapshot, {contribution.attached_to.digest[:64]}.")
    if different := sorted(task.ref for task in {*contribution.tasks} ^ {*page.tasks}):
        raise CheckFailed(f"{name} differs from the page in task {different[0]}.")
    ours, theirs = ((each.results.fresh_since, each.demo, each.source) for each in (contribution, page))
    if ours != theirs:
        raise CheckFailed(
            f"{name} differs from the page in its repository, its headline tasks or being a demonstration."
        )
    if any(entrant.facts.agent_seconds != page.version.agent_seconds for entrant in contribution.entrants):
        raise CheckFailed(f"{name} gave its entrants another time limit than the page's.")
