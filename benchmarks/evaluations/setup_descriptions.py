"""Describes a setup in words.

`describe_setup` leaves out prompts and long option values, so its text may be sent to a server.
`describe_prompts` gives those to the person who is about to pay.
"""

import re
from collections.abc import Iterator

from benchmarks.runs.setup_facts import SetupFacts, StepFacts
from benchmarks.runs.setups import prompts
from fullbench.util.text import format_dollars, one_line
from fullbench.util.values import digest_of
from sandboxes.clients import title_of

_ACCESS_PHRASES = {"free_tier": "a free tier", "subscription": "a subscription"}
_NUMBER_OR_WORD = re.compile(r"\d{1,7}(\.\d{1,4})?|[a-z][a-z_-]{0,15}")
_SECRET_NAME = re.compile(r"(?i)key|token(?!s)|secret|pass|auth|credential")


def describe_setup(facts: SetupFacts) -> tuple[str, ...]:
    """Returns a line for each step of a setup, followed by lines for its approved hosts and its limits."""
    lines = [_describe_step(step) for step in facts.all_steps()] or ["A control"]
    if hosts := facts.approved_hosts():
        lines.append(f"May reach {', '.join(hosts)}")
    if facts.limit_microdollars:
        lines.append(f"Limited to {format_dollars(facts.limit_microdollars)} an attempt")
    if facts.limit_tokens:
        lines.append(f"Limited to {facts.limit_tokens:,} tokens an attempt")
    return tuple(lines)


def describe_prompts(facts: SetupFacts) -> Iterator[str]:
    """Yields a setup's custom prompts and long option values, shortened. Options that may be secrets are left out."""
    standard_paragraphs = prompts.build_template("", "", facts.approved_hosts()).strip().split("\n\n")
    for step in facts.all_steps():
        paragraphs = step.prompt.strip().split("\n\n")
        if custom := [paragraph for paragraph in paragraphs if paragraph not in standard_paragraphs]:
            yield f"{_step_prefix(step)}told “{_shorten(' '.join(custom))}”"
        for name, value in step.options.items():
            if not _NUMBER_OR_WORD.fullmatch(value) and not _SECRET_NAME.search(name):
                yield f"{_step_prefix(step)}{format_option(name, value)} is “{_shorten(value)}”"


def format_option(name: str, value: str) -> str:
    """Returns NAME=VALUE, with the start of a digest in place of any value that may be a prompt or a secret."""
    if _NUMBER_OR_WORD.fullmatch(value) and not _SECRET_NAME.search(name):
        return f"{name}={value}"
    return f"{name}=#{digest_of(value)[:4]}"


def _describe_step(step: StepFacts) -> str:
    parts = [f"{title_of(step.client)} {step.client_version}"]
    if step.route == "scripted":
        parts.append(f"{step.model}, made up")
    else:
        location = step.endpoint or f"{step.get_provider().title} {step.region}".strip()
        parts.append(f"{step.model} at {location}")
    if step.route == "operator":
        parts.append("by the operator's address")
    if step.upstream:
        parts.append(f"through {step.upstream}")
    if step.effort:
        parts.append(f"{step.effort} effort")
    if step.context:
        parts.append(f"context #{step.context[:4]} with {step.context_summary}")
    parts += [format_option(name, value) for name, value in step.options.items()]
    if access := _ACCESS_PHRASES.get(step.access_class):
        parts.append(f"on {access} ({step.offer})" if step.offer else f"on {access}")
    return _step_prefix(step) + ", ".join(parts)


def _step_prefix(step: StepFacts) -> str:
    return f"{step.name}: " if step.name else ""


def _shorten(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= 200 else f"{line[:120]} … {line[-70:]}"
