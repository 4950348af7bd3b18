"""Converts an attempt's transcript to Harbor's Agent Trajectory Interchange Format (ATIF).

ATIF calls each message or tool call a step. So a step of one of our pipelines is called a stage here.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from benchmarks.runs.models import Attempt
from benchmarks.runs.results import attempt_records
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups import prompts
from fullbench.workspaces.models import Member
from sandboxes.conversations.transcripts import Turn, TurnKind, last_agent_message
from sandboxes.gateway.traffic import Traffic

Step = dict[str, Any]


def build_trajectory(member: Member, attempt: Attempt) -> dict[str, Any]:
    """Returns a graded attempt's prompt, transcript, tokens and cost in Harbor's JSON format for transcripts, ATIF."""
    assert attempt.graded
    facts = attempt.entrant.setup.facts
    stages = facts.all_steps()
    render_prompt = partial(prompts.render_prompt, attempt.task.revision.definition())
    turns = attempt_records.read_turns(member, attempt)
    if len(stages) > 1:
        steps = pipeline_steps(stages, render_prompt, turns)
    else:
        steps = conversation_steps(render_prompt(stages[0].prompt), turns)

    # Each stage that started has one prompt.
    stages_started = sum(step["source"] == "user" for step in steps)
    last_stage = stages[stages_started - 1]
    extra: dict[str, Any] = {"task": attempt.task.ref, "setup": facts.name, "outcome": attempt.outcome}
    if stages_started < len(stages):
        extra["steps_not_started"] = [stage.name for stage in stages[stages_started:]]
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": f"attempt-{attempt.pk}",
        "agent": {"name": last_stage.client, "version": last_stage.client_version, "model_name": last_stage.model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "notes": "Tokens were counted by the gateway, for the whole attempt. A tool's arguments are given as text.",
        "final_metrics": _final_metrics(Traffic.model_validate(attempt.graded.traffic), len(steps)),
        "extra": extra,
    }


def _final_metrics(traffic: Traffic, step_count: int) -> dict[str, float]:
    metrics: dict[str, float] = {
        "total_prompt_tokens": traffic.usage.prompt,
        "total_cached_tokens": traffic.usage.cache_read,
        "total_completion_tokens": traffic.usage.output,
        "total_steps": step_count,
    }
    if traffic.is_priced and traffic.microdollars is not None:
        metrics["total_cost_usd"] = traffic.microdollars / 1e6
    return metrics


def pipeline_steps(
    stages: Sequence[StepFacts], render_prompt: Callable[[str, str], str], turns: Iterable[Turn]
) -> list[Step]:
    """Converts the transcript of a pipeline into ATIF steps. A stage is one agent's part of the pipeline.

    Each stage that started gives a step for its prompt, followed by its conversation, in which the agent's steps are
    labelled with the stage's model. `render_prompt` takes a stage's prompt template and the previous stage's final
    message, and returns the prompt.
    """
    steps: list[Step] = []
    previous_message = ""
    for stage, stage_turns in zip(stages, _split_by_stage(stages, turns), strict=False):
        prompt = render_prompt(stage.prompt, previous_message)
        opening, *rest = conversation_steps(prompt, stage_turns, earlier_steps=len(steps))
        steps.append(opening | {"extra": {"step": stage.name, "client": stage.client, "version": stage.client_version}})
        steps += [step | {"model_name": stage.model} if step["source"] == "agent" else step for step in rest]
        previous_message = last_agent_message(stage_turns)
    return steps


def _split_by_stage(stages: Sequence[StepFacts], turns: Iterable[Turn]) -> list[list[Turn]]:
    """Splits a pipeline's transcript into a list of turns for each stage (one agent's part) that started.

    A heading marks where a stage starts. An agent could print a false heading, so a heading counts only if it names the
    next stage in order.
    """
    groups: list[list[Turn]] = []
    for turn in turns:
        names_next_stage = len(groups) < len(stages) and turn.text.startswith(f"{stages[len(groups)].name}, in ")
        if turn.kind == TurnKind.STEP and names_next_stage:
            groups.append([])
        elif groups:
            groups[-1].append(turn)
    return groups


def conversation_steps(prompt: str, turns: Iterable[Turn], earlier_steps: int = 0) -> list[Step]:
    """Converts one client's prompt and transcript into ATIF steps, adding each tool result to the step of its call.

    Results are matched to calls by id, since some calls print nothing and a subagent's turns can come between a call
    and its result.
    """
    steps: list[Step] = [{"source": "user", "message": prompt}]
    unanswered: dict[str, Step] = {}
    for turn in turns:
        if turn.kind == TurnKind.TOOL_RESULT and turn.call_id in unanswered:
            step = unanswered.pop(turn.call_id)
            result = {"source_call_id": step["tool_calls"][0]["tool_call_id"], "content": turn.text}
            step["observation"] = {"results": [result]}
            continue
        steps.append(_step_for(turn, earlier_steps + len(steps)) | _extra_fields(turn))
        if turn.kind == TurnKind.TOOL_CALL:
            unanswered[turn.call_id] = steps[-1]
    return steps


def _step_for(turn: Turn, number: int) -> Step:
    if turn.kind == TurnKind.TOOL_CALL:
        call = {"tool_call_id": f"call-{number}", "function_name": turn.tool, "arguments": {"input": turn.text}}
        return {"source": "agent", "message": "", "tool_calls": [call]}
    if turn.kind == TurnKind.REASONING:
        return {"source": "agent", "message": "", "reasoning_content": turn.text}
    return {"source": "agent" if turn.kind == TurnKind.AGENT_MESSAGE else "system", "message": turn.text}


def _extra_fields(turn: Turn) -> Step:
    flags = {}
    if turn.parent_call_id:
        flags["subagent"] = True
    if turn.is_unfinished:
        flags["unfinished"] = True
    return {"extra": flags} if flags else {}
