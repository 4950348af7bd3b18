"""Checks a signed document by itself: its digest, its signature, its format, its attempts and its scores."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, get_args

from benchmarks import scoring
from benchmarks.runs.results.version_scores import RecordedEntrant, Standings
from benchmarks.scoring import contributions, leaderboard
from benchmarks.suites import merging
from fullbench.util.text import format_count, one_line
from fullbench.util.values import digest_of
from publishing.signing import signatures
from publishing.snapshot import formats, sample_size
from publishing.snapshot.formats import ContributionSnapshot, Snapshot
from publishing.snapshot.suite_formats import AnySnapshot, MemberSnapshot, SuiteSnapshot
from publishing.verify import signed_json
from publishing.verify.signed_json import CheckFailed, SignedJson

UNPROVABLE = "This cannot prove that the named models wrote the patches, or that the operator hid no run."

# Takes a key's id and the origin that the snapshot claims. Returns a keys document, and where it came from.
KeyFinder = Callable[[str, str], tuple[bytes, str]]


@dataclass(frozen=True)
class Check:
    """The result of one named check, with a sentence for the person who is verifying."""

    name: str
    ok: bool
    detail: str


@dataclass
class Verification:
    """The checks that have been run on a document, and its digest and snapshot once those have been read."""

    checks: list[Check] = field(default_factory=list)
    digest: str = ""
    snapshot: AnySnapshot | None = None

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    def run_check(self, name: str, check: Callable[[], str]) -> None:
        """Runs a check and records its result, unless an earlier one has failed.

        A check returns a sentence if it passes, and raises `CheckFailed` if it does not.
        """
        if not self.ok:
            return
        try:
            self.checks.append(Check(name, True, check()))
        except CheckFailed as failure:
            self.checks.append(Check(name, False, one_line(str(failure))))


def verify_document(content: bytes, find_keys: KeyFinder) -> Verification:
    """Checks a signed snapshot's or contribution's digest, signature, format, attempts and scores, in that order.

    It stops at the first failure, and returns the results. `find_keys` supplies the public keys to trust. The site's
    log is not checked, and no patch is graded.
    """
    checker = _DocumentChecker(content, find_keys)
    verification = checker.verification
    verification.run_check("document", checker.check_shape)
    verification.run_check("digest", checker.check_digest)
    verification.run_check("signature", checker.check_signature)
    verification.run_check("format", checker.check_format)
    verification.run_check("attempts", checker.check_attempts)
    verification.run_check("scores", checker.check_scores)
    return verification


class _DocumentChecker:
    """The checks of a signed snapshot's or contribution's shape, digest, signature, format, attempts and scores.

    Each check returns a sentence if it passes, and raises `CheckFailed` if it does not. They must run in order, since
    each uses what the earlier checks have parsed.
    """

    document: SignedJson
    snapshot: AnySnapshot

    def __init__(self, content: bytes, find_keys: KeyFinder) -> None:
        self.content = content
        self.find_keys = find_keys
        self.verification = Verification()

    def check_shape(self) -> str:
        self.document = SignedJson.parse(signed_json.loads(self.content))
        return "It is a signed document."

    def check_digest(self) -> str:
        digest = self.document.digest
        self.verification.digest = digest
        if digest != self.document.signature.digest:
            raise CheckFailed(
                f"The snapshot was changed after it was signed: its digest is {digest}, "
                f"and the signature is for {self.document.signature.digest[:64]}."
            )
        return f"The snapshot's digest is {digest}."

    def check_signature(self) -> str:
        signature = self.document.signature
        keys, location = self.find_keys(signature.key_id, str(self.document.raw.get("origin")))
        key = signed_json.parse_keys(keys).get(signature.key_id)
        if not key:
            raise CheckFailed(f"It is signed with the key {signature.key_id[:64]}, which is not in {location}.")
        if not signatures.is_signed_by(self.document.content, signature, key):
            raise CheckFailed(f"The signature was not made for this snapshot by the key {key.key_id} in {location}.")
        return f"It was signed by the {'retired ' if key.retired else ''}key {key.key_id} in {location}."

    def check_format(self) -> str:
        snapshot = _parse_snapshot(self.document)
        self.snapshot = self.verification.snapshot = snapshot
        return f"It is a {snapshot.kind} in format {snapshot.format}, under scoring rules {snapshot.scoring_rules}."

    def check_attempts(self) -> str:
        """Raises `CheckFailed` unless the signed document has each scheduled attempt exactly once.

        Tasks and entrants must also be unique, each entrant must agree with its setup, and the document must be marked
        as a demonstration exactly if a model is scripted. Returns a sentence that reports success.
        """
        entrants = self.snapshot.entrants
        refs = [task.ref for task in self.snapshot.tasks]
        if len(set(refs)) < len(refs) or len({entrant.id for entrant in entrants}) < len(entrants):
            raise CheckFailed("It names a task or an entrant twice.")
        if self.snapshot.demo != any(entrant.facts.is_scripted for entrant in entrants):
            raise CheckFailed("Whether it is marked as a demonstration does not agree with its entrants.")
        for entrant, raw_entrant in zip(entrants, self.document.raw["entrants"], strict=True):
            # A suite's attempts are checked against its members', whose repetitions may differ.
            if not isinstance(self.snapshot, SuiteSnapshot):
                _require_every_attempt(entrant, refs)
            _require_matching_setup(entrant, raw_entrant["facts"])
        total = sum(len(entrant.attempts) for entrant in entrants)
        return f"All {format_count(total, 'scheduled attempt')} are there."

    def check_scores(self) -> str:
        """Recomputes the leaderboard from the document's attempts, and raises `CheckFailed` if the signed results
        differ.

        It also fails if a snapshot is a small sample and is not marked so. Returns a sentence that reports success.
        """
        snapshot = self.snapshot
        entrants, rules = snapshot.entrants, snapshot.scoring_rules
        if isinstance(snapshot, ContributionSnapshot):
            recomputed = contributions.score(snapshot.tasks, entrants, snapshot.results.fresh_since, rules)
        elif isinstance(snapshot, SuiteSnapshot):
            refs = {task.ref for task in snapshot.tasks}
            if any(attempt.task not in refs for entrant in entrants for attempt in entrant.attempts):
                raise CheckFailed("It has an attempt on a task that it does not name.")
            recomputed = merging.score(snapshot.tasks, entrants, rules)
        else:
            recomputed = leaderboard.score(snapshot.tasks, entrants, rules=rules)
        differences = _differences(self.document.raw["results"], recomputed.as_json(), "results")
        if difference := next(differences, None):
            raise CheckFailed(difference)
        is_small = sample_size.is_small_sample(Standings(list(entrants), recomputed))
        if isinstance(snapshot, Snapshot | SuiteSnapshot) and is_small and not snapshot.small_sample:
            raise CheckFailed("It is a small sample, and is not marked as one.")
        return "Every score, interval and rank follows from the attempts."


def _parse_snapshot(document: SignedJson) -> AnySnapshot:
    supported = {"format": (formats.FORMAT,), "scoring_rules": get_args(scoring.Rules)}
    for name, values in supported.items():
        stated = document.raw.get(name)
        if stated not in values:
            raise CheckFailed(f"Its {name} is {str(stated)[:30]}, which this Fullbench does not know. Upgrade it.")
    complaint = f"It does not follow format {formats.FORMAT}"
    if document.raw.get("kind") == "contribution":
        return document.read_as(ContributionSnapshot, complaint)
    if document.raw.get("kind") == "suite":
        return document.read_as(SuiteSnapshot, complaint)
    if document.raw.get("kind") == "member":
        return document.read_as(MemberSnapshot, complaint)
    return document.read_as(Snapshot, complaint)


def _require_every_attempt(entrant: RecordedEntrant, refs: list[str]) -> None:
    scheduled = len(refs) * 2 * entrant.repetitions
    present = {(attempt.task, attempt.arm, attempt.repetition) for attempt in entrant.attempts}
    # The count is compared first, so that a huge `repetitions` never builds a huge set.
    if len(entrant.attempts) != scheduled or present != set(product(refs, "ab", range(1, entrant.repetitions + 1))):
        raise CheckFailed(
            f"{entrant.name} should have {scheduled} attempts, each once, and has {len(entrant.attempts)}."
        )


def _require_matching_setup(entrant: RecordedEntrant, raw_facts: dict[str, Any]) -> None:
    facts = entrant.facts
    agrees = (
        # The raw form has any field that a later release added to the setup.
        entrant.setup == digest_of(raw_facts)
        and entrant.name == facts.name
        and entrant.is_control == (facts.agent is None)
        and entrant.has_own_agent == facts.has_own_agent
        and entrant.limit_microdollars == facts.limit_microdollars
    )
    if not agrees:
        raise CheckFailed(f"{entrant.name} does not agree with its setup.")


def _differences(stated: Any, recomputed: Any, path: str) -> Iterator[str]:
    """Yields a sentence for each JSON value in a snapshot's signed results that differs from the recomputed results.

    Keys that are in `stated` but not in `recomputed` are ignored.
    """
    if isinstance(stated, dict) and isinstance(recomputed, dict):
        for name in recomputed:
            yield from _differences(stated.get(name), recomputed[name], f"{path}.{name}")
    elif isinstance(stated, list) and isinstance(recomputed, list) and len(stated) == len(recomputed):
        for index, (stated_item, recomputed_item) in enumerate(zip(stated, recomputed, strict=True)):
            label = stated_item.get("name", index) if isinstance(stated_item, dict) else index
            yield from _differences(stated_item, recomputed_item, f"{path}[{label}]")
    elif stated != recomputed:
        yield f"{path} is {_abbreviate(stated)} in the snapshot, but the attempts give {_abbreviate(recomputed)}."


def _abbreviate(value: Any) -> str:
    if isinstance(value, list) and len(str(value)) > 100:
        return f"a list of {len(value)}"
    return json.dumps(value)[:200]
