import json

import jsonschema
import pytest
from django.utils import timezone

from benchmarks.runs.models import Run, Try
from benchmarks.tasks.models import Draft, Task, Validation
from benchmarks.tasks.specs import spec_actions
from fullbench.agent_api import dispatch
from fullbench.agent_api.registry import all_tools
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces import api_tokens
from tests.support import worlds
from tests.support.cli import Cli
from tests.support.worlds import MARKUP
from tests.tools.test_parity import arguments

KEY = "sk-ant-made-up-0123456789abcdef"


def code(result):
    return result.get("error", {}).get("code")


def outside_untrusted(value):
    if isinstance(value, dict):
        return [outside_untrusted(each) for name, each in value.items() if not name.startswith("untrusted_")]
    return list(map(outside_untrusted, value)) if isinstance(value, list) else value


def test_what_is_read_fits_its_schema_and_upstream_text_is_marked(publication, world, people, mirrors, call):
    Task.objects.update(exclusion="")
    ours, marked = worlds.add_evaluation(people.primary_owner, mirrors), 0
    ours.benchmark.evaluations.update(text=f"# {MARKUP}\nblocks: {{tool: codex, model: gpt-5.5}}")
    private = {"benchmark_id": ours.benchmark.pk, "name": "first", "synced_run_id": ours.synced.pk}
    for name, tool in all_tools().items():
        if tool.is_read_only:
            given = arguments(tool, world)
            given |= {key: private[key] for key in given} if tool.step == "Private" else {}
            result = call(name, **given | ({"address": "calc"} if "preview" in name else {}))
            jsonschema.validate(result, tool.output_schema)
            assert MARKUP not in json.dumps(outside_untrusted(result)), name
            marked += MARKUP in json.dumps(result)
    assert marked >= 4


def test_an_attempt_gives_its_conversation_or_says_why_it_has_none(world, call):
    attempts = world.run.attempts().filter(entrant__setup__data__agent__client="claude-code")
    asked = {"benchmark_id": world.benchmark.pk, "attempt_id": attempts.first().pk, "part": "conversation"}
    said = call("get_attempt", **asked)["text"]["untrusted_text"]
    assert said == f"The agent:\n    {MARKUP}\n\nOther output:\n    {MARKUP}\n"
    attempts.first().tries.create(epoch=0, loss="interrupted", attestation={})
    first = call("get_attempt", **asked, try_number=1)
    assert first["text"]["untrusted_text"] == said
    assert [(each["ended"], each["is_graded"], each["is_shown"]) for each in first["tries"]] == [
        ("by itself", True, True),
        ("interrupted", False, False),
    ]
    for part, why in (("conversation", "was interrupted"), ("tests", "was not graded")):
        assert why in call("get_attempt", **asked | {"part": part}, try_number=2)["error"]["message"]
    Try.objects.update(loss="interrupted", transcript="")
    for state, epoch, why in [
        ("running", 1, "There is no transcript until the try ends."),
        ("running", 2, "No transcript was kept, since the try was interrupted."),
        ("queued", 1, "No transcript was kept, since the try was interrupted."),
    ]:
        attempts.update(state=state, epoch=epoch)
        assert call("get_attempt", **asked)["error"]["message"] == why
        ended = call("get_attempt", **asked | {"part": "tests"})["tries"][0]["ended"]
        assert ended == ("under way" if "until" in why else "interrupted")


def test_an_evaluation_s_attempts_are_listed(people, mirrors, call):
    ours = worlds.add_evaluation(people.primary_owner, mirrors)
    asked, every = {"benchmark_id": ours.benchmark.pk}, ours.run.attempts().count()
    assert [call("list_attempts", **asked, **more)["total"] for more in ({}, {"evaluation_run": 1})] == [every, every]
    assert code(call("list_attempts", **asked, evaluation_run=2)) == "not_found"
    assert code(call("list_attempts", **asked, evaluation_run=1, version=1)) == "bad_argument"


def test_a_list_comes_in_pages(people, mirrors, call):
    pk = worlds.build(people.primary_owner, mirrors, commits=120).benchmark.pk
    pages = [call("list_public_commits", benchmark_id=str(pk), page=page) for page in (1, 2, 3, 4)]
    assert [(len(each["items"]), each["next_page"], each["total"]) for each in pages] == [
        (50, 2, 120),
        (50, 3, 120),
        (20, None, 120),
        (0, None, 120),
    ]
    assert len({item["sha"] for each in pages for item in each["items"]}) == 120


