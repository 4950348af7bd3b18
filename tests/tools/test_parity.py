"""Whatever a page can do a tool can, for the same people."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver

from fullbench.agent_api import reference
from fullbench.agent_api.registry import all_tools
from fullbench.web.pages import SignedInPage
from fullbench.workspaces import api_tokens
from fullbench.workspaces.models import Role
from publishing.pages.contribute import ForkPage
from tests.support.users import ROOT

# A token acts in one workspace, so it has no say over the account.
# Agreeing to the terms is for people too. That is the first use of creator-profile.save, and its tool refuses it.
ONLY_FOR_PEOPLE = {"billing.buy", "account-data.download", "account-data.erase"}
# These pages are of no one workspace, and offer only those that the person owns.
CHOOSE_A_TEAM = {"new-benchmark.create", "new-private-benchmark.create", "add-model.fork"}
PROMISED = """
    get_credits add_provider_key list_models create_public_benchmark list_public_benchmarks get_public_benchmark
    mine_public_benchmark list_public_commits infer_public_task_spec list_merged_pull_requests edit_task_spec
    approve_task_specs prepare_tasks validate_task exclude_commit freeze_public_benchmark_version
    estimate_public_benchmark_run start_public_benchmark_run get_public_benchmark_run cancel_public_benchmark_run
    unrank_entrant publish_public_benchmark withdraw_public_benchmark contribute_public_benchmark withdraw_contribution
    set_contribution_ranking fork_public_benchmark prepare_public_benchmark_fork
"""


def pages(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from pages(pattern.url_patterns)
        elif issubclass(view := getattr(pattern.callback, "view_class", object), SignedInPage):
            yield pattern.name, view


def buttons():
    found = {**dict(pages(get_resolver().url_patterns)), "add-model": ForkPage}
    named = {f"{name}.{action}": each.role for name, view in found.items() for action, each in view.actions().items()}
    return {name: role or (Role.OWNER if name in CHOOSE_A_TEAM else Role.MEMBER) for name, role in named.items()}


def arguments(tool, world):
    known = {
        "benchmark_id": world.benchmark.pk,
        "attempt_id": world.run.attempts().first().pk,
        "sha": world.task.commit.sha,
        "entrants": ["nothing"],
        "provider": "openai",
        "work": "validate",
        "kind": "mining",
        "repository": "acme/missing",
        "confirmed_estimate": "none",
        "scopes": ["read"],
        "role": "member",
    }
    by_type = {"integer": 10**9, "boolean": True, "string": "some-text"}
    schema = tool.input_schema
    return {name: known.get(name) or by_type[schema["properties"][name]["type"]] for name in schema.get("required", ())}


def test_every_button_has_a_tool_for_the_same_role():
    offered = {(button, tool.role) for tool in all_tools().values() for button in tool.pages}
    assert offered == {(button, role) for button, role in buttons().items() if button not in ONLY_FOR_PEOPLE}
    assert len(offered) >= 51
    assert [tool.name for tool in all_tools().values() if not tool.is_read_only and not tool.pages] == []


@pytest.mark.parametrize("who", ["outsider", "member", "owner", "primary_owner"])
def test_who_may_call_each_tool_and_none_fails_of_itself(world, people, call, who):
    for name, tool in all_tools().items():
        given = arguments(tool, world)
        with transaction.atomic(), CaptureQueriesContext(connection) as queries:
            code = call(name, who, **given).get("error", {}).get("code")
            transaction.set_rollback(True)
        wrote = any(
            query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) and "tools_receipt" not in query["sql"]
            for query in queries
        )
        if who == "outsider" and "benchmark_id" in given:
            assert (code, wrote) == ("not_found", False), name
        elif not getattr(people, who).has_role(tool.role):
            assert (code, wrote) == ("role_required", False), name
        else:
            assert code not in ("role_required", "internal_error", "bad_argument"), name
            assert not (wrote and tool.is_read_only), name


def test_each_tool_needs_each_of_its_scopes(world, call):
    for name, tool in all_tools().items():
        for scope in tool.scopes:
            refused = call(name, with_scopes=set(api_tokens.SCOPES) - {scope}, **arguments(tool, world))["error"]
            assert (refused["code"], scope in refused["message"]) == ("scope_required", True), name
    publishing = {tool.scopes for tool in all_tools().values() if tool.step == "Publish" and not tool.is_read_only}
    assert publishing == {("fullbench:publish",)}


def test_the_reference_is_as_the_registry_gives_it_and_llms_txt_lists_every_tool(db, client):
    assert (ROOT / "docs/tools.md").read_text() == reference.render_document("reference.md"), "Run `make docs`."
    listed = client.get("/llms.txt").text
    assert [name for name in (*PROMISED.split(), *all_tools()) if f"`{name}(" not in listed] == []
