"""Decides what a provider's error means, and so whose fault it is.

An error is the agent's only if it is listed here as such. One that is not listed at all is `unknown_error`, which is
the provider's. The providers' error objects are alike enough for one reading.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any, Literal

# It is empty for a request that did not fail.
Condition = Literal[
    "",
    "context_limit",
    "malformed",
    "against_policy",
    "rate_limit",
    "outage",
    "stalled",
    "cut_short",
    "bad_reply",
    "unknown_error",
    "key_rejected",
    "no_credit",
    "not_allowed",
]

# These come from what the agent sent. An attempt that ends on one is graded.
AGENTS: tuple[Condition, ...] = ("context_limit", "malformed", "against_policy")
# These are the provider's, and waiting may mend them. A `bad_reply` has the status of an answer, but is none.
PASSING: tuple[Condition, ...] = ("rate_limit", "outage", "stalled", "cut_short", "bad_reply", "unknown_error")
# These are the provider's too, and only the key's owner can mend them.
LASTING: tuple[Condition, ...] = ("key_rejected", "no_credit", "not_allowed")

# The first condition that has one of an error's codes is taken, so a narrow code must come before a broad one.
_BY_CODE: dict[Condition, str] = {
    "no_credit": """
        insufficient_quota credit_balance_exhausted billing_not_active billing_hard_limit_reached usage_limit_exceeded
        organization_usage_limit_exceeded organization_spend_limit_exceeded project_spend_limit_exceeded
        api_key_spend_limit_exceeded billing_error enforced_spend_limit_reached contract_spend_limit_reached
        linked_organization_spend_limit_reached linked_organization_billing_unavailable linked_billing_required
        payment_required token_limit_exceeded openrouter_credits openrouter_key_limit openrouter_workspace_budget
        openrouter_guardrail_budget quota_exceeded budget_exceeded
    """,
    "key_rejected": "invalid_api_key authentication_error authentication",
    "against_policy": """
        content_policy_violation image_content_policy_violation misalignment_policy_violation cyber_policy bio_policy
        content_filter refusal
    """,
    "not_allowed": """
        permission_error model_not_found not_found_error DeploymentNotFound model_not_supported data_residency_mismatch
        unsupported_api_for_model organization_on_hold claude_code_version_too_old claude_code_key_creator_not_member
        cmek_key_disabled cmek_key_network_blocked cmek_not_approved inference_geo_required user_profile_required
        AccessDeniedException ResourceNotFoundException
    """,
    "context_limit": """
        context_length_exceeded request_too_large payload_too_large model_max_prompt_tokens_exceeded string_too_long
        max_tokens_exceeded string_above_max_length array_above_max_length exceed_context_size_error
        document_text_limit_exceeded request_json_values_limit_exceeded request_body_too_large_after_decoding
    """,
    "malformed": """
        invalid_prompt invalid_request invalid_json unprocessable tool_use_failed invalid_tool_call_format
        invalid_image invalid_image_format invalid_base64_image invalid_image_url invalid_image_mode image_too_large
        image_too_small image_parse_error image_file_too_large unsupported_image_media_type unsupported_image_format
        empty_image_file image_dimensions_too_large media_processing_failed tool_name_conflict
        tool_reference_unresolved available_tools_limit_exceeded
    """,
    "rate_limit": """
        rate_limit_error rate_limit_exceeded slow_down too_many_requests ThrottlingException
        ServiceQuotaExceededException
    """,
    "outage": """
        server_error server_is_overloaded server_overloaded service_unavailable_error api_error overloaded_error
        timeout_error provider_overloaded provider_unavailable InternalServerException ServiceUnavailableException
        ModelErrorException ModelStreamErrorException ModelTimeoutException ModelNotReadyException
    """,
}
_CODES = {condition: frozenset(codes.split()) for condition, codes in _BY_CODE.items()}

# Each is matched at the start, because further on a message may quote what the agent sent.
_BY_MESSAGE: dict[Condition, tuple[str, ...]] = {
    "no_credit": ("Your credit balance is too low", "You have reached your specified", "Key limit exceeded"),
    "not_allowed": (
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
    ),
    # Bedrock gives these the status of a missing permission.
    "key_rejected": ("Authentication failed", "Invalid API Key format", "Bearer Token has expired"),
    "context_limit": (
        "prompt is too long",
        "Input is too long",
        "input length and `max_tokens` exceed context limit",
        "Your input exceeds the context window",
        "This (model|endpoint)'s maximum (context|prompt) length",
        "The input token count",
        "Invalid request: Your request exceeded model token limit",
        "Too much media",
    ),
    "against_policy": ("Output blocked by content filtering policy",),
    "malformed": (
        # Anthropic names the part of the conversation that is wrong, as in `messages.3.content.0: …`.
        r"(messages|system|tools)(\.[\w.]{1,200})?: ",
        "Could not process (image|PDF)",
        "The request body is not valid JSON",
        "Malformed input request",
        "No endpoints found that support (image|audio|video) input",
    ),
}
# Bedrock puts these words before Anthropic's own.
_PREFACE = "(The model returned the following errors: )?"
_MESSAGES = {each: re.compile(f"{_PREFACE}({'|'.join(starts)})") for each, starts in _BY_MESSAGE.items()}
# OpenAI names the part that is wrong in the error's `param`.
_PART_OF_THE_CONVERSATION = re.compile(r"(input|messages|tools|instructions)\b")

# These statuses are the provider's, whatever the error's body says.
_BY_STATUS: dict[int, Condition] = {
    401: "key_rejected",
    402: "no_credit",
    408: "outage",
    424: "outage",
    429: "rate_limit",
}

_WAIT = re.compile(
    r"(?i)(?:try again in|retry after) (?:(\d{1,4})h)?(?:(\d{1,4})m(?!s))?(?:(\d{1,6}(?:\.\d{1,9})?) ?(m?s))?"
)


def of(error: Any, status: int = 0) -> Condition:
    """Returns the condition that an error stands for, which is never the empty one.

    An error inside a stream has no status, unless it gives one as its code, as OpenRouter's do.
    """
    error = _as_object(error)
    metadata = _as_object(error.get("metadata"))
    if not status and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    if metadata.get("limit_source") == "openrouter_in_flight_budget":
        return "rate_limit"
    named = _named(error)
    # OpenRouter quotes its upstream's error. Trouble with the account that it has there is not this key's.
    if isinstance(raw := metadata.get("raw"), str) and (upstreams := _named(error_in(raw))):
        named = "outage" if upstreams in LASTING else upstreams
    # Some servers report a full context as an error of their own.
    is_providers_status = status in _BY_STATUS or (status >= 500 and named != "context_limit")
    is_providers_status |= status == 403 and named == "malformed"
    if named and not (named in AGENTS and is_providers_status):
        return named
    if status == 403:
        # Moderation turns away what the agent sent with this status too, and says why.
        return "not_allowed" if {"reasons", "patterns"}.isdisjoint(metadata) else "against_policy"
    if status == 413:
        return "context_limit"
    return "outage" if 500 <= status < 600 else _BY_STATUS.get(status, "unknown_error")


def error_in(body: bytes | str) -> dict[str, Any]:
    """Returns the error object in a refusal's body. A body that is not JSON becomes the error's message."""
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(body), dict):
            # Bedrock's has no wrapping.
            return dict(_as_object(given.get("error") or given))
    return {"message": body if isinstance(body, str) else body.decode(errors="replace")}


def message_of(error: Any) -> str:
    """Returns an error's own words, or its code if it has none."""
    error = _as_object(error)
    # Bedrock may spell the field with a capital.
    return str(error.get("message") or error.get("Message") or error.get("code") or error or "")[:2000]


def wait_in(message: str) -> int:
    """Returns how many seconds a message asks us to wait, as in "Please try again in 1m3.5s", or 0."""
    if not (found := _WAIT.search(message)):
        return 0
    hours, minutes, amount, unit = found.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + math.ceil(float(amount) / (1000 if unit.lower() == "ms" else 1))


def _named(error: dict[str, Any]) -> Condition:
    """Returns the condition that an error's message, codes or `param` name, or the empty one."""
    message, metadata = message_of(error), _as_object(error.get("metadata"))
    for condition, pattern in _MESSAGES.items():
        if pattern.match(message):
            return condition
    given = [error.get("code"), error.get("type"), metadata.get("error_type"), metadata.get("limit_source")]
    codes = {code for code in (*given, _as_object(error.get("details")).get("error_code")) if isinstance(code, str)}
    for condition, known in _CODES.items():
        if codes & known:
            return condition
    return "malformed" if _PART_OF_THE_CONVERSATION.match(str(error.get("param"))) else ""


def _as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"message": value} if value else {}
