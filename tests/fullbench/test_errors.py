"""A refusal's next steps are data, which each interface words for itself."""

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal


def refusal_with_three_steps():
    return Refusal(
        Code.NO_KEY,
        "It has no key.",
        NextStep("Add one.", "fullbench key openai"),
        "Or wait.",
        NextStep(command="fullbench doctor"),
    )


def test_the_terminal_shows_each_step_with_its_command():
    expected = "Add one: `fullbench key openai`. Or wait. Run `fullbench doctor`."
    assert refusal_with_three_steps().terminal_advice == expected


def test_pages_and_tools_show_no_command():
    assert str(refusal_with_three_steps()) == "It has no key. Add one. Or wait."


def test_a_job_keeps_the_first_command():
    assert refusal_with_three_steps().first_command == "fullbench key openai"
