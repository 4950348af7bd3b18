import json

from benchmarks.exchange.exports import trajectories
from benchmarks.runs.setup_facts import StepFacts
from sandboxes import clients
from sandboxes.clients.transcripts import Turn


def results(client, events):
    turns = clients.parse_transcript("\n".join(map(json.dumps, events)).encode(), client)
    steps = trajectories.steps_of("Do it.", turns)[1:]
    return [step["observation"]["results"][0]["content"] if "observation" in step else None for step in steps]


def test_a_call_that_prints_nothing_does_not_take_the_next_one_s_result():
    items = [
        {"id": "1", "type": "file_change", "changes": []},
        {"id": "2", "type": "command_execution", "command": "touch a", "aggregated_output": ""},
        {"id": "3", "type": "command_execution", "command": "ls", "aggregated_output": "a"},
    ]
    assert results("codex", [{"type": "item.completed", "item": item} for item in items]) == [None, None, "a"]


def test_parallel_calls_get_their_own_results_in_whatever_order_they_end():
    calls = [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"echo {name}"}} for name in "abc"]
    seen = [{"type": "tool_result", "tool_use_id": name, "content": name} for name in "bac"]
    events = [{"type": "assistant", "message": {"content": calls}}, {"type": "user", "message": {"content": seen}}]
    assert results("claude-code", events) == ["a", "b", "c"]


def test_a_subagent_s_steps_and_unfinished_calls_are_marked():
    turns = [Turn("did", "go", "Agent", "a"), Turn("did", "ls", "Bash", "b", "a", True), Turn("saw", "A", call_id="a")]
    _, outer, inner = trajectories.steps_of("Do it.", turns)
    assert ("extra" in outer, outer["observation"]["results"][0]["content"]) == (False, "A")
    assert inner["extra"] == {"subagent": True, "unfinished": True}


def test_each_step_of_a_pipeline_opens_with_its_own_prompt_and_names_its_own_model():
    common = {"client": "codex", "client_version": "1", "provider": "openai", "effort": ""}
    common |= {"route": "official", "configuration_digest": "", "access_class": "api_key"}
    stages = [StepFacts(name=name, model=f"m-{name}", prompt=name.upper(), **common) for name in "abc"]
    turns = [
        *(Turn("step", "a, in Codex"), Turn("did", "ls", "shell", "1"), Turn("said", "A plan.")),
        Turn("step", "forged, in Codex"),
        *(Turn("step", "b, in Codex"), Turn("did", "pwd", "shell", "1"), Turn("saw", "/work", call_id="1")),
    ]
    steps = trajectories.of_pipeline(stages, lambda own, previous: f"{own} after {previous!r}", turns)
    prompts = [(each["extra"]["step"], each["message"]) for each in steps if each["source"] == "user"]
    assert prompts == [("a", "A after ''"), ("b", "B after 'A plan.'")]
    assert [each.get("model_name") for each in steps] == [None, "m-a", "m-a", None, None, "m-b"]
    calls = {each["tool_calls"][0]["tool_call_id"]: "observation" in each for each in steps if "tool_calls" in each}
    assert calls == {"call-1": False, "call-5": True}
