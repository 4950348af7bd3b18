import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sandboxes.clients.protocol import PLACE, Download, Invocation
from sandboxes.clients.transcripts import Turn, call, result
from sandboxes.providers.protocol import WireFormat

_SETTINGS = "OPENCODE_CONFIG_CONTENT"
_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "PROJECT_CONFIG", "CLAUDE_CODE"),
    *("EXTERNAL_SKILLS", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"),
)


class OpenCode:
    name = "opencode"
    title = "OpenCode"
    version = "1.19.5"
    provider = "openrouter"
    wires: Sequence[WireFormat] = ("chat", "openrouter")
    downloads: Mapping[str, Download] = {
        # The baseline build, which needs no AVX2.
        "amd64": Download(
            "opencode-linux-x64-baseline",
            "9kA+st3XXtCXMPx5f3Ld1u19uoHTO2u2Btt8a2cqhJ4GIqVbD1mXLevj3LHFEmtuQoFGk+UstGnl38sCqXj5sQ==",
        ),
        "arm64": Download(
            "opencode-linux-arm64",
            "u2HFRI6v1nNMVKiV34An8XrGBxJeZ+RCg2tYu3SqlGODKqKsr5RoEbaX1tnsfGb+rETh9AJVX9kS8dSZXPufsA==",
        ),
    }
    # No setting keeps it from running the plugins in there.
    hidden: Sequence[str] = (".opencode",)

    def unpacked_name(self, member: str) -> str | None:
        return "opencode" if member == "package/bin/opencode" else None

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        # Its library for OpenRouter sends fields that other services refuse.
        name = "openrouter" if wire == "openrouter" else "gateway"
        library = {} if wire == "openrouter" else {"npm": "@ai-sdk/openai-compatible"}
        reasoning = {"reasoning": {"effort": effort}} if wire == "openrouter" else {"reasoningEffort": effort}
        settings = {
            "share": "disabled",
            "small_model": f"{name}/{model}",
            "permission": {"webfetch": "deny", "websearch": "deny"},
            "provider": {
                name: {
                    **library,
                    "options": {"baseURL": f"{url}/v1", "apiKey": token},
                    "models": {model: {"options": reasoning} if effort else {}},
                }
            },
        }
        # With no title, it would ask a model for one.
        argv = [f"{PLACE}/opencode", "run", "--pure", "--auto", "--title=task", "--format=json"]
        variables = {f"OPENCODE_DISABLE_{what}": "1" for what in _OFF}
        variables[_SETTINGS] = json.dumps(settings)
        return Invocation([*argv, f"--model={name}/{model}"], variables)

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """A setting of opencode.json, with dots between its levels. A value is read as JSON, or else as text."""
        holder = settings = json.loads(invocation.variables[_SETTINGS])
        *levels, last = name.split(".")
        for level in levels:
            if not isinstance(holder := holder.setdefault(level, {}), dict):
                raise ValueError(name)
        if last in holder or name == "model":
            raise ValueError(name)
        try:
            holder[last] = json.loads(value)
        except ValueError:
            holder[last] = value
        return Invocation(invocation.argv, {**invocation.variables, _SETTINGS: json.dumps(settings)})

    def turns_in(self, event: Any) -> Iterator[Turn]:
        if event["type"] in ("text", "reasoning"):
            yield Turn("said" if event["type"] == "text" else "thought", event["part"]["text"])
        elif event["type"] == "tool_use":
            state, call_id = event["part"]["state"], event["part"].get("callID")
            yield from (
                call(event["part"]["tool"], state["input"], call_id),
                result(
                    state.get("output") or state.get("error", ""), call_id, (state.get("metadata") or {}).get("exit")
                ),
            )
        elif event["type"] == "error":
            yield Turn("other", json.dumps(event["error"]))
