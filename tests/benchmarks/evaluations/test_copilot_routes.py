"""The API that Copilot is asked through for each model. The setups of the first release keep their identities."""

import pytest

from tests.benchmarks.evaluations.helpers import refusal_of


def block(model, other_keys=""):
    return f"blocks: {{tool: copilot, model: {model}{other_keys}}}"


def test_a_recent_gpt_model_is_asked_for_responses(expand):
    [setup] = expand(block("gpt-6.2-sol"))
    provider = setup.steps[0].get_provider()
    assert provider.wire == "responses"
    assert provider.origin + provider.upstream_path(provider.routes[0]) == "https://api.githubcopilot.com/responses"


@pytest.mark.parametrize(
    ("model", "other_keys"), [("claude-sonnet-5.5", ""), ("gpt-5.4", ""), ("gpt-5.5", ", api: chat")]
)
def test_a_setup_on_chat_completions_names_no_api_so_its_identity_is_unchanged(expand, model, other_keys):
    [setup] = expand(block(model, other_keys))
    assert setup.steps[0].api == ""
    assert setup.steps[0].get_provider().wire == "chat"


def test_the_file_can_name_the_api_of_a_model_that_is_not_known(expand):
    [setup] = expand(block("next-model", ", api: responses"))
    assert setup.steps[0].get_provider().wire == "responses"
    assert "chat or responses" in refusal_of(expand, block("next-model", ", api: messages")).message
