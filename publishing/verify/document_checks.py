"""Checks a signed document from nothing but its bytes and a keys document."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, get_args

from benchmarks import scoring
from benchmarks.runs.results.version_scores import Standings
from benchmarks.scoring import contributions, leaderboard
from fullbench.util.text import format_count, one_line
from fullbench.util.values import digest_of
from publishing.actions import conditions
from publishing.signing import signatures
from publishing.snapshot import formats
from publishing.snapshot.formats import ContributionSnapshot, Measurement, Snapshot
from publishing.verify import signed_json
from publishing.verify.signed_json import CheckFailed, SignedJson

UNPROVABLE = "This cannot prove that the named models wrote the patches, or that the operator hid no run."

# Given a key's id and the origin that the snapshot claims: a keys document, and where that came from.
KeyFinder = Callable[[str, str], tuple[bytes, str]]


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@dataclass
class Verification:
    checks: list[Check] = field(default_factory=list)
    digest: str = ""
    snapshot: Snapshot | ContributionSnapshot | None = None

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    def check(self, name: str, examine: Callable[[], str]) -> None:
        """Nothing is checked after the first that fails."""
        try:
            if self.ok:
                self.checks.append(Check(name, True, examine()))
        except CheckFailed as failure:
            self.checks.append(Check(name, False, one_line(str(failure))))


def verify_document(content: bytes, find_keys: KeyFinder) -> Verification:
    found = Verification()
    details = _checks(content, find_keys, found)
    for name in ("document", "digest", "signature", "format", "attempts", "scores"):
        found.check(name, partial(next, details))
    return found


def _checks(content: bytes, find_keys: KeyFinder, found: Verification) -> Iterator[str]:
    document = SignedJson.of(signed_json.loads(content))
    signature, raw = document.signature, document.raw
    yield "It is a signed document."

    found.digest = document.digest
    if found.digest != signature.digest:
        raise CheckFailed(
            f"The snapshot was changed after it was signed: its digest is {found.digest}, "
            f"and the signature is for {signature.digest[:64]}."
        )
    yield f"The snapshot's digest is {found.digest}."

    keys, place = find_keys(signature.key_id, str(raw.get("origin")))
    if not (key := signed_json.keys_in(keys).get(signature.key_id)):
        raise CheckFailed(f"It is signed with the key {signature.key_id[:64]}, which is not in {place}.")
    if not signatures.is_signed_by(document.content, signature, key):
        raise CheckFailed(f"The signature was not made for this snapshot by the key {key.key_id} in {place}.")
    yield f"It was signed by the {'retired ' if key.retired else ''}key {key.key_id} in {place}."

    found.snapshot = snapshot = _snapshot(document)
    yield f"It is a {snapshot.kind} in format {snapshot.format}, under scoring rules {snapshot.scoring_rules}."

    _require_whole(snapshot, raw)
    yield f"All {format_count(sum(len(entrant.attempts) for entrant in snapshot.entrants), 'scheduled attempt')} are there."

    if isinstance(snapshot, ContributionSnapshot):
        recomputed = contributions.score(
            snapshot.tasks, snapshot.entrants, snapshot.results.fresh_since, snapshot.scoring_rules
        )
    else:
        recomputed = leaderboard.score(snapshot.tasks, snapshot.entrants, rules=snapshot.scoring_rules)
    if difference := next(_differences(raw["results"], recomputed.as_json(), "results"), None):
        raise CheckFailed(difference)
    is_small = conditions.is_small_sample(Standings(list(snapshot.entrants), recomputed))
    if isinstance(snapshot, Snapshot) and is_small and not snapshot.small_sample:
        raise CheckFailed("It is a small sample, and is not marked as one.")
    yield "Every score, interval and rank follows from the attempts."


def _snapshot(document: SignedJson) -> Snapshot | ContributionSnapshot:
    for name, known in (("format", (formats.FORMAT,)), ("scoring_rules", get_args(scoring.Rules))):
        if (stated := document.raw.get(name)) not in known:
            raise CheckFailed(f"Its {name} is {str(stated)[:30]}, which this Fullbench does not know. Upgrade it.")
    what = f"It does not follow format {formats.FORMAT}"
    is_contribution = document.raw.get("kind") == "contribution"
    return document.read_as(ContributionSnapshot, what) if is_contribution else document.read_as(Snapshot, what)


def _require_whole(snapshot: Measurement, raw: dict[str, Any]) -> None:
    refs, ids = [task.ref for task in snapshot.tasks], [entrant.id for entrant in snapshot.entrants]
    if len(set(refs)) < len(refs) or len(set(ids)) < len(ids):
        raise CheckFailed("It names a task or an entrant twice.")
    if snapshot.demo != any(entrant.facts.is_scripted for entrant in snapshot.entrants):
        raise CheckFailed("Whether it is marked as a demonstration does not agree with its entrants.")
    for entrant, raw_entrant in zip(snapshot.entrants, raw["entrants"], strict=True):
        facts, scheduled = entrant.facts, len(refs) * 2 * entrant.repetitions
        held = {(attempt.task, attempt.arm, attempt.repetition) for attempt in entrant.attempts}
        if len(entrant.attempts) != scheduled or held != set(product(refs, "ab", range(1, entrant.repetitions + 1))):
            raise CheckFailed(
                f"{entrant.name} should have {scheduled} attempts, each once, and has {len(entrant.attempts)}."
            )
        claimed = (entrant.setup, entrant.name, entrant.is_control, entrant.limit_microdollars)
        # The signed form has any field that a later release added to the setup.
        as_signed = digest_of(raw_entrant["facts"])
        if claimed != (as_signed, facts.name, facts.agent is None, facts.limit_microdollars):
            raise CheckFailed(f"{entrant.name} does not agree with its setup.")


def _differences(stated: Any, recomputed: Any, path: str) -> Iterator[str]:
    if isinstance(stated, dict) and isinstance(recomputed, dict):
        for name in recomputed:
            yield from _differences(stated.get(name), recomputed[name], f"{path}.{name}")
    elif isinstance(stated, list) and isinstance(recomputed, list) and len(stated) == len(recomputed):
        for number, (one, other) in enumerate(zip(stated, recomputed, strict=True)):
            label = one.get("name", number) if isinstance(one, dict) else number
            yield from _differences(one, other, f"{path}[{label}]")
    elif stated != recomputed:
        yield f"{path} is {_brief(stated)} in the snapshot, but the attempts give {_brief(recomputed)}."


def _brief(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) and len(str(value)) > 100 else json.dumps(value)[:200]
