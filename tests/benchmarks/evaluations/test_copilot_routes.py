"""Which API a model is asked by at Copilot, and that the setups of the first release keep their identities."""

import pytest

from tests.benchmarks.evaluations.test_evaluation_file import refusal, setups

__all__ = ["setups"]


def block(model, more=""):
    return f"blocks: {{tool: copilot, model: {model}{more}}}"


def test_a_recent_gpt_model_is_asked_for_responses(setups):
    [setup] = setups(block("gpt-6.2-sol"))
    provider = setup.steps[0].get_provider()
    assert provider.wire == "responses"
    assert provider.origin + provider.target(provider.routes[0]) == "https://api.githubcopilot.com/responses"


@pytest.mark.parametrize(("model", "more"), [("claude-sonnet-5.5", ""), ("gpt-5.4", ""), ("gpt-5.5", ", api: chat")])
def test_a_setup_on_chat_completions_names_no_api_so_its_identity_is_unchanged(setups, model, more):
    [setup] = setups(block(model, more))
    assert setup.steps[0].api == ""
    assert setup.steps[0].get_provider().wire == "chat"


def test_the_file_can_name_the_api_of_a_model_that_is_not_known(setups):
    [setup] = setups(block("next-model", ", api: responses"))
    assert setup.steps[0].get_provider().wire == "responses"
    assert "chat or responses" in refusal(setups, block("next-model", ", api: messages")).message
