"""What a provider's failure does to a run, from the command line and with the real clients."""

import pytest

from sandboxes.scripted import provider as scripted
from tests.benchmarks.runs.helpers import FIX_ADD, KEY, is_probe

pytestmark = pytest.mark.integration
ENTRANTS = {
    "openai": "codex:gpt-6.2-sol",
    "anthropic": "claude-code:claude-sonnet-5-5",
    "openrouter": "opencode:deepseek/deepseek-v4.1-flash-1017",
}


def choose_commands(request):
    return ["touch PROBE.txt"] if is_probe(request) else [FIX_ADD]


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ("openai_out_of_credit_in_stream", "You have no credits remaining"),
        pytest.param("anthropic_monthly_cap", "monthly threshold", marks=pytest.mark.slow),
        pytest.param("anthropic_on_hold", "on hold", marks=pytest.mark.slow),
        pytest.param("openrouter_no_allowed_providers", "No allowed providers", marks=pytest.mark.slow),
    ],
)
def test_a_lasting_failure_ends_the_attempts_with_the_reason_and_no_cost(at, failure, reason):
    cli = at("frozen")
    name, _, _ = failure.partition("_")
    with scripted.serve_provider(choose_commands, KEY) as provider:
        cli.env |= {f"{name.upper()}_API_KEY": KEY, f"FULLBENCH_{name.upper()}_URL": provider.origin}

        def fail_after_one_attempt(request, turn):
            return failure if sum(not is_probe(earlier) for earlier in provider.requests) > 2 else None

        provider.choose_failure = fail_after_one_attempt
        report = cli.json("run", "calc", "--yes", "--entrant", ENTRANTS[name], FULLBENCH_SLOTS="1")
    [row] = report["entrants"]
    assert not report["complete"]
    assert row["valid"] == 1
    assert row["provider_errors"] == 11
    assert row["rank"] is None
    assert cli.sql("SELECT loss, microdollars > 0 FROM runs_try") == [("", 1), ("provider_error", 0)]
    [(error,)] = cli.sql("SELECT DISTINCT error FROM runs_attempt WHERE outcome = 'provider_error'")
    assert reason in error
