"""A setup in words. Only `texts` gives prompts and long values, so that the rest may be sent to a server."""

import re
from collections.abc import Iterator

from benchmarks.runs.setup_facts import EvaluatedFacts, SetupFacts, StepFacts
from benchmarks.runs.setups import prompts
from fullbench.util.text import format_dollars, one_line
from fullbench.util.values import digest_of
from sandboxes.clients import CLIENTS

_ACCESS = {"free_tier": "a free tier", "subscription": "a subscription"}
_PLAIN = re.compile(r"\d{1,7}(\.\d{1,4})?|[a-z][a-z_-]{0,15}")
_SECRET = re.compile(r"(?i)key|token(?!s)|secret|pass|auth|credential")


def describe_setup(facts: SetupFacts) -> tuple[str, ...]:
    lines = [_step(step) for step in facts.all_steps()] or ["A control"]
    if isinstance(facts, EvaluatedFacts) and facts.hosts:
        lines.append(f"May reach {', '.join(facts.hosts)}")
    if facts.limit_microdollars:
        lines.append(f"Limited to {format_dollars(facts.limit_microdollars)} an attempt")
    if facts.limit_tokens:
        lines.append(f"Limited to {facts.limit_tokens:,} tokens an attempt")
    return tuple(lines)


def option(name: str, value: str) -> str:
    """Any value but a number or a word may be a prompt or a secret, and is given by the start of its digest."""
    return f"{name}={value if _PLAIN.fullmatch(value) and not _SECRET.search(name) else '#' + digest_of(value)[:4]}"


def describe_prompts(facts: EvaluatedFacts) -> Iterator[str]:
    """What `about` leaves out, as it was read, for the person who is about to pay."""
    usual = prompts.build_template("", "", facts.hosts).strip().split("\n\n")
    for step in facts.steps:
        start = f"{step.name}: " if step.name else ""
        if own := [part for part in step.prompt.strip().split("\n\n") if part not in usual]:
            yield f"{start}told “{_cut(' '.join(own))}”"
        for name, value in step.options.items():
            if not _PLAIN.fullmatch(value) and not _SECRET.search(name):
                yield f"{start}{option(name, value)} is “{_cut(value)}”"


def _cut(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= 200 else f"{line[:120]} … {line[-70:]}"


def _step(step: StepFacts) -> str:
    where = step.endpoint or f"{step.get_provider().title} {step.region}".strip()
    parts = [
        f"{CLIENTS[step.client].title} {step.client_version}",
        f"{step.model}, made up" if step.route == "scripted" else f"{step.model} at {where}",
        step.route == "operator" and "by the operator's address",
        step.upstream and f"through {step.upstream}",
        step.effort and f"{step.effort} effort",
        *(option(name, value) for name, value in step.options.items()),
        step.access_class in _ACCESS and f"on {_ACCESS[step.access_class]}{f' ({step.offer})' if step.offer else ''}",
    ]
    return (f"{step.name}: " if step.name else "") + ", ".join(part for part in parts if isinstance(part, str) and part)
