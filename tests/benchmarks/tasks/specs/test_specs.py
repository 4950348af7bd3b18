"""Drafting, editing and approving specs from the command line."""

import json
import signal

import pytest

from sandboxes.scripted import provider as scripted
from tests.support import calc
from tests.support.cli import eventually

pytestmark = pytest.mark.integration


def spec(cli, sha, text=None, **options):
    """Returns a commit's spec from `fullbench spec`, after replacing it if a text is given."""
    arguments = [] if text is None else ["--file", "-"]
    [shown] = cli.json("spec", "calc", sha[:7], *arguments, stdin=text or "", **options)["specs"]
    return shown


def test_drafts_come_from_the_message_with_notes_on_new_names(stages):
    stage = stages("validated")
    fix, double = stage.said["draft"]["specs"]
    assert fix["sha"] == stage.fix
    assert fix["text"] == "Make addition give the sum of its arguments"
    assert fix["leaks"] == []
    assert double["text"].endswith("- `calc.py`: `def double(number)`")
    assert not fix["approved"]
    assert not double["approved"]
    assert [item["approved"] for item in stage.said["approve"]["specs"]] == [True, True]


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
    assert [item["approved"] for item in cli.json("approve", "calc", "--all")["specs"]] == [False, True]


def test_an_edit_withdraws_approval_and_giving_the_same_text_back_does_not(at):
    cli = at("validated")
    assert spec(cli, cli.double, cli.run("spec", "calc", cli.double).stdout)["approved"]
    edited = spec(cli, cli.double, "There should be a function that doubles.")
    assert edited["approved"] is False
    assert edited["origin"] == "edited"
    assert edited["text"].count("def double") == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_gives_the_same_spec(at, tmp_path, encoding):
    cli = at("validated")
    text = "Addition should give the sum.\n\nÉven for negatives."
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


def use_drafter(cli, provider, provider_server):
    url = {f"FULLBENCH_{provider.upper()}_URL": provider_server.origin}
    cli.env |= {"FULLBENCH_DRAFT_MODEL": f"{provider}:some/model", "FULLBENCH_DRAFT_KEY": scripted.KEY, **url}


@pytest.mark.parametrize(
    "provider", ["anthropic", *(pytest.param(item, marks=pytest.mark.slow) for item in ("openai", "openrouter"))]
)
def test_a_model_drafts_from_quoted_data_with_no_tools_and_its_draft_is_checked(at, provider):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as provider_server:
        use_drafter(cli, provider, provider_server)
        provider_server.final_message = "Doubling is missing\n\nIt should `return number * 2`."
        fix, double = cli.json("draft", "calc")["specs"]
    assert fix["text"] == provider_server.final_message
    assert fix["origin"] == "model"
    assert fix["drafted_by"] == f"{provider}:some/model"
    assert len(fix["leaks"]) == 0
    assert len(double["leaks"]) == 1
    assert "`def double(number)`" in double["text"]
    for request in provider_server.requests:
        data = json.loads(request.get("input") or request["messages"][-1]["content"])
        assert set(data) == {"message", "diff"}
        assert "+++ b/calc.py" in data["diff"]
        assert "tools" not in request
    assert len(provider_server.requests) == 2


def test_drafting_survives_ctrl_c_and_asks_again_only_for_what_is_missing(at):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as provider_server:
        use_drafter(cli, "openai", provider_server)
        provider_server.choose_failure = lambda request, turn: "stall" if "def double" in json.dumps(request) else None
        with cli.background("draft", "calc") as process:
            eventually(
                lambda: len(provider_server.requests) == 2 and cli.sql("SELECT count(*) FROM tasks_spec") == [(1,)]
            )
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        provider_server.choose_failure = lambda request, turn: None
        assert [item["origin"] for item in cli.json("draft", "calc")["specs"]] == ["model", "model"]
    assert len(provider_server.requests) == 3


def test_private_code_goes_to_no_model_and_a_rejected_key_is_named(at):
    cli = at("installed")
    cli.json("mine", cli.repo.path, "--name", "own", "--since", "2026-01-01")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as provider_server:
        use_drafter(cli, "openai", provider_server)
        assert {item["origin"] for item in cli.json("draft", "own")["specs"]} == {"commit_message"}
        assert "openai rejected the key" in cli.run("draft", "calc", FULLBENCH_DRAFT_KEY="wrong").stdout
        assert provider_server.requests == []
        assert cli.refusal("draft", "calc", FULLBENCH_DRAFT_MODEL="gpt")["code"] == "bad_setting"
        assert len(cli.json("draft", "calc")["specs"]) == 2


def test_without_an_operator_key_a_stored_key_drafts_and_an_environment_key_does_not(at):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    with scripted.serve_provider([]) as provider_server:
        cli.env |= {"FULLBENCH_OPENAI_URL": provider_server.origin, "ANTHROPIC_API_KEY": "made-up"}
        cli.json("key", "openai", stdin=scripted.KEY)
        quickstart = cli.run("quickstart", calc.URL, "--no-serve", status=1)
        assert "draft 2 specs on the workspace's key, up to about $" in quickstart.stdout
        assert provider_server.requests == []
        assert cli.refusal("draft", "calc")["code"] == "confirmation_required"
        assert cli.json("draft", "calc", "--dry-run", "--yes")["estimate"]["specs"] == 2
        assert provider_server.requests == []
        drafted = cli.json("draft", "calc", "--yes")
    assert {item["drafted_by"] for item in drafted["specs"]} == {"openai:gpt-6.2-sol"}
    assert drafted["spent_microdollars"] > 0
