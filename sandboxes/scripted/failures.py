"""The errors that the fake provider can send, each in the shape in which a real provider sends it.

Each error's name starts with its provider's name, as in `anthropic_overloaded`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sandboxes.providers.protocol import Json


@dataclass(frozen=True)
class ErrorResponse:
    """A failure as a provider sends it: an HTTP response, or error events inside a stream."""

    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)
    # If there are any, a request for a stream gets the status 200 and these events instead.
    events: Sequence[Json] = ()
    # How many events of the ordinary reply come before them.
    after: int = 0


def _json_error(status: int, body: Json, headers: Mapping[str, str] | None = None) -> ErrorResponse:
    return ErrorResponse(status, json.dumps(body).encode(), headers or {})


def _openai(status: int, kind: str, code: str | None, message: str, param: str | None = None) -> ErrorResponse:
    return _json_error(status, {"error": {"message": message, "type": kind, "param": param, "code": code}})


def _openai_in_stream(status: int, kind: str, code: str, message: str) -> ErrorResponse:
    """Returns an error as OpenAI sends it inside a stream: an `error` event, and then a `response.failed` event.

    The first event has the error's type and code. The second has the code but not the type.
    """
    error = {"type": kind, "code": code, "message": message, "param": None}
    failed: Json = {"id": "resp_0", "object": "response", "status": "failed", "output": [], "usage": None}
    events: list[Json] = [
        {"type": "error", "error": error, "sequence_number": 1},
        {
            "type": "response.failed",
            "response": failed | {"error": {"code": code, "message": message}},
            "sequence_number": 2,
        },
    ]
    return replace(_openai(status, kind, code, message), events=events, after=1)


def _anthropic(status: int, kind: str, message: str, code: str = "") -> ErrorResponse:
    error = {"type": kind, "message": message, **({"details": {"error_code": code}} if code else {})}
    return _json_error(status, {"type": "error", "error": error, "request_id": "req_0"})


def _anthropic_in_stream(status: int, kind: str, message: str) -> ErrorResponse:
    event = {"type": "error", "error": {"type": kind, "message": message}}
    return replace(_anthropic(status, kind, message), events=[event], after=1)


def _openrouter(status: int, message: str, **metadata: object) -> ErrorResponse:
    return _json_error(status, {"error": {"code": status, "message": message, "metadata": metadata}})


def _openrouter_in_stream(code: int, message: str, error_type: str, after: int = 0) -> ErrorResponse:
    """Returns an OpenRouter error whose status is 200, whether or not the request is for a stream."""
    error = {"code": code, "message": message, "metadata": {"error_type": error_type}}
    chunk = {"id": "gen-0", "object": "chat.completion.chunk", "created": 0, "model": "", "error": error}
    choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
    return replace(_json_error(200, {"error": error}), events=[chunk | {"choices": [choice]}], after=after)


def _google(status: int, name: str, message: str) -> ErrorResponse:
    return _json_error(status, {"error": {"code": status, "message": message, "status": name}})


def _bedrock(status: int, exception: str, message: str) -> ErrorResponse:
    return _json_error(status, {"message": message}, {"x-amzn-errortype": f"{exception}:"})


def _bedrock_in_stream(status: int, exception: str, message: str) -> ErrorResponse:
    event = {"exception": exception[0].lower() + exception[1:], "message": message}
    return replace(_bedrock(status, exception, message), events=[event], after=1)


_INVALID = "invalid_request_error"
_QUOTA = "insufficient_quota"
_NO_CREDITS = "You have no credits remaining. Add credits to continue using the API."
_TOO_FAST = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29800. Please try again in 1.4s."
_TOO_LONG = "Your input exceeds the context window of this model. Please adjust your input and try again."
_HTML_PAGE = b"<!doctype html><title>Just a moment</title><h1>Checking your connection</h1>"

FAILURES: dict[str, ErrorResponse] = {
    "openai_bad_key": _openai(401, _INVALID, "invalid_api_key", "Incorrect API key provided: made-up*****6789."),
    "openai_out_of_credit": _openai(429, _QUOTA, "credit_balance_exhausted", _NO_CREDITS),
    "openai_out_of_credit_in_stream": _openai_in_stream(429, _QUOTA, "credit_balance_exhausted", _NO_CREDITS),
    **{
        f"openai_{limit}_limit_in_stream": _openai_in_stream(429, _QUOTA, f"{limit}_limit_exceeded", "Limit reached.")
        for limit in ("organization_spend", "organization_usage", "project_spend", "api_key_spend")
    },
    "openai_rate_limit": _openai(429, "tokens", "rate_limit_exceeded", _TOO_FAST),
    "openai_rate_limit_in_stream": _openai_in_stream(429, "tokens", "rate_limit_exceeded", _TOO_FAST),
    "openai_overloaded_in_stream": _openai_in_stream(
        503, "service_unavailable_error", "server_is_overloaded", "Our servers are currently overloaded."
    ),
    "openai_unverified_organization": _openai(
        400, _INVALID, "unsupported_value", "Your organization must be verified to stream this model.", "stream"
    ),
    "openai_too_long_in_stream": _openai_in_stream(400, _INVALID, "context_length_exceeded", _TOO_LONG),
    "openai_malformed": _openai(400, _INVALID, None, "No tool output found for function call call_0.", "input"),
    "openai_against_policy_in_stream": _openai_in_stream(400, _INVALID, "cyber_policy", "This request was flagged."),
    "azure_against_policy": _openai(400, _INVALID, "content_filter", "The response was filtered.", "prompt"),
    "azure_no_deployment": _json_error(
        404, {"error": {"code": "DeploymentNotFound", "message": "No such deployment."}}
    ),
    "anthropic_bad_key": _anthropic(401, "authentication_error", "invalid x-api-key"),
    "anthropic_out_of_credit": _anthropic(400, _INVALID, "Your credit balance is too low to access the Anthropic API."),
    "anthropic_monthly_cap": _anthropic(
        429, "rate_limit_error", "Your organization has crossed its monthly threshold.", "enforced_spend_limit_reached"
    ),
    "anthropic_on_hold": _anthropic(400, _INVALID, "Your organization is on hold.", "organization_on_hold"),
    "anthropic_no_workspace": _anthropic(
        400, _INVALID, "anthropic-workspace-id is required when authenticating with an identity-linked API key."
    ),
    "anthropic_rate_limit": replace(
        _anthropic(429, "rate_limit_error", "This request would exceed your rate limit."), headers={"retry-after": "2"}
    ),
    "anthropic_overloaded": _anthropic(529, "overloaded_error", "Overloaded"),
    "anthropic_overloaded_in_stream": _anthropic_in_stream(529, "overloaded_error", "Overloaded"),
    "anthropic_too_long": _anthropic(400, _INVALID, "prompt is too long: 1000123 tokens > 1000000 maximum"),
    "anthropic_malformed": _anthropic(400, _INVALID, "messages.2.content.0.text: Field required"),
    "anthropic_against_policy_in_stream": _anthropic_in_stream(
        400, _INVALID, "Output blocked by content filtering policy"
    ),
    "openrouter_out_of_credit": _openrouter(402, "Insufficient credits.", limit_source="openrouter_credits"),
    "openrouter_budget_spent": _openrouter(403, "Budget limit exceeded.", limit_source="openrouter_workspace_budget"),
    "openrouter_in_flight_budget": replace(
        _openrouter(402, "Requests in flight hold your budget.", limit_source="openrouter_in_flight_budget"),
        headers={"retry-after": "2"},
    ),
    "openrouter_no_allowed_providers": _openrouter(404, "No allowed providers are available for the selected model."),
    "openrouter_data_policy": _openrouter(404, "No endpoints found matching your data policy (Paid model training)."),
    "openrouter_upstream_out_of_credit": _openrouter(
        400, "Provider returned error", error_type="invalid_request", raw='{"error": {"code": "insufficient_quota"}}'
    ),
    "openrouter_rate_limit_in_stream": _openrouter_in_stream(429, "Rate limit exceeded", "rate_limit_exceeded"),
    "openrouter_upstream_lost_in_stream": _openrouter_in_stream(502, "Connection lost", "provider_unavailable", 1),
    "openrouter_too_long": _openrouter(400, "Provider returned error", error_type="context_length_exceeded"),
    "openrouter_no_images": _openrouter(404, "No endpoints found that support image input"),
    "openrouter_against_policy": _openrouter(403, "Your input was flagged.", reasons=["violence"], flagged_input="…"),
    "google_bad_key": _google(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "google_out_of_credit": _google(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
    "google_rate_limit": _google(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota. Please retry in 1.8s."),
    "google_overloaded": _google(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "google_wrong_country": _google(400, "FAILED_PRECONDITION", "User location is not supported for the API use."),
    "google_no_model": _google(404, "NOT_FOUND", "models/m is not found for API version v1beta."),
    "google_too_long": _google(400, "INVALID_ARGUMENT", "The input token count (1100000) exceeds the maximum."),
    "google_malformed": _google(
        400, "INVALID_ARGUMENT", "* GenerateContentRequest.contents: contents is not specified"
    ),
    "bedrock_bad_key": _bedrock(403, "AccessDeniedException", "Bearer Token has expired"),
    "bedrock_model_error": _bedrock(424, "ModelErrorException", "The system encountered an unexpected error."),
    "bedrock_quota": _bedrock(400, "ServiceQuotaExceededException", "Your request exceeds the service quota."),
    "bedrock_account_barred": _bedrock(400, "ValidationException", "Operation not allowed"),
    "bedrock_throttled_in_stream": _bedrock_in_stream(429, "ThrottlingException", "Too many tokens, please wait."),
    "bedrock_model_error_in_stream": _bedrock_in_stream(424, "ModelStreamErrorException", "Retry your request."),
    "bedrock_too_long": _bedrock(400, "ValidationException", "Input is too long for requested model."),
    "copilot_out_of_quota": _json_error(402, {"error": {"message": "You have no quota", "code": "quota_exceeded"}}),
    "copilot_responses_only": _openai(
        400, _INVALID, "unsupported_api_for_model", 'model "m" is not accessible via the /chat/completions endpoint'
    ),
    # These come from whatever stands in front of any provider.
    "any_empty_reply": ErrorResponse(200, b""),
    "any_empty_stream": ErrorResponse(200, b"", {"content-type": "text/event-stream"}),
    "any_html_page": ErrorResponse(200, _HTML_PAGE, {"content-type": "text/html"}),
    "any_truncated_json": ErrorResponse(200, b'{"id": "resp_0", "object": "resp'),
    "any_other_json": ErrorResponse(200, b'{"status": "ok"}'),
    "any_error_as_a_reply": ErrorResponse(200, b'{"error": "The service is being moved."}'),
    "any_no_content": ErrorResponse(204, b""),
    "any_redirect": ErrorResponse(307, b"", {"location": "/sign-in"}),
    "any_bad_gateway": ErrorResponse(502, _HTML_PAGE, {"content-type": "text/html"}),
    "any_not_found": ErrorResponse(404, _HTML_PAGE, {"content-type": "text/html"}),
    "any_unknown_status": ErrorResponse(499, b""),
    "any_unknown_error": _json_error(
        400, {"error": {"type": _INVALID, "code": "new_code", "message": "Something new."}}
    ),
}
