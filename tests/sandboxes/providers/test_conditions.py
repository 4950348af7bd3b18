"""Classifying the providers' errors."""

import pytest

from sandboxes.providers import conditions
from sandboxes.scripted.failures import FAILURES
from tests.sandboxes.providers.expected_conditions import CONDITIONS

INVALID = {"type": "invalid_request_error"}


def test_every_scripted_failure_has_an_expected_condition():
    assert sorted(CONDITIONS) == sorted(FAILURES)


@pytest.mark.parametrize(
    ("status", "error", "condition"),
    [
        (429, {"code": "insufficient_quota"}, "no_credit"),
        (400, INVALID | {"message": "Your credit balance is too low to go on."}, "no_credit"),
        (400, INVALID | {"message": "No field 'Your credit balance is too low'"}, "unknown_error"),
        (
            429,
            {"code": "rate_limit_exceeded", "message": "Request too large for gpt-5.5 on tokens per min"},
            "not_allowed",
        ),
        (403, {"type": "permission_error"}, "not_allowed"),
        (403, {"code": 403, "metadata": {"error_type": "permission_denied"}}, "not_allowed"),
        (403, {"code": 403, "metadata": {"reasons": ["violence"]}}, "against_policy"),
        (403, {"message": "Bearer Token has expired"}, "key_rejected"),
        (404, {"code": "model_not_found"}, "not_allowed"),
        (404, {"code": 404, "message": "No endpoints found that support image input"}, "malformed"),
        (413, {"type": "request_too_large"}, "context_limit"),
        (400, {"code": "context_length_exceeded"}, "context_limit"),
        (529, "Overloaded", "outage"),
        (0, {"type": "overloaded_error"}, "outage"),
        (0, {"code": 502}, "outage"),
        (0, {"code": "invalid_prompt"}, "malformed"),
        (0, {"code": "credit_balance_exhausted"}, "no_credit"),
        (0, {"code": "429", "message": "Too fast."}, "rate_limit"),
        (429, {"code": "context_length_exceeded"}, "rate_limit"),
        (400, {"message": "The model returned the following errors: prompt is too long"}, "context_limit"),
        (400, {"code": 400, "metadata": {"raw": '{"error": {"message": "prompt is too long"}}'}}, "context_limit"),
        (400, INVALID | {"message": "Something else."}, "unknown_error"),
        (500, {"message": "messages: Field required"}, "outage"),
        (403, {"message": "Your organization may not send images.", "param": "input"}, "not_allowed"),
        (0, None, "unknown_error"),
    ],
)
def test_an_error_is_classified_by_its_message_its_codes_and_its_status(status, error, condition):
    assert conditions.classify_error(error, status) == condition


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Please try again in 28ms.", 1),
        ("Please try again in 11.054s. Visit", 12),
        ("Please try again in 6m0s.", 360),
        ("Please try again in 1h2m3s", 3723),
        ("Please retry after 35 seconds.", 35),
        ("Please try again in a moment.", 0),
    ],
)
def test_a_wait_is_read_from_a_message(message, seconds):
    assert conditions.seconds_to_wait(message) == seconds