@pytest.mark.parametrize(
    ("tool", "given", "expected", "says"),
    [
        ("get_public_benchmarks", {}, "unknown_tool", "Did you mean get_public_benchmark?"),
        ("get_public_benchmark", {}, "bad_argument", "benchmark_id: Field required"),
        ("get_public_benchmark", {"benchmark_id": 1, "benchmark": 1}, "bad_argument", "Did you mean benchmark_id?"),
        ("get_public_benchmark", {"benchmark_id": 10**30}, "bad_argument", "less than"),
        ("rename_workspace", {"name": "a\0b"}, "bad_argument", "name:"),
        ("rename_workspace", {"name": "\ud800"}, "bad_argument", "name:"),
        ("create_public_benchmark", {"repository": "/etc"}, "bad_repository", "https://github.com/OWNER"),
        ("create_public_benchmark", {"repository": "a/b", "since": "soon"}, "bad_date", "2026"),
        ("create_public_benchmark", {"repository": "/etc", "until": "0001-01-01"}, "bad_repository", "OWNER"),
        ("add_provider_key", {"provider": "openai", "key": "${OPENAI_API_KEY}"}, "bad_key", "placeholder"),
        ("add_provider_key", {"provider": KEY, "key": "anthropic"}, "bad_argument", "provider:"),
        ("add_provider_key", {"provider": "anthropic", "key": KEY, "limit_usd": KEY}, "bad_amount", "[a key]"),
    ],
)
def test_a_bad_call_gets_a_code_and_what_to_do_and_no_key_back(call, tool, given, expected, says):
    result = call(tool, **given)
    assert (code(result), says in json.dumps(result), KEY in json.dumps(result)) == (expected, True, False)
    assert result["error"]["next"]


def test_a_run_needs_its_own_estimate_and_one_key_starts_one(world, call, settings, admin_user):
    order = {"benchmark_id": world.benchmark.pk, "entrants": ["claude-code:claude-opus-5-5"], "budget_usd": 25}
    assert KEY not in json.dumps([call("add_provider_key", provider="anthropic", key=KEY), call("get_workspace")])
    estimate = call("estimate_public_benchmark_run", **order)
    assert "The most that its attempts can cost: $25.00" in estimate["in_words"]
    order |= {"confirmed_estimate": estimate["confirmed_estimate"], "idempotency_key": "first"}
    assert code(call("start_public_benchmark_run", **order | {"budget_usd": "$2,500"})) == "estimate_changed"
    assert code(call("start_public_benchmark_run", **order | {"confirmed_estimate": " "})) == "bad_argument"
    started = call("start_public_benchmark_run", **order)
    assert (started["run"], started["state"]) == (2, "running")
    assert call("cancel_public_benchmark_run", benchmark_id=world.benchmark.pk)["state"] == "cancelled"
    assert call("start_public_benchmark_run", **order) == started
    assert code(call("start_public_benchmark_run", **order | {"repetitions": 4})) == "idempotency_conflict"
    assert (Run.objects.count(), Run.objects.last().attempts().unfinished().count()) == (2, 0)


def test_a_call_s_answer_is_kept_though_its_twin_was_refused_meanwhile(call, monkeypatch):
    order = {"benchmark_id": 1, "idempotency_key": "first"}

    def refuse(*given):
        raise Refusal(Code.ESTIMATE_CHANGED, "The work has begun.")

    def answer_after_a_twin(*given):
        monkeypatch.setattr(dispatch, "_run", refuse)
        assert code(call("validate_task", **order)) == "estimate_changed"
        return {"queued": 2}

    monkeypatch.setattr(dispatch, "_run", answer_after_a_twin)
    assert [call("validate_task", **order) for _ in range(2)] == [{"queued": 2}] * 2


def test_drafting_and_validating_spend_only_what_was_confirmed(world, call, settings, admin_user):
    own = {"benchmark_id": world.benchmark.pk}
    Task.objects.filter(pk=world.task.pk).update(spec=None, validation=None)
    call("add_provider_key", provider="anthropic", key=KEY)
    settings.VALIDATION_CREDITS = 31
    for work, tool, jobs in (("draft", "infer_public_task_spec", Draft), ("validate", "validate_task", Validation)):
        assert code(call(tool, **own)) == "confirmation_required"
        assert code(call(tool, **own, confirmed_estimate="Yes", idempotency_key=work)) == "estimate_changed"
        assert not jobs.objects.unfinished().exists()
        confirmed = call("estimate_task_work", **own, work=work)["confirmed_estimate"]
        if work == "validate":
            short = call(tool, **own, confirmed_estimate=confirmed, idempotency_key=work)["error"]
            assert (short["code"], short["url"].endswith(world.urls["billing"])) == ("insufficient_credits", True)
            ledger.grant(admin_user, world.benchmark.workspace, 10, "A test")
        assert call(tool, **own, confirmed_estimate=confirmed, idempotency_key=work)["next_step"]["wait_seconds"]
        assert jobs.objects.unfinished().count() == 1
    assert call("get_credits")["balance"] == 3
    assert code(call("prepare_tasks", **own, commands={"test": "true"})) == "commands_refused"


