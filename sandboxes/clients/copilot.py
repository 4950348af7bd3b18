"""Starts GitHub's Copilot CLI, and reads its transcripts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fullbench.host.http import CA_BUNDLE_NAME
from sandboxes.clients.protocol import (
    CA_BUNDLE_DIR,
    CLIENT_DIR,
    EFFORTS,
    Conventions,
    Download,
    Invocation,
    McpServers,
    with_flag,
)
from sandboxes.conversations.transcripts import Turn, TurnKind, tool_call, tool_result
from sandboxes.providers.protocol import WireFormat


class Copilot:
    """The Copilot CLI client. Its options are command-line flags. See `protocol.BuiltInClient` for its members."""

    name = "copilot"
    title = "GitHub Copilot CLI"
    version = "1.0.102"
    provider = "copilot"
    wires: Sequence[WireFormat] = (WireFormat.CHAT, WireFormat.OPENROUTER, WireFormat.RESPONSES, WireFormat.MESSAGES)
    downloads: Mapping[str, Download] = {
        "amd64": Download(
            "@github/copilot-linux-x64",
            "eGHPbsP0p2QgfVZCjtbGBFZPBOJQ0DN7xIbBRAo7oG8b1zfLirQIdfI4h8Iy68Dv2cKJGJZg2/EO7W7KpIMJOw==",
        ),
        "arm64": Download(
            "@github/copilot-linux-arm64",
            "5rO0B2/AduCekrE+aUzipySKZxZY2b/tVRZ8Suy8ymPFNC0Q7HQiQ8DZhxj+3RhHR8rU2Z8KOJVAbtMlROX6+A==",
        ),
    }
    efforts: Sequence[str] = EFFORTS
    hidden_paths: Sequence[str] = ()
    conventions = Conventions(
        instructions=(
            "AGENTS.md",
            "CLAUDE.md",
            "GEMINI.md",
            "/.github/copilot-instructions.md",
            "/.github/instructions/",
        ),
        skills=("/.github/skills/", "/.agents/skills/", "/.claude/skills/"),
        subagents=("/.github/agents/",),
        mcp_settings=(".mcp.json", ".github/mcp.json"),
        settings=("/.github/hooks/", "/.github/copilot/", "/.github/extensions/", ".claude/"),
    )

    def install_path(self, member: str) -> str | None:
        return "copilot" if member == "package/copilot" else None

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        argv = [
            *(f"{CLIENT_DIR}/copilot", f"--model={model}", "--output-format=json", "--allow-all", "--no-ask-user"),
            *("--no-auto-update", "--no-custom-instructions", "--disable-builtin-mcps", "--excluded-tools=skill"),
            *([f"--reasoning-effort={effort}"] if effort else []),
        ]
        # Offline, it needs no sign-in at GitHub, so the token of a Copilot plan stays in the gateway like any key.
        variables = {
            "COPILOT_OFFLINE": "true",
            # It will not start without a CA bundle, though it speaks plain HTTP.
            "SSL_CERT_FILE": f"{CA_BUNDLE_DIR}/{CA_BUNDLE_NAME}",
            "COPILOT_PROVIDER_BASE_URL": url if wire == WireFormat.MESSAGES else f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": token,
            "COPILOT_PROVIDER_TYPE": "anthropic" if wire == WireFormat.MESSAGES else "openai",
            "COPILOT_PROVIDER_WIRE_API": "responses" if wire == WireFormat.RESPONSES else "completions",
        }
        return Invocation(argv, variables)

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        return with_flag(invocation, name, value)

    def with_context(self, invocation: Invocation, servers: McpServers) -> Invocation:
        argv = [word for word in invocation.argv if word not in ("--no-custom-instructions", "--excluded-tools=skill")]
        settings = {name: {"type": "local", "tools": ["*"], **server} for name, server in servers.items()}
        return Invocation(
            argv, invocation.variables, {".copilot/mcp-config.json": json.dumps({"mcpServers": settings})}
        )

    def turns_in(self, event: Any) -> Iterator[Turn]:
        kind = event["type"]
        data = event.get("data")
        if kind == "assistant.message":
            yield Turn(TurnKind.AGENT_MESSAGE, data["content"])
        elif kind == "assistant.reasoning":
            yield Turn(TurnKind.REASONING, data["content"])
        elif kind == "tool.execution_start":
            yield tool_call(data["toolName"], data["arguments"], data.get("toolCallId"))
        elif kind == "tool.execution_complete":
            text = data["result"]["content"] if data["success"] else data["error"]["message"]
            yield tool_result(text, data.get("toolCallId"))
        elif kind == "session.error":
            yield Turn(TurnKind.OTHER, data["message"])
