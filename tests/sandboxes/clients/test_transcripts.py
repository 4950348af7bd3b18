import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes import clients
from sandboxes.clients import CLIENTS, transcripts

WORDS = st.sampled_from(
    [
        "type",
        "item",
        "text",
        "message",
        "content",
        "part",
        "state",
        "input",
        "output",
        "tool",
        "command",
        "assistant",
        "user",
        "item.completed",
        "tool_use",
        "tool_result",
        "command_execution",
        "agent_message",
        "error",
        "�",
    ]
)
EVENTS = st.recursive(WORDS | st.none() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


@pytest.mark.parametrize("name", CLIENTS)
@given(st.lists(EVENTS.map(lambda event: json.dumps(event).encode()) | st.binary(), max_size=4))
def test_whatever_an_agent_prints_is_read_as_text(name, lines):
    turns = list(transcripts.parse_turns(b"\n".join([*lines, b"the end"]), CLIENTS[name].turns_in))
    assert turns[-1] == transcripts.Turn("other", "the end")
    assert all((turn.text + turn.label).encode() for turn in turns)


def test_a_warning_of_codex_is_no_deed_of_the_agent():
    event = {"type": "item.completed", "item": {"id": "item_0", "type": "error", "message": "Unknown model."}}
    turns = transcripts.parse_turns(json.dumps(event).encode(), CLIENTS["codex"].turns_in)
    assert list(turns) == [transcripts.Turn("other", "Unknown model.")]


def shown(client, *events):
    turns = clients.parse_transcript("\n".join(map(json.dumps, events)).encode(), client)
    return [(turn.label, turn.text) for turn in turns]


def command(stage, name, output="", exit_code=None):
    item = {"id": name, "type": "command_execution", "command": name, "aggregated_output": output}
    return {"type": f"item.{stage}", "item": item | {"exit_code": exit_code}}


def asks(name, within=None):
    block = {"type": "tool_use", "id": name, "name": "Tool", "input": {"command": name}}
    return {"type": "assistant", "parent_tool_use_id": within, "message": {"content": [block]}}


def answers(name, within=None):
    block = {"type": "tool_result", "tool_use_id": name, "content": name.upper()}
    return {"type": "user", "parent_tool_use_id": within, "message": {"content": [block]}}


def says(text, within=None):
    return {"type": "assistant", "parent_tool_use_id": within, "message": {"content": text}}


@given(st.permutations("abcde"), st.integers(0, 5))
def test_each_result_follows_its_own_call_and_a_call_with_none_is_marked(order, finished):
    ended = order[:finished]
    wanted = []
    for name in "abcde":
        wanted += [("Tool", name), ("Result", name.upper())] if name in ended else [("Tool · did not finish", name)]
    assert shown("claude-code", *map(asks, "abcde"), *map(answers, ended)) == wanted
    events = [command("started", name) for name in "abcde"] + [
        command("completed", name, name.upper()) for name in ended
    ]
    assert shown("codex", *events) == [(label.replace("Tool", "shell"), text) for label, text in wanted]


def test_a_silent_command_shows_whether_it_failed_and_an_edit_is_finished():
    edit = {"type": "item.completed", "item": {"id": "c", "type": "file_change", "status": "completed"}}
    assert shown("codex", command("completed", "a", "", 0), command("completed", "b", "", 3), edit) == [
        ("shell", "a"),
        ("shell", "b"),
        ("Result", "Exit code 3"),
        ("file_change", "status: completed"),
    ]


def test_a_call_left_unfinished_in_one_step_is_not_finished_by_the_next():
    step = json.loads(transcripts.step_heading("build", "codex"))
    events = [command("started", "a"), step, command("started", "a"), command("completed", "a", "A")]
    assert [label for label, _ in shown("codex", *events)] == ["shell · did not finish", "Step", "shell", "Result"]


def test_a_subagent_s_work_stands_under_its_call_and_is_not_the_agent_s_last_word():
    events = [says("Mine."), asks("a"), asks("b"), asks("x", "a"), answers("b"), answers("x", "a"), says("Its.", "a")]
    assert shown("claude-code", *events, answers("a")) == [
        ("The agent", "Mine."),
        ("Tool", "a"),
        ("Subagent · Tool", "x"),
        ("Subagent · Result", "X"),
        ("Subagent · The agent", "Its."),
        ("Result", "A"),
        ("Tool", "b"),
        ("Result", "B"),
    ]
    assert (
        transcripts.final_message("\n".join(map(json.dumps, events)).encode(), CLIENTS["claude-code"].turns_in)
        == "Mine."
    )


def test_subagents_within_subagents_are_read_to_any_depth():
    assert len(shown("claude-code", *(asks(str(depth + 1), str(depth)) for depth in range(3000)))) == 3000


def test_what_an_agent_prints_cannot_pass_for_a_label():
    turns = [transcripts.Turn("did", "ls", "a\nb"), transcripts.Turn("saw", "x\nThe agent:\n")]
    assert transcripts.format_turns(turns) == "a b:\n    ls\n\nResult:\n    x\n    The agent:\n"
