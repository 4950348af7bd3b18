import json
import signal

import pytest

from sandboxes.scripted import provider as scripted
from tests.support import calc
from tests.support.cli import eventually


def spec(cli, sha, text=None, **options):
    given = [] if text is None else ["--file", "-"]
    [found] = cli.json("spec", "calc", sha[:7], *given, stdin=text or "", **options)["specs"]
    return found


def test_drafts_come_from_the_message_with_notes_on_new_names(stages):
    stage = stages("validated")
    fix, double = stage.said["draft"]["specs"]
    assert (fix["sha"], fix["text"], fix["leaks"]) == (stage.fix, "Make addition give the sum of its arguments", [])
    assert double["text"].endswith("- `calc.py`: `def double(number)`")
    assert [each["approved"] for each in (fix, double, *stage.said["approve"]["specs"])] == [False, False, True, True]


@pytest.mark.parametrize(
    ("text", "leaks", "code"),
    [
        ("The function should `return a + b` now.", 1, "spec_leaks"),
        ("Do as in {fix}, please.", 1, "spec_leaks"),
        ("Mend the addition", 0, "spec_too_thin"),
    ],
)
def test_a_leaking_or_thin_spec_cannot_be_approved(at, text, leaks, code):
    cli = at("validated")
    assert len(spec(cli, cli.fix, text.format(fix=cli.fix))["leaks"]) == leaks
    assert cli.refusal("approve", "calc", cli.fix)["code"] == code
    assert [each["approved"] for each in cli.json("approve", "calc", "--all")["specs"]] == [False, True]


def test_an_edit_withdraws_approval_and_giving_the_same_text_back_does_not(at):
    cli = at("validated")
    assert spec(cli, cli.double, cli.run("spec", "calc", cli.double).stdout)["approved"]
    edited = spec(cli, cli.double, "There should be a function that doubles.")
    assert (edited["approved"], edited["origin"], edited["text"].count("def double")) == (False, "edited", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_gives_the_same_spec(at, tmp_path, encoding):
    cli, text = at("validated"), "Addition should give the sum.\n\nÉven for negatives."
    (tmp_path / "spec.md").write_bytes(f"{text} \n".replace("\n", "\r\n").encode(encoding))
    assert cli.json("spec", "calc", cli.fix, "--file", tmp_path / "spec.md")["specs"][0]["text"] == text


def test_a_spec_is_printed_whole_in_an_ascii_locale(at):
    cli = at("validated")
    assert "für alle" in cli.run("spec", "calc", cli.double, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0").stdout


def test_bad_input_is_refused_and_the_spec_is_kept(at):
    cli = at("validated")
    assert cli.refusal("spec", "calc", cli.fix, "--file", "-", stdin=" \n")["code"] == "empty_spec"
    assert cli.refusal("spec", "calc", cli.fix, "--file", "-", stdin="x " * 200_000)["code"] == "file_too_large"
    assert cli.refusal("spec", "calc", cli.fix, "--file", "missing.md")["code"] == "unreadable_file"
    assert cli.refusal("spec", "calc", cli.base)["code"] == "not_eligible"
    assert cli.refusal("spec", "calc", "main")["code"] == "bad_commit"
    assert spec(cli, cli.fix)["approved"]


def with_a_drafter(cli, provider, stand_in):
    url = {f"FULLBENCH_{provider.upper()}_URL": stand_in.origin}
    cli.env |= {"FULLBENCH_DRAFT_MODEL": f"{provider}:some/model", "FULLBENCH_DRAFT_KEY": scripted.KEY, **url}


@pytest.mark.parametrize(
    "provider", ["anthropic", *(pytest.param(each, marks=pytest.mark.slow) for each in ("openai", "openrouter"))]
)
def test_a_model_drafts_from_quoted_data_with_no_tools_and_its_draft_is_checked(at, provider):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as stand_in:
        with_a_drafter(cli, provider, stand_in)
        stand_in.final_message = "Doubling is missing\n\nIt should `return number * 2`."
        fix, double = cli.json("draft", "calc")["specs"]
    assert (fix["text"], fix["origin"], fix["drafted_by"]) == (
        stand_in.final_message,
        "model",
        f"{provider}:some/model",
    )
    assert (len(fix["leaks"]), len(double["leaks"]), "`def double(number)`" in double["text"]) == (0, 1, True)
    for request in stand_in.requests:
        data = json.loads(request.get("input") or request["messages"][-1]["content"])
        assert (set(data), "+++ b/calc.py" in data["diff"], "tools" in request) == ({"message", "diff"}, True, False)
    assert len(stand_in.requests) == 2


def test_drafting_survives_ctrl_c_and_asks_again_only_for_what_is_missing(at):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as stand_in:
        with_a_drafter(cli, "openai", stand_in)
        stand_in.choose_failure = lambda request, turn: "stall" if "def double" in json.dumps(request) else None
        with cli.background("draft", "calc") as process:
            eventually(lambda: len(stand_in.requests) == 2 and cli.sql("SELECT count(*) FROM tasks_spec") == [(1,)])
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        stand_in.choose_failure = lambda request, turn: None
        assert [each["origin"] for each in cli.json("draft", "calc")["specs"]] == ["model", "model"]
    assert len(stand_in.requests) == 3


def test_private_code_goes_to_no_model_and_a_rejected_key_is_named(at):
    cli = at("installed")
    cli.json("mine", cli.repo.path, "--name", "own", "--since", "2026-01-01")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as stand_in:
        with_a_drafter(cli, "openai", stand_in)
        assert {each["origin"] for each in cli.json("draft", "own")["specs"]} == {"commit_message"}
        assert "openai rejected the key" in cli.run("draft", "calc", FULLBENCH_DRAFT_KEY="wrong").stdout
        assert stand_in.requests == []
        assert cli.refusal("draft", "calc", FULLBENCH_DRAFT_MODEL="gpt")["code"] == "bad_setting"
        assert len(cli.json("draft", "calc")["specs"]) == 2


def test_with_no_key_of_the_operator_s_a_stored_one_drafts_and_one_in_the_environment_does_not(at):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as stand_in:
        cli.env |= {"FULLBENCH_OPENAI_URL": stand_in.origin, "ANTHROPIC_API_KEY": "made-up"}
        cli.json("key", "openai", stdin=scripted.KEY)
        asked = cli.run("quickstart", calc.URL, "--no-serve", status=1)
        assert ("draft 2 specs on the workspace's key, up to about $" in asked.stdout, stand_in.requests) == (True, [])
        assert cli.refusal("draft", "calc")["code"] == "confirmation_required"
        assert cli.json("draft", "calc", "--dry-run", "--yes")["estimate"]["specs"] == 2
        assert stand_in.requests == []
        drafted = cli.json("draft", "calc", "--yes")
    assert {each["drafted_by"] for each in drafted["specs"]} == {"openai:gpt-6.2-sol"}
    assert drafted["spent_microdollars"] > 0
