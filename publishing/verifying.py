"""Checks a signed document from nothing but its bytes and a keys document."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NoReturn

from pydantic import ValidationError

from benchmarks import scoring
from benchmarks.scoring import leaderboard
from fullbench.text import count, one_line
from fullbench.values import canonical, digest_of
from publishing import signatures, snapshots
from publishing.signatures import Key, Signature
from publishing.snapshots import Snapshot

MOST_BYTES = 128 * 2**20
UNPROVABLE = "This cannot prove that the named models wrote the patches, or that the operator hid no run."

# Given a key's id and the origin that the snapshot claims: a keys document, and where that came from.
KeyFinder = Callable[[str, str], tuple[bytes, str]]


class _Failed(Exception):
    pass


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@dataclass
class Verification:
    checks: list[Check] = field(default_factory=list)
    digest: str = ""
    snapshot: Snapshot | None = None

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)


def verify(content: bytes, find_keys: KeyFinder) -> Verification:
    """Stops at the first check that fails."""
    found = Verification()
    names = ("document", "digest", "signature", "format", "attempts", "scores")
    details = _checks(content, find_keys, found)
    for name in names:
        try:
            found.checks.append(Check(name, True, next(details)))
        except _Failed as failure:
            found.checks.append(Check(name, False, one_line(str(failure))))
            break
    return found


def _checks(content: bytes, find_keys: KeyFinder, found: Verification) -> Iterator[str]:
    signature, raw, signed = _document(content)
    yield "It is a signed document."

    found.digest = hashlib.sha256(signed).hexdigest()
    if found.digest != signature.digest:
        raise _Failed(
            f"The snapshot was changed after it was signed: its digest is {found.digest}, "
            f"and the signature is for {signature.digest[:64]}."
        )
    yield f"The snapshot's digest is {found.digest}."

    keys, place = find_keys(signature.key_id, str(raw.get("origin")))
    if not (key := key_in(keys, signature.key_id)):
        raise _Failed(f"It is signed with the key {signature.key_id[:64]}, which is not in {place}.")
    if not signatures.is_signed_by(signed, signature, key):
        raise _Failed(f"The signature was not made for this snapshot by the key {key.key_id} in {place}.")
    yield f"It was signed by the {'retired ' if key.retired else ''}key {key.key_id} in {place}."

    found.snapshot = snapshot = _snapshot(raw)
    yield f"It is a {snapshot.kind} in format {snapshot.format}, under scoring rules {snapshot.scoring_rules}."

    _require_whole(snapshot)
    yield f"All {count(sum(len(entrant.attempts) for entrant in snapshot.entrants), 'scheduled attempt')} are there."

    recomputed = leaderboard.score(snapshot.tasks, snapshot.entrants).as_json()
    if difference := next(_differences(raw["results"], recomputed, "results"), None):
        raise _Failed(difference)
    yield "Every score, interval and rank follows from the attempts."


def key_in(document: bytes, key_id: str) -> Key | None:
    try:
        entries = [entry for entry in json.loads(document)["keys"] if entry["key_id"] == key_id]
        return Key(**{name: entries[0][name] for name in Key.model_fields if name in entries[0]})
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _document(content: bytes) -> tuple[Signature, dict[str, Any], bytes]:
    try:
        document = json.loads(content, object_pairs_hook=_once_each, parse_float=_no_float, parse_constant=_no_float)
        if not isinstance(document, dict) or set(document) != {"signature", "snapshot"}:
            raise _Failed("It is not a signed document, which has a signature and a snapshot and nothing else.")
        if not isinstance(document["snapshot"], dict):
            raise _Failed("Its snapshot is not a JSON object.")
        return (Signature.model_validate(document["signature"]), document["snapshot"], canonical(document["snapshot"]))
    except ValidationError as error:
        raise _Failed(f"Its signature is malformed: {_first(error)}.") from error
    except (ValueError, RecursionError) as error:
        raise _Failed(f"It is cut short, damaged or not JSON: {error}.") from error


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _Failed("An object in it has the same name twice, so two readers could see different things.")
    return found


def _no_float(text: str) -> NoReturn:
    raise _Failed(f"It holds the number {text[:30]}, and a snapshot has only whole numbers.")


def _snapshot(raw: dict[str, Any]) -> Snapshot:
    for name, known in (("format", snapshots.FORMAT), ("scoring_rules", scoring.RULES)):
        if raw.get(name) != known:
            raise _Failed(f"Its {name} is {str(raw.get(name))[:30]}, which this Fullbench does not know. Upgrade it.")
    try:
        return Snapshot.model_validate_json(json.dumps(raw), strict=True)
    except ValidationError as error:
        raise _Failed(f"It does not follow format {snapshots.FORMAT}: {_first(error)}.") from error


def _first(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg'].lower()}"


def _require_whole(snapshot: Snapshot) -> None:
    refs, ids = [task.ref for task in snapshot.tasks], [entrant.id for entrant in snapshot.entrants]
    if len(set(refs)) < len(refs) or len(set(ids)) < len(ids):
        raise _Failed("It names a task or an entrant twice.")
    if snapshot.demo != any(entrant.facts.is_scripted for entrant in snapshot.entrants):
        raise _Failed("Whether it is marked as a demonstration does not agree with its entrants.")
    for entrant in snapshot.entrants:
        facts, scheduled = entrant.facts, len(refs) * 2 * entrant.repetitions
        held = {(attempt.task, attempt.arm, attempt.repetition) for attempt in entrant.attempts}
        if len(entrant.attempts) != scheduled or held != set(product(refs, "ab", range(1, entrant.repetitions + 1))):
            raise _Failed(
                f"{entrant.name} should have {scheduled} attempts, each once, and has {len(entrant.attempts)}."
            )
        claimed = (entrant.setup, entrant.name, entrant.is_control, entrant.limit_microdollars)
        as_signed = digest_of(facts.model_dump(mode="json", exclude_unset=True))
        if claimed != (as_signed, facts.name, facts.agent is None, facts.limit_microdollars):
            raise _Failed(f"{entrant.name} does not agree with its setup.")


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
