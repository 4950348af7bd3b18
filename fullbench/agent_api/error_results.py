"""Words a refusal as a tool's result, with a next step that an agent can take by calling another tool."""

import re
from typing import Any

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import sanitize

# These replace the refusal's own advice, which is written for a person.
_NEXT_STEPS = {
    Code.NO_VERSION: "Call freeze_public_benchmark_version, and poll get_public_benchmark.",
    Code.NO_SPEC: "Call infer_public_task_spec.",
    Code.SPEC_LEAKS: "Reword it with edit_task_spec, or call exclude_commit.",
    Code.SPEC_TOO_THIN: "Say more with edit_task_spec, or call exclude_commit.",
    Code.COMMITS_UNDECIDED: "Do what get_public_benchmark gives as the next step, or call exclude_commit.",
    Code.MINING_UNFINISHED: "Poll get_public_benchmark, and do its next step.",
    Code.TOO_FEW_TASKS: "Ask the person whether to mine from an earlier date, or to choose another repository.",
    Code.ALREADY_EXISTS: "list_public_benchmarks has its benchmark_id.",
    Code.REPOSITORY_NOT_PUBLIC: "Check the address. For private code, call create_private_benchmark.",
    Code.NO_ACCESS: "Check the address, and have a token for its host added: at the url, or with add_provider_key.",
    Code.NO_TASKS: "Do what get_public_benchmark gives as the next step.",
    Code.TEAM_REQUIRED: "Use a token that was made in a team workspace.",
    Code.NO_KEY: "Ask the person to add one at the url, or to give you one for add_provider_key.",
    Code.NO_ENTRANTS: "Name some from list_models.",
    Code.MIXED_DEMO: "Call freeze_public_benchmark_version with `again`, and run them on the new version.",
    Code.ESTIMATE_CHANGED: "Get the estimate again, have it confirmed, and send its `confirmed_estimate`.",
    Code.NOBODY_RANKED: "Finish a run first, with start_public_benchmark_run.",
    Code.ALREADY_PUBLISHED: (
        "For other results or words, call freeze_public_benchmark_version with `again`. To put a withdrawn page back "
        "as it was, call withdraw_public_benchmark with `undo`."
    ),
    Code.IS_A_FORK: "Call contribute_public_benchmark.",
}
# These are used only if the refusal has no advice of its own.
_FALLBACK_STEPS = {Code.NOT_PUBLISHED: "Call publish_public_benchmark."}
_DEFAULT_STEP = "The same call will be refused again. Check its arguments with a list or get tool, or tell the person."
_KEY_OR_TOKEN = re.compile(r"\b(sk-|fbt_)[\w-]{12,}")


def error_result(refusal: Refusal) -> dict[str, Any]:
    """Returns an agent tool's result for a refusal: an `error` with its code, its message, a next step and any URL.

    For some codes, advice written for agents replaces the refusal's advice. Anything in the message that looks like a
    provider key or an API token is redacted.
    """
    step = _NEXT_STEPS.get(refusal.code) or refusal.advice or _FALLBACK_STEPS.get(refusal.code, _DEFAULT_STEP)
    # A key may have been sent in place of an argument that the message repeats.
    message = _KEY_OR_TOKEN.sub("[a key]", sanitize(refusal.message))
    error = {"code": refusal.code, "message": message, "next": sanitize(step)}
    if refusal.url:
        error["url"] = refusal.url
    return {"error": error}


def database_unavailable() -> Refusal:
    """Returns the refusal for a tool call that failed because the database is down. It names no file on the server."""
    return Refusal(Code.INFRA_ERROR, "The database did not answer.", "Try again in a moment.")
