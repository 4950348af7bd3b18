"""Starts OpenCode, and reads its transcripts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sandboxes.clients.protocol import CLIENT_DIR, EFFORTS, Conventions, Download, Invocation, McpServers
from sandboxes.conversations.transcripts import Turn, TurnKind, tool_call, tool_result
from sandboxes.providers.protocol import WireFormat

_SETTINGS_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_DISABLED_FEATURES = (
    *("AUTOUPDATE", "MODELS_FETCH", "PROJECT_CONFIG", "CLAUDE_CODE"),
    *("EXTERNAL_SKILLS", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"),
)


class OpenCode:
    """The OpenCode client. See `protocol.BuiltInClient` for its members."""

    name = "opencode"
    title = "OpenCode"
    version = "1.19.5"
    provider = "openrouter"
    wires: Sequence[WireFormat] = (WireFormat.CHAT, WireFormat.OPENROUTER)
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
    efforts: Sequence[str] = EFFORTS
    conventions = Conventions(
        instructions=("AGENTS.md", "CLAUDE.md"),
        skills=("/.opencode/skills/", "/.agents/skills/", "/.claude/skills/"),
        subagents=("/.opencode/agents/",),
        mcp_settings=("opencode.json", ".mcp.json"),
        settings=("/opencode.jsonc", "CONTEXT.md"),
    )
    # No setting keeps it from running the plugins in there.
    hidden_paths: Sequence[str] = (".opencode",)

    def install_path(self, member: str) -> str | None:
        return "opencode" if member == "package/bin/opencode" else None

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        # Its library for OpenRouter sends fields that other services refuse.
        is_openrouter = wire == WireFormat.OPENROUTER
        name = "openrouter" if is_openrouter else "gateway"
        library = {} if is_openrouter else {"npm": "@ai-sdk/openai-compatible"}
        reasoning = {"reasoning": {"effort": effort}} if is_openrouter else {"reasoningEffort": effort}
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
        argv = [f"{CLIENT_DIR}/opencode", "run", "--pure", "--auto", "--title=task", "--format=json"]
        variables = {f"OPENCODE_DISABLE_{feature}": "1" for feature in _DISABLED_FEATURES}
        variables[_SETTINGS_VARIABLE] = json.dumps(settings)
        return Invocation([*argv, f"--model={name}/{model}"], variables)

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """Returns the invocation with a setting of OpenCode's opencode.json added.

        `name` has dots between its levels. The value is read as JSON, or else as text. Raises ValueError if the
        invocation already has the setting, or if the setting is `model`.
        """
        section = settings = json.loads(invocation.variables[_SETTINGS_VARIABLE])
        *levels, last = name.split(".")
        for level in levels:
            section = section.setdefault(level, {})
            if not isinstance(section, dict):
                raise ValueError(name)
        if last in section or name == "model":
            raise ValueError(name)
        try:
            section[last] = json.loads(value)
        except ValueError:
            section[last] = value
        return Invocation(invocation.argv, {**invocation.variables, _SETTINGS_VARIABLE: json.dumps(settings)})

    def with_context(self, invocation: Invocation, servers: McpServers) -> Invocation:
        enabled = [f"OPENCODE_DISABLE_{feature}" for feature in ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS")]
        variables = {name: value for name, value in invocation.variables.items() if name not in enabled}
        settings = json.loads(variables[_SETTINGS_VARIABLE])
        settings["mcp"] = {
            name: {**server, "type": "remote"}
            if "url" in server
            else {"type": "local", "command": [server["command"], *server["args"]], "environment": server["env"]}
            for name, server in servers.items()
        }
        return Invocation(invocation.argv, {**variables, _SETTINGS_VARIABLE: json.dumps(settings)})

    def turns_in(self, event: Any) -> Iterator[Turn]:
        if event["type"] == "text":
            yield Turn(TurnKind.AGENT_MESSAGE, event["part"]["text"])
        elif event["type"] == "reasoning":
            yield Turn(TurnKind.REASONING, event["part"]["text"])
        elif event["type"] == "tool_use":
            state = event["part"]["state"]
            call_id = event["part"].get("callID")
            exit_code = (state.get("metadata") or {}).get("exit")
            yield tool_call(event["part"]["tool"], state["input"], call_id)
            yield tool_result(state.get("output") or state.get("error", ""), call_id, exit_code)
        elif event["type"] == "error":
            yield Turn(TurnKind.OTHER, json.dumps(event["error"]))
