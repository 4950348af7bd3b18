"""Whatever a page can do a tool can, for the same people. A new button fails here until it has a tool."""

import pytest
from django.urls import URLResolver, get_resolver

from fullbench.agent_api import reference
from fullbench.agent_api.registry import all_tools
from fullbench.web.pages import SignedInPage
from fullbench.workspaces import api_tokens
from fullbench.workspaces.models import Role
from publishing.pages.fork import ForkPage
from tests.support.users import ROOT
from tests.sweeps.tool_arguments import required_arguments
from tests.sweeps.writes import rolled_back_writes

# A token acts in one workspace, so it has no say over the account.
# Agreeing to the terms is for people too. That is the first use of creator-profile.save, and its tool refuses it.
ONLY_FOR_PEOPLE = {"billing.buy", "account-data.download", "account-data.erase"}
# These pages belong to no one workspace, and offer only those that the person owns.
CHOOSE_A_TEAM = {"new-benchmark.create", "new-private-benchmark.create", "new-suite.create", "add-model.fork"}
# Agents rely on these names.
PROMISED_TOOLS = """
    get_credits add_provider_key list_models create_public_benchmark list_public_benchmarks get_public_benchmark
    mine_public_benchmark list_public_commits infer_public_task_spec list_merged_pull_requests edit_task_spec
    approve_task_specs prepare_tasks validate_task exclude_commit freeze_public_benchmark_version
    estimate_public_benchmark_run start_public_benchmark_run get_public_benchmark_run cancel_public_benchmark_run
    unrank_entrant publish_public_benchmark withdraw_public_benchmark contribute_public_benchmark withdraw_contribution
    set_contribution_ranking fork_public_benchmark prepare_public_benchmark_fork
"""


def signed_in_pages(patterns):
    """Yields the URL name and the class of each signed-in page."""
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from signed_in_pages(pattern.url_patterns)
            continue
        view = getattr(pattern.callback, "view_class", object)
        if issubclass(view, SignedInPage):
            yield pattern.name, view


def roles_by_button():
    """Returns the least role that may press each button, by a name such as "specs.approve"."""
    pages = dict(signed_in_pages(get_resolver().url_patterns)) | {"add-model": ForkPage}
    roles = {}
    for url_name, page in pages.items():
        for action_name, action in page.actions().items():
            button = f"{url_name}.{action_name}"
            roles[button] = action.role or (Role.OWNER if button in CHOOSE_A_TEAM else Role.MEMBER)
    return roles


def test_every_button_has_a_tool_for_the_same_role():
    covered = {(button, tool.role) for tool in all_tools().values() for button in tool.pages}
    assert covered == {(button, role) for button, role in roles_by_button().items() if button not in ONLY_FOR_PEOPLE}
    assert len(covered) >= 51


def test_every_tool_that_writes_has_a_button():
    assert [tool.name for tool in all_tools().values() if not tool.is_read_only and not tool.pages] == []


@pytest.mark.parametrize("person", ["outsider", "member", "owner", "primary_owner"])
def test_each_tool_refuses_those_who_may_not_call_it_and_crashes_for_nobody(world, people, call, person):
    for name, tool in all_tools().items():
        arguments = required_arguments(tool, world)
        with rolled_back_writes() as writes:
            code = call(name, person, **arguments).get("error", {}).get("code")
        # Any call may record its idempotency key.
        writes = [sql for sql in writes if "tools_receipt" not in sql]
        if person == "outsider" and {"benchmark_id", "suite_id"} & set(arguments):
            assert code == "not_found", name
            assert writes == [], name
        elif not getattr(people, person).has_role(tool.role):
            assert code == "role_required", name
            assert writes == [], name
        else:
            assert code not in ("role_required", "internal_error", "bad_argument"), name
            if tool.is_read_only:
                assert writes == [], name


def test_each_tool_needs_each_of_its_scopes(world, call):
    for name, tool in all_tools().items():
        for scope in tool.scopes:
            other_scopes = set(api_tokens.SCOPES) - {scope}
            error = call(name, with_scopes=other_scopes, **required_arguments(tool, world))["error"]
            assert error["code"] == "scope_required", name
            assert scope in error["message"], name


def test_every_tool_that_changes_what_is_public_needs_the_publish_scope():
    scopes = {tool.scopes for tool in all_tools().values() if tool.step == "Publish" and not tool.is_read_only}
    assert scopes == {("fullbench:publish",)}


def test_the_reference_of_tools_is_up_to_date():
    assert (ROOT / "docs/reference/tools.md").read_text() == reference.render_document("reference.md"), (
        "Run `make docs`."
    )


def test_llms_txt_lists_every_tool(db, client):
    listed = client.get("/llms.txt").text
    assert [name for name in (*PROMISED_TOOLS.split(), *all_tools()) if f"`{name}(" not in listed] == []
