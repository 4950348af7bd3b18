"""The interface of a provider: what the gateway must know in order to filter its requests and read its replies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from sandboxes.providers import conditions
from sandboxes.providers.conditions import Condition
from sandboxes.providers.pricing import Usage

Json = dict[str, Any]

# A model may stop for one of these reasons without having written anything.
_STOP_REASONS_WITHOUT_OUTPUT = (
    "refusal",
    "content_filter",
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
)


class WireFormat(StrEnum):
    """The format of an API's requests and replies. A client can use a provider only if it speaks its format."""

    # OpenAI's Responses API.
    RESPONSES = "responses"
    # Anthropic's Messages API.
    MESSAGES = "messages"
    # Chat completions with OpenRouter's additions.
    OPENROUTER = "openrouter"
    # Chat completions as OpenAI defines them.
    CHAT = "chat"
    # Anthropic's messages in AWS's framing.
    BEDROCK = "bedrock"
    # Google's Gemini API.
    GEMINI = "gemini"


@dataclass
class Reply:
    """A summary of a provider's reply so far. `Provider.read_event` fills it in, one event at a time."""

    usage: Usage = field(default_factory=Usage)
    # The model that the reply names, which may not be the one that was asked for.
    model: str = ""
    # The service that ran the model and the reply's cost, if the provider reports them.
    upstream: str = ""
    microdollars: int | None = None
    # Whether the model has written anything.
    has_output: bool = False
    # Why the model stopped, if the reply gave a reason that is the model's own.
    stop_reason: str = ""
    # Whether the reply's last event has come, even if that was an error.
    complete: bool = False
    condition: Condition = Condition.NONE
    # The provider's message, for an error inside the reply.
    error: str = ""
    # Signs that the provider searched or ran something for the model.
    server_tools: set[str] = field(default_factory=set)

    @property
    def is_answer(self) -> bool:
        """Says whether the reply is known to be a complete turn by the model, with no error.

        A turn with no output counts too if its stop reason explains that, as with a content filter or a token limit.
        """
        has_turn = self.has_output or self.usage.output > 0 or self.stop_reason in _STOP_REASONS_WITHOUT_OUTPUT
        return self.complete and not self.condition and bool(self.stop_reason) and has_turn

    def fail(self, error: Any) -> None:
        """Ends the reply with the provider's error object. Of several errors, the first that is recognised counts."""
        if self.condition in (Condition.NONE, Condition.UNKNOWN_ERROR):
            self.condition = conditions.classify_error(error)
            self.error = conditions.error_message(error) or self.error
        self.complete = True


class Provider(Protocol):
    """A model API that the gateway can forward to. It holds no key and no state, so attempts share an instance."""

    # Its key in `fullbench.provider_rows`, as people type it.
    name: str
    # Its name in messages.
    title: str
    # Its base URL, with no trailing slash.
    origin: str
    # The environment variable that holds its key.
    key_variable: str
    wire: WireFormat
    # The paths that a client may POST to for inference. MODEL stands for the model, where a path names it.
    routes: Collection[str]
    # The paths that are forwarded too, but cost nothing. Any other path is refused.
    free_routes: Collection[str]
    # The client's headers that are passed on, in lower case. All others are dropped.
    forwarded_headers: Collection[str]
    # Headers that the gateway adds to every request.
    extra_headers: Mapping[str, str]

    def upstream_path(self, route: str) -> str:
        """Returns the URL path to request from the provider, given the API path that the sandbox's request matched."""

    def auth_headers(self, key: str) -> dict[str, str]:
        """Returns the headers that carry the key."""

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        """Removes from a request, in place, everything that would make the provider browse or run code.

        Returns a description of each removed part.

        The request comes from the agent, so it may be any JSON object. Keep only fields that are known to be safe, with
        the helpers in `payloads`. `upstream` is the service that OpenRouter must use, and other providers ignore it.
        """

    def read_event(self, event: Json, reply: Reply) -> None:
        """Updates `reply` from one event of a stream, or from a whole reply that was not streamed.

        It must set the usage, `has_output`, `stop_reason` and `complete`, and pass any error to `reply.fail`. For an
        event of the wrong shape it may raise ValueError, TypeError or AttributeError, which marks the reply as bad.
        """
