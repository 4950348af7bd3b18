"""Classifies a provider's errors, and so decides whether the agent or the provider is to blame.

An error is the agent's only if it is listed here as such. One that is not listed at all is UNKNOWN_ERROR, which is the
provider's. The providers' error objects are alike enough for one parser.
"""

import json
import math
import re
from contextlib import suppress
from enum import StrEnum
from typing import Any


class Condition(StrEnum):
    """The meaning of a failed request to a provider. NONE is empty and false, for a request that did not fail."""

    NONE = ""
    CONTEXT_LIMIT = "context_limit"
    MALFORMED = "malformed"
    AGAINST_POLICY = "against_policy"
    RATE_LIMIT = "rate_limit"
    OUTAGE = "outage"
    STALLED = "stalled"
    CUT_SHORT = "cut_short"
    # The response has the status of an answer, but is not the model's reply.
    BAD_REPLY = "bad_reply"
    UNKNOWN_ERROR = "unknown_error"
    KEY_REJECTED = "key_rejected"
    NO_CREDIT = "no_credit"
    NOT_ALLOWED = "not_allowed"


# These come from what the agent sent. An attempt that ends on one is graded.
CAUSED_BY_AGENT: tuple[Condition, ...] = (Condition.CONTEXT_LIMIT, Condition.MALFORMED, Condition.AGAINST_POLICY)
# These are the provider's, and waiting may fix them.
TRANSIENT: tuple[Condition, ...] = (
    Condition.RATE_LIMIT,
    Condition.OUTAGE,
    Condition.STALLED,
    Condition.CUT_SHORT,
    Condition.BAD_REPLY,
    Condition.UNKNOWN_ERROR,
)
# These are the provider's too, and only the key's owner can fix them.
PERMANENT: tuple[Condition, ...] = (Condition.KEY_REJECTED, Condition.NO_CREDIT, Condition.NOT_ALLOWED)

# The first condition that has one of an error's codes is taken, so a narrow code must come before a broad one.
_BY_CODE: dict[Condition, str] = {
    Condition.NO_CREDIT: """
        insufficient_quota credit_balance_exhausted billing_not_active billing_hard_limit_reached usage_limit_exceeded
        organization_usage_limit_exceeded organization_spend_limit_exceeded project_spend_limit_exceeded
        api_key_spend_limit_exceeded billing_error enforced_spend_limit_reached contract_spend_limit_reached
        linked_organization_spend_limit_reached linked_organization_billing_unavailable linked_billing_required
        payment_required token_limit_exceeded openrouter_credits openrouter_key_limit openrouter_workspace_budget
        openrouter_guardrail_budget quota_exceeded budget_exceeded
    """,
    Condition.KEY_REJECTED: "invalid_api_key authentication_error authentication",
    Condition.AGAINST_POLICY: """
        content_policy_violation image_content_policy_violation misalignment_policy_violation cyber_policy bio_policy
        content_filter refusal
    """,
    Condition.NOT_ALLOWED: """
        permission_error model_not_found not_found_error DeploymentNotFound model_not_supported data_residency_mismatch
        unsupported_api_for_model organization_on_hold claude_code_version_too_old claude_code_key_creator_not_member
        cmek_key_disabled cmek_key_network_blocked cmek_not_approved inference_geo_required user_profile_required
        AccessDeniedException ResourceNotFoundException PERMISSION_DENIED FAILED_PRECONDITION
    """,
    Condition.CONTEXT_LIMIT: """
        context_length_exceeded request_too_large payload_too_large model_max_prompt_tokens_exceeded string_too_long
        max_tokens_exceeded string_above_max_length array_above_max_length exceed_context_size_error
        document_text_limit_exceeded request_json_values_limit_exceeded request_body_too_large_after_decoding
    """,
    Condition.MALFORMED: """
        invalid_prompt invalid_request invalid_json unprocessable tool_use_failed invalid_tool_call_format
        invalid_image invalid_image_format invalid_base64_image invalid_image_url invalid_image_mode image_too_large
        image_too_small image_parse_error image_file_too_large unsupported_image_media_type unsupported_image_format
        empty_image_file image_dimensions_too_large media_processing_failed tool_name_conflict
        tool_reference_unresolved available_tools_limit_exceeded
    """,
    Condition.RATE_LIMIT: """
        rate_limit_error rate_limit_exceeded slow_down too_many_requests ThrottlingException
        ServiceQuotaExceededException
    """,
    Condition.OUTAGE: """
        server_error server_is_overloaded server_overloaded service_unavailable_error api_error overloaded_error
        timeout_error provider_overloaded provider_unavailable InternalServerException ServiceUnavailableException
        ModelErrorException ModelStreamErrorException ModelTimeoutException ModelNotReadyException
    """,
}
_CODES = {condition: frozenset(codes.split()) for condition, codes in _BY_CODE.items()}

