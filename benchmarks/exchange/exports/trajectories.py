"""An attempt's transcript in Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from benchmarks.runs.models import Attempt
from benchmarks.runs.results import attempt_records
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups import prompts
from fullbench.workspaces.models import Member
from sandboxes.clients.transcripts import Turn, last_said
from sandboxes.gateway.traffic import Traffic


def of(member: Member, attempt: Attempt) -> dict[str, Any]:
    facts, go = attempt.entrant.setup.facts, attempt.graded
    assert go
    prompt = partial(prompts.render_prompt, attempt.task.revision.definition())
    turns, stages = attempt_records.read_turns(member, attempt), facts.all_steps()
    steps = of_pipeline(stages, prompt, turns) if len(stages) > 1 else steps_of(prompt(stages[0].prompt), turns)
    started = sum(step["source"] == "user" for step in steps)
    last, skipped = stages[started - 1], [stage.name for stage in stages[started:]]
    traffic = Traffic.model_validate(go.traffic)
    cost = (
        {"total_cost_usd": traffic.microdollars / 1e6} if traffic.is_priced and traffic.microdollars is not None else {}
    )
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": f"attempt-{attempt.pk}",
        "agent": {"name": last.client, "version": last.client_version, "model_name": last.model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "notes": "Tokens were counted by the gateway, for the whole attempt. A tool's arguments are given as text.",
        "final_metrics": {
            "total_prompt_tokens": traffic.usage.prompt,
            "total_cached_tokens": traffic.usage.cache_read,
            "total_completion_tokens": traffic.usage.output,
            "total_steps": len(steps),
            **cost,
        },
        "extra": {
            "task": attempt.task.ref,
            "setup": facts.name,
            "outcome": attempt.outcome,
            **({"steps_not_started": skipped} if skipped else {}),
        },
    }


def of_pipeline(
    stages: Sequence[StepFacts], prompt: Callable[[str, str], str], turns: Iterable[Turn]
) -> list[dict[str, Any]]:
    """Each stage that started opens with the prompt that it was given, and its steps name its own model."""
    parts: list[list[Turn]] = []
    for turn in turns:
        is_next = len(parts) < len(stages) and turn.text.startswith(f"{stages[len(parts)].name}, in ")
        if turn.kind == "step" and is_next:
            parts.append([])
        elif parts:
            parts[-1].append(turn)
    steps: list[dict[str, Any]] = []
    previous = ""
    for stage, part in zip(stages, parts, strict=False):
        opening, *rest = steps_of(prompt(stage.prompt, previous), part, len(steps))
        steps.append(opening | {"extra": {"step": stage.name, "client": stage.client, "version": stage.client_version}})
        steps += [each | {"model_name": stage.model} if each["source"] == "agent" else each for each in rest]
        previous = last_said(part)
    return steps


def steps_of(prompt: str, turns: Iterable[Turn], before: int = 0) -> list[dict[str, Any]]:
    """A result finds its call by name, since some calls print nothing and a subagent's work comes between the two."""
    steps: list[dict[str, Any]] = [{"source": "user", "message": prompt}]
    unanswered: dict[str, dict[str, Any]] = {}
    for turn in turns:
        marks = {
            name: True
            for name, holds in (("subagent", turn.parent_call_id), ("unfinished", turn.is_unfinished))
            if holds
        }
        extra = {"extra": marks} if marks else {}
        if turn.kind == "saw" and (asked := unanswered.pop(turn.call_id, None)):
            asked["observation"] = {
                "results": [{"source_call_id": asked["tool_calls"][0]["tool_call_id"], "content": turn.text}]
            }
        elif turn.kind == "did":
            name = f"call-{before + len(steps)}"
            call = {"tool_call_id": name, "function_name": turn.tool, "arguments": {"input": turn.text}}
            steps.append({"source": "agent", "message": "", "tool_calls": [call], **extra})
            unanswered[turn.call_id] = steps[-1]
        else:
            said = {"message": "", "reasoning_content": turn.text} if turn.kind == "thought" else {"message": turn.text}
            steps.append({"source": "agent" if turn.kind in ("said", "thought") else "system", **said, **extra})
    return steps
