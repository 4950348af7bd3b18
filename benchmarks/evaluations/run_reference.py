"""Compares a run with the run-reference.toml that its imported tasks came with.

That file declares the setup behind the tasks' published numbers. The run card records how a run differs from it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from benchmarks.runs.setup_facts import SetupFacts
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line
from fullbench.util.values import Value
from fullbench.util.yaml_files import did_you_mean

FILE_NAME = "run-reference.toml"
CARD_FILE_NAME = "run-card.json"
# These cannot be compared automatically, so the card lists them for a person to check.
_KEYS_TO_CHECK_BY_HAND = ("agent_version", "temperature", "top_p", "thinking", "max_steps", "max_output_tokens")
# Other runners' words for the same thing.
_SYNONYMS = {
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
    """The [reference] table of a run-reference.toml: the agent, model and settings behind tasks' published scores."""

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
    """A setting in which one of a run's setups differs from the reference."""

    setup: str
    key: str
    reference: str
    run: str

    def __str__(self) -> str:
        return f"{self.setup} has {self.key} {self.run or 'unset'}, and {FILE_NAME} has {self.reference}."


def parse_reference(document: dict[str, Any]) -> Reference:
    """Returns the reference in a parsed run-reference.toml, or refuses with the first key that is wrong."""
    try:
        return Reference.model_validate(document.get("reference"))
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
    key = one_line(str(first_error["loc"][0]))[:60] if first_error["loc"] else ""
    if not key:
        raise Refusal(Code.BAD_TOML, f"{FILE_NAME} needs a [reference] table.")
    if first_error["type"] == "extra_forbidden":
        problem = f"there is no such key. {did_you_mean(key, Reference.model_fields)}"
    else:
        problem = f"{first_error['msg']}."
    raise Refusal(Code.BAD_TOML, f"{FILE_NAME}: `{key}`: {problem}")


def declared_settings(facts: SetupFacts, trials: int) -> dict[str, Any]:
    """Returns a setup's settings under the keys that run-reference.toml uses."""

    def join_steps(field: str) -> str:
        return " + ".join(dict.fromkeys(getattr(step, field) for step in facts.all_steps()))

    return {
        "agent": join_steps("client"),
        "agent_version": join_steps("client_version"),
        "harness": "fullbench",
        "model": join_steps("model"),
        "effort": join_steps("effort"),
        "network": "allowlist" if facts.approved_hosts() else "no-network",
        "verifier_sandbox": "separate",
        "trials": trials,
        "agent_timeout_sec": facts.agent_seconds,
    }


def find_deviations(reference: Reference, setups: Sequence[SetupFacts], trials: int) -> Iterator[Deviation]:
    """Yields each setting in which one of a run's setups differs from the reference setup in run-reference.toml.

    `trials` is the number of attempts at each task. Controls are not compared, nor are settings that the file leaves
    out or that a person must check, such as the temperature.
    """
    for facts in setups:
        if facts.agent is None:
            continue
        for key, actual in declared_settings(facts, trials).items():
            expected = getattr(reference, key)
            if expected is None or key in _KEYS_TO_CHECK_BY_HAND:
                continue
            if _normalize(key, expected) != _normalize(key, actual):
                expected_text = one_line(str(expected)).removesuffix(".0")[:200]
                yield Deviation(setup=facts.name, key=key, reference=expected_text, run=str(actual))


def build_card(
    reference: Reference, setups: Sequence[SetupFacts], trials: int, accepted_because: str
) -> dict[str, Any]:
    """Returns the run card, which lists how a run's setups differ from the setup in the tasks' run-reference.toml.

    If that file is marked strict and a setup differs, it refuses unless `accepted_because` gives a reason.
    """
    deviations = list(find_deviations(reference, setups, trials))
    is_accepted = bool(accepted_because.strip())
    if deviations and reference.strict and not is_accepted:
        keys = ", ".join(dict.fromkeys(deviation.key for deviation in deviations))
        raise Refusal(
            Code.DEVIATES,
            f"These tasks' {FILE_NAME} is strict, and the run differs in {keys}.",
            NextStep(
                "Match it, or accept the deviations with a reason.", 'fullbench evaluate --accept-deviations "WHY"'
            ),
        )
    to_check = {key: getattr(reference, key) for key in _KEYS_TO_CHECK_BY_HAND}
    return {
        "reference": reference.model_dump(mode="json", exclude_none=True),
        "setups": {facts.name: declared_settings(facts, trials) for facts in setups if facts.agent},
        "deviations": [deviation.as_json() for deviation in deviations],
        "to_check": {key: value for key, value in to_check.items() if value is not None},
        "accepted_because": one_line(accepted_because)[:2000] if deviations and is_accepted else None,
    }


def _normalize(key: str, value: object) -> str:
    """Returns a setting's value in a standard form, so that it compares equal however a benchmark runner spells it."""
    text = re.sub(r"[ _]", "-", str(value).strip().lower())
    if key == "agent_timeout_sec":
        return text.removesuffix(".0")
    if key == "model":
        # Other runners put the provider before a model.
        return text.rpartition("/")[2]
    return _SYNONYMS.get(key, {}).get(text, text)
