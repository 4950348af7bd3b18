"""The rules on which entrants a public benchmark may have.

Whoever controls a model or an endpoint can make it answer with the upstream fix, and a name that moves between models
cannot be measured again.
"""

import re

from fullbench.error_codes import Code
from fullbench.errors import Refusal

_STEERABLE = "could be made to answer with the upstream fix"
# Each rule has a refusal code, a pattern that matches the names which it bars, and the reason.
_RULES = [
    (Code.PRIVATE_CLIENT, r"^copilot:", "runs in GitHub Copilot CLI, which is for private benchmarks"),
    (Code.FINE_TUNE, r"(^|[:/])ft[:-]|fine-?tune|(^|[:/])@preset", f"is a fine-tune or a preset, which {_STEERABLE}"),
    (Code.CUSTOM_ENDPOINT, r"azure", f"is on Azure OpenAI, where a deployment {_STEERABLE}"),
    (Code.CUSTOM_ENDPOINT, r"bedrock|(^|[:.])anthropic\.claude|arn:aws", f"is on Bedrock, where a model {_STEERABLE}"),
    (Code.CUSTOM_ENDPOINT, r"://|@|(^|:)(custom|compatible):", f"names a custom endpoint, which {_STEERABLE}"),
    (Code.MOVING_NAME, r"(^|[-:/_])(latest|auto|free)($|[-:/_])|:~", "is a name that moves from one model to another"),
    (Code.MOVING_NAME, r"/[^:]+:\w", "has a suffix that changes how the model is routed, or has it search the web"),
]


def require_allowed(name: str, upstream: str = "") -> None:
    """Refuses an entrant whose name, or whose upstream provider at OpenRouter, a public benchmark does not allow.

    That bars Copilot, fine-tunes, presets, Azure, Bedrock, custom endpoints, moving names such as `latest`, and
    suffixes that change a model's routing.
    """
    for code, pattern, reason in _RULES:
        if re.search(pattern, name) or re.search(pattern, upstream):
            # An address may hold a password.
            subject = "That entrant" if "@" in name or "://" in name else repr(name[:80])
            advice = "A public benchmark takes fixed models, at their providers' own addresses."
            raise Refusal(code, f"{subject} {reason}.", advice)
