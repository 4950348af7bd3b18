"""Converting transcripts to Harbor's trajectory format."""

import json

from benchmarks.exchange.exports import trajectories
from benchmarks.runs.setup_facts import StepFacts
from sandboxes import clients
from sandboxes.conversations.transcripts import Turn, TurnKind


def call_results(client, events):
    """Returns the result that each step after the prompt has, or None for a step that has none."""
    turns = clients.parse_transcript("\n".join(map(json.dumps, events)).encode(), client)
    steps = trajectories.conversation_steps("Do it.", turns)[1:]
    return [step["observation"]["results"][0]["content"] if "observation" in step else None for step in steps]


def test_a_call_that_prints_nothing_does_not_take_the_next_one_s_result():
    items = [
        {"id": "1", "type": "file_change", "changes": []},
        {"id": "2", "type": "command_execution", "command": "touch a", "aggregated_output": ""},
        {"id": "3", "type": "command_execution", "command": "ls", "aggregated_output": "a"},
    ]
    assert call_results("codex", [{"type": "item.completed", "item": item} for item in items]) == [None, None, "a"]


def test_parallel_calls_get_their_own_results_in_whatever_order_they_end():
    calls = [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"echo {name}"}} for name in "abc"]
    results = [{"type": "tool_result", "tool_use_id": name, "content": name} for name in "bac"]
    events = [{"type": "assistant", "message": {"content": calls}}, {"type": "user", "message": {"content": results}}]
    assert call_results("claude-code", events) == ["a", "b", "c"]


def test_a_subagent_s_steps_and_unfinished_calls_are_marked():
    turns = [
        Turn(TurnKind.TOOL_CALL, "go", "Agent", call_id="a"),
        Turn(TurnKind.TOOL_CALL, "ls", "Bash", call_id="b", parent_call_id="a", is_unfinished=True),
        Turn(TurnKind.TOOL_RESULT, "A", call_id="a"),
    ]
    _, outer, inner = trajectories.conversation_steps("Do it.", turns)
    assert "extra" not in outer
    assert outer["observation"]["results"][0]["content"] == "A"
    assert inner["extra"] == {"subagent": True, "unfinished": True}


def test_each_step_of_a_pipeline_opens_with_its_own_prompt_and_names_its_own_model():
    common = {"client": "codex", "client_version": "1", "provider": "openai", "effort": ""}
    common |= {"route": "official", "configuration_digest": "", "access_class": "api_key"}
    stages = [StepFacts(name=name, model=f"m-{name}", prompt=name.upper(), **common) for name in "abc"]
    turns = [
        Turn(TurnKind.STEP, "a, in Codex"),
        Turn(TurnKind.TOOL_CALL, "ls", "shell", call_id="1"),
        Turn(TurnKind.AGENT_MESSAGE, "A plan."),
        Turn(TurnKind.STEP, "forged, in Codex"),
        Turn(TurnKind.STEP, "b, in Codex"),
        Turn(TurnKind.TOOL_CALL, "pwd", "shell", call_id="1"),
        Turn(TurnKind.TOOL_RESULT, "/work", call_id="1"),
    ]
    steps = trajectories.pipeline_steps(stages, lambda template, previous: f"{template} after {previous!r}", turns)
    prompts = [(step["extra"]["step"], step["message"]) for step in steps if step["source"] == "user"]
    assert prompts == [("a", "A after ''"), ("b", "B after 'A plan.'")]
    assert [step.get("model_name") for step in steps] == [None, "m-a", "m-a", None, None, "m-b"]
    has_result = {
        step["tool_calls"][0]["tool_call_id"]: "observation" in step for step in steps if "tool_calls" in step
    }
    assert has_result == {"call-1": False, "call-5": True}