# Each is matched at the start, because further on a message may quote what the agent sent.
_BY_MESSAGE: dict[Condition, tuple[str, ...]] = {
    Condition.NO_CREDIT: (
        "Your credit balance is too low",
        "You have reached your specified",
        "Key limit exceeded",
        "Your prepayment credits are depleted",
    ),
    Condition.NOT_ALLOWED: (
        # OpenAI says this of one request that is larger than the account's allowance for a whole minute.
        "Request too large for ",
        "The provided model identifier",
        "Invocation of model ID",
        "This organization has been disabled",
        "anthropic-workspace-id ",
        "This API key is not scoped to a workspace",
        "No allowed providers",
        "No endpoints (found|available) (for|matching) ",
        r"\S{1,200} is not a valid model ID",
        r"models/\S{1,200} is not found",
    ),
    Condition.KEY_REJECTED: (
        # Bedrock gives these the status of a missing permission.
        *("Authentication failed", "Invalid API Key format", "Bearer Token has expired"),
        # Google gives this the status of a bad request.
        "API [Kk]ey (not valid|not found|expired)",
    ),
    Condition.CONTEXT_LIMIT: (
        "prompt is too long",
        "Input is too long",
        "input length and `max_tokens` exceed context limit",
        "Your input exceeds the context window",
        "This (model|endpoint)'s maximum (context|prompt) length",
        "The input token count",
        "Invalid request: Your request exceeded model token limit",
        "Too much media",
    ),
    Condition.AGAINST_POLICY: ("Output blocked by content filtering policy",),
    Condition.MALFORMED: (
        # Anthropic names the part of the conversation that is wrong, as in `messages.3.content.0: …`.
        r"(messages|system|tools)(\.[\w.]{1,200})?: ",
        "Could not process (image|PDF)",
        "The request body is not valid JSON",
        "Malformed input request",
        "No endpoints found that support (image|audio|video) input",
        r"\* GenerateContentRequest\.(contents|tools)",
        "Please ensure that (the number of )?function",
        "Function call is missing a thought_signature",
    ),
}
# Bedrock puts these words before Anthropic's own.
_PREFACE = "(The model returned the following errors: )?"
_MESSAGES = {condition: re.compile(f"{_PREFACE}({'|'.join(starts)})") for condition, starts in _BY_MESSAGE.items()}
# OpenAI names the part that is wrong in the error's `param`.
_CONVERSATION_PARAM = re.compile(r"(input|messages|tools|instructions)\b")

# These statuses are the provider's, whatever the error's body says.
_BY_STATUS: dict[int, Condition] = {
    401: Condition.KEY_REJECTED,
    402: Condition.NO_CREDIT,
    408: Condition.OUTAGE,
    424: Condition.OUTAGE,
    429: Condition.RATE_LIMIT,
}

_WAIT = re.compile(
    r"(?i)(?:try again in|retry after|retry in) (?:(\d{1,4})h)?(?:(\d{1,4})m(?!s))?(?:(\d{1,6}(?:\.\d{1,9})?) ?(m?s))?"
)


def classify_error(error: Any, status: int = 0) -> Condition:
    """Returns the condition that an error stands for, which is never NONE.

    An error inside a stream has no status, unless it gives one as its code, as OpenRouter's do.
    """
    error = _as_object(error)
    metadata = _as_object(error.get("metadata"))
    if not status and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    if metadata.get("limit_source") == "openrouter_in_flight_budget":
        return Condition.RATE_LIMIT
    matched = _match_error(error)
    # OpenRouter quotes its upstream's error. A problem with the account that it has there is not this key's.
    raw = metadata.get("raw")
    upstream_condition = _match_error(parse_error_body(raw)) if isinstance(raw, str) else Condition.NONE
    if upstream_condition:
        matched = Condition.OUTAGE if upstream_condition in PERMANENT else upstream_condition
    # Some servers report a full context as an error of their own.
    status_blames_provider = status in _BY_STATUS or (status >= 500 and matched != Condition.CONTEXT_LIMIT)
    status_blames_provider |= status == 403 and matched == Condition.MALFORMED
    if matched and not (matched in CAUSED_BY_AGENT and status_blames_provider):
        return matched
    if status == 403:
        # Moderation turns away what the agent sent with this status too, and says why.
        return Condition.NOT_ALLOWED if {"reasons", "patterns"}.isdisjoint(metadata) else Condition.AGAINST_POLICY
    if status == 413:
        return Condition.CONTEXT_LIMIT
    return Condition.OUTAGE if 500 <= status < 600 else _BY_STATUS.get(status, Condition.UNKNOWN_ERROR)


def parse_error_body(body: bytes | str) -> dict[str, Any]:
    """Returns the error object in a response's body. A body that is not JSON becomes the error's message."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(body), dict):
            # Bedrock's has no wrapping.
            return dict(_as_object(parsed.get("error") or parsed))
    return {"message": body if isinstance(body, str) else body.decode(errors="replace")}


def error_message(error: Any) -> str:
    """Returns an error object's message, or its code if it has no message."""
    error = _as_object(error)
    # Bedrock may spell the field with a capital.
    return str(error.get("message") or error.get("Message") or error.get("code") or error or "")[:2000]


def seconds_to_wait(message: str) -> int:
    """Returns how many seconds a message asks us to wait, as in "Please try again in 1m3.5s", or 0."""
    if not (match := _WAIT.search(message)):
        return 0
    hours, minutes, amount, unit = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + math.ceil(float(amount) / (1000 if unit.lower() == "ms" else 1))


def _match_error(error: dict[str, Any]) -> Condition:
    """Returns the condition that a provider's error is recognised as, by its message, codes or `param` field.

    Returns Condition.NONE if the error is not recognised.
    """
    message = error_message(error)
    metadata = _as_object(error.get("metadata"))
    for condition, pattern in _MESSAGES.items():
        if pattern.match(message):
            return condition
    candidates = [error.get("code"), error.get("type"), metadata.get("error_type"), metadata.get("limit_source")]
    candidates += [_as_object(error.get("details")).get("error_code"), error.get("status")]
    codes = {code for code in candidates if isinstance(code, str)}
    for condition, known in _CODES.items():
        if codes & known:
            return condition
    return Condition.MALFORMED if _CONVERSATION_PARAM.match(str(error.get("param"))) else Condition.NONE


def _as_object(value: Any) -> dict[str, Any]:
    """Returns a JSON value as an error object. Anything but an object, such as a bare string, becomes its message."""
    if isinstance(value, dict):
        return value
    return {"message": value} if value else {}
