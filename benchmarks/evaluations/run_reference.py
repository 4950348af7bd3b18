"""run-reference.toml, which declares the setup that published numbers used, and the card that compares a run."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from benchmarks.runs.setup_facts import EvaluatedFacts, SetupFacts
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line
from fullbench.util.values import Value
from fullbench.util.yaml_files import did_you_mean

FILE_NAME, CARD = "run-reference.toml", "run-card.json"
_FOR_A_PERSON = ("agent_version", "temperature", "top_p", "thinking", "max_steps", "max_output_tokens")
# Other runners' words for the same thing.
_SAME = {
    "network": {
        "none": "no-network",
        "false": "no-network",
        "off": "no-network",
        "closed": "no-network",
        "true": "public",
        "on": "public",
    },
    "verifier_sandbox": {"true": "separate", "false": "shared"},
    "agent": {
        "claude": "claude-code",
        "claude-agent-acp": "claude-code",
        "codex-acp": "codex",
        "copilot-cli": "copilot",
    },
}
Setting = bool | int | float | str | None


class Reference(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    agent: str | None = None
    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    network: Setting = None
    verifier_sandbox: Setting = None
    trials: int | None = None
    agent_timeout_sec: float | None = None
    agent_version: Setting = None
    temperature: Setting = None
    top_p: Setting = None
    thinking: Setting = None
    max_steps: Setting = None
    max_output_tokens: Setting = None
    source: str | None = None
    notes: str | None = None
    strict: bool = False


class Deviation(Value):
    setup: str
    key: str
    reference: str
    run: str

    def __str__(self) -> str:
        return f"{self.setup} has {self.key} {self.run or 'unset'}, and {FILE_NAME} has {self.reference}."


def parse_reference(document: dict[str, Any]) -> Reference:
    try:
        return Reference.model_validate(document.get("reference"))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        key = one_line(str(first["loc"][0]))[:60] if first["loc"] else ""
        problem = (
            f"there is no such key. {did_you_mean(key, Reference.model_fields)}"
            if first["type"] == "extra_forbidden"
            else f"{first['msg']}."
        )
        raise Refusal(
            Code.BAD_TOML, f"{FILE_NAME}: `{key}`: {problem}" if key else f"{FILE_NAME} needs a [reference] table."
        ) from None


def declared_settings(facts: SetupFacts, trials: int) -> dict[str, Any]:
    steps = facts.all_steps()

    def each(field: str) -> str:
        return " + ".join(dict.fromkeys(getattr(step, field) for step in steps))

    return {
        "agent": each("client"),
        "agent_version": each("client_version"),
        "harness": "fullbench",
        "model": each("model"),
        "effort": each("effort"),
        "network": "allowlist" if isinstance(facts, EvaluatedFacts) and facts.hosts else "no-network",
        "verifier_sandbox": "separate",
        "trials": trials,
        "agent_timeout_sec": facts.agent_seconds,
    }


def deviations(reference: Reference, setups: Sequence[SetupFacts], trials: int) -> Iterator[Deviation]:
    """A control has none."""
    for facts in (each for each in setups if each.agent):
        for key, ours in declared_settings(facts, trials).items():
            theirs = getattr(reference, key)
            if key not in _FOR_A_PERSON and theirs is not None and _plain(key, theirs) != _plain(key, ours):
                yield Deviation(
                    setup=facts.name, key=key, reference=one_line(str(theirs)).removesuffix(".0")[:200], run=str(ours)
                )


def card(reference: Reference, setups: Sequence[SetupFacts], trials: int, accepted: str) -> dict[str, Any]:
    """Refuses deviations from a strict reference, unless they are accepted with a reason."""
    found = list(deviations(reference, setups, trials))
    if found and reference.strict and not accepted.strip():
        message = f"These tasks' {FILE_NAME} is strict, and the run differs in {', '.join(dict.fromkeys(e.key for e in found))}."
        raise Refusal(
            Code.DEVIATES,
            message,
            NextStep(
                "Match it, or accept the deviations with a reason.", 'fullbench evaluate --accept-deviations "WHY"'
            ),
        )
    return {
        "reference": reference.model_dump(mode="json", exclude_none=True),
        "setups": {facts.name: declared_settings(facts, trials) for facts in setups if facts.agent},
        "deviations": [each.as_json() for each in found],
        "to_check": {key: value for key in _FOR_A_PERSON if (value := getattr(reference, key)) is not None},
        "accepted_because": one_line(accepted)[:2000] if found and accepted.strip() else None,
    }


def _plain(key: str, value: object) -> str:
    word = re.sub(r"[ _]", "-", str(value).strip().lower()).removesuffix(".0" if key == "agent_timeout_sec" else "")
    # Others put the provider before a model.
    return word.rpartition("/")[2] if key == "model" else _SAME.get(key, {}).get(word, word)
