"""The condition that each of the scripted provider's failures must be read as."""

_NAMES_BY_CONDITION = {
    "context_limit": "google_too_long openai_too_long_in_stream anthropic_too_long openrouter_too_long bedrock_too_long",
    "malformed": "google_malformed openai_malformed anthropic_malformed openrouter_no_images",
    "against_policy": """
        openai_against_policy_in_stream azure_against_policy anthropic_against_policy_in_stream
        openrouter_against_policy""",
    "key_rejected": "google_bad_key openai_bad_key anthropic_bad_key bedrock_bad_key",
    "no_credit": """
        openai_out_of_credit openai_out_of_credit_in_stream openai_organization_spend_limit_in_stream
        openai_organization_usage_limit_in_stream openai_project_spend_limit_in_stream
        openai_api_key_spend_limit_in_stream anthropic_out_of_credit anthropic_monthly_cap openrouter_out_of_credit
        openrouter_budget_spent copilot_out_of_quota google_out_of_credit""",
    "not_allowed": """
        azure_no_deployment anthropic_on_hold anthropic_no_workspace openrouter_no_allowed_providers
        openrouter_data_policy copilot_responses_only google_wrong_country google_no_model""",
    "rate_limit": """
        openai_rate_limit openai_rate_limit_in_stream anthropic_rate_limit openrouter_in_flight_budget
        openrouter_rate_limit_in_stream bedrock_quota bedrock_throttled_in_stream google_rate_limit""",
    "outage": """
        openai_overloaded_in_stream anthropic_overloaded anthropic_overloaded_in_stream
        openrouter_upstream_out_of_credit openrouter_upstream_lost_in_stream bedrock_model_error
        bedrock_model_error_in_stream any_bad_gateway google_overloaded""",
    "bad_reply": """
        any_empty_reply any_empty_stream any_html_page any_truncated_json any_other_json any_no_content any_redirect""",
    "unknown_error": """
        openai_unverified_organization bedrock_account_barred any_error_as_a_reply any_not_found any_unknown_status
        any_unknown_error""",
}
CONDITIONS = {name: condition for condition, names in _NAMES_BY_CONDITION.items() for name in names.split()}