def test_an_agent_does_not_overwrite_a_person_s_spec_unread(world, people, call):
    theirs = spec_actions.edit_spec(people.owner, world.task, "The value should be what a person wrote here.")
    edit = {
        "benchmark_id": world.benchmark.pk,
        "sha": world.task.commit.sha[:8],
        "text": "It should count the letters.",
    }
    assert code(call("edit_task_spec", **edit)) == "spec_changed"
    assert call("edit_task_spec", **edit, based_on=theirs.pk)["state"] == "clean"
    assert code(call("approve_task_specs", benchmark_id=world.benchmark.pk, spec_ids=[theirs.pk])) == "spec_changed"


def test_a_token_makes_none_that_can_do_more(call):
    assert (
        code(
            call("create_api_token", with_scopes=["fullbench:write", "fullbench:publish"], name="More", scopes=["read"])
        )
        == "scope_required"
    )
    assert api_tokens.authenticate(call("create_api_token", name="Less", scopes=["READ"])["token"]).scopes == (
        "fullbench:read",
    )


def test_the_skill_is_written_where_claude_code_looks_and_replaces_no_edits(tmp_path):
    cli, path = Cli(tmp_path / "data", tmp_path), tmp_path / ".claude/skills/fullbench/SKILL.md"
    assert cli.json("skill")["path"] == str(path)
    assert path.read_text().startswith("---\nname: fullbench\ndescription: ")
    path.write_text("Mine")
    assert (cli.refusal("skill")["code"], path.read_text()) == ("file_exists", "Mine")


def test_the_next_step_resumes_a_run_and_cancelling_stops_every_open_one(world, call):
    own = {"benchmark_id": world.benchmark.pk}
    world.benchmark.tasks.exclude(pk__in=world.version.tasks.values("task")).update(
        exclusion="No.", excluded_at=timezone.now()
    )
    world.run.delete()
    call("add_provider_key", provider=" Anthropic", key=KEY)
    for entrant in ("claude-code:claude-haiku-5-5", '["claude-code:claude-opus-5-5"]'):
        order = own | {"entrants": entrant, "limit_usd": 2, "budget_usd": 5}
        estimate = call("estimate_public_benchmark_run", **order)
        pilot = order | {"confirmed_estimate": estimate["pilot"]["confirmed_estimate"], "idempotency_key": entrant}
        assert code(call("start_public_benchmark_run", **pilot)) == "estimate_changed"
        call("start_public_benchmark_run", **pilot | {"confirmed_estimate": estimate["confirmed_estimate"]})
    assert (
        "The pilot has 2 attempts"
        in call("start_public_benchmark_pilot", **pilot | {"idempotency_key": "p"})["message"]
    )
    call("cancel_public_benchmark_run", **own)
    assert not any(run.attempts().open().exists() for run in Run.objects.all())
    step = call("get_public_benchmark", **own)["next_step"]
    estimate = call(step["tool"], **step["arguments"])["estimate"]
    assert (estimate["resumes"], estimate["budget_microdollars"]) == (2, 5_000_000)


def test_an_estimate_holds_only_for_its_own_version(world, people, mirrors, call):
    twin = worlds.build(people.primary_owner, mirrors, "twin")
    estimates = [
        call("estimate_public_benchmark_run", benchmark_id=each.benchmark.pk, entrants=["nothing"])
        for each in (world, twin)
    ]
    assert len({each["confirmed_estimate"] for each in estimates}) == 2


def test_with_too_few_tasks_the_next_step_is_the_person_s(world, call):
    world.benchmark.versions.all().delete()
    world.benchmark.tasks.exclude(pk=world.task.pk).update(exclusion="No.", excluded_at=timezone.now())
    assert call("get_public_benchmark", benchmark_id=world.benchmark.pk)["next_step"]["tool"] is None
