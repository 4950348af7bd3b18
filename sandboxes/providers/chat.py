"""The base of providers that speak chat completions as OpenAI defines them, without OpenRouter's additions."""

from collections.abc import Mapping

from sandboxes.providers.openrouter import OpenRouter
from sandboxes.providers.protocol import Json, Reply, WireFormat


class ChatCompletions(OpenRouter):
    """A provider of plain chat completions. A subclass gives its name, title, origin and key variable."""

    wire = WireFormat.CHAT
    extra_headers: Mapping[str, str] = {}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        removed = super().filter_request(request, "")
        if request.get("stream"):
            # Otherwise the reply would not say what it used.
            request["stream_options"] = {"include_usage": True}
        return removed

    def read_event(self, event: Json, reply: Reply) -> None:
        super().read_event(event, reply)
        # Only OpenRouter's `cost` is known to be in dollars.
        reply.microdollars = None
