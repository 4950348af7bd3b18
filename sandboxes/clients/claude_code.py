"""Starts Anthropic's Claude Code, and reads its transcripts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sandboxes.clients.protocol import CLIENT_DIR, Conventions, Download, Invocation, McpServers, with_flag
from sandboxes.conversations.transcripts import Turn, TurnKind, tool_call, tool_result
from sandboxes.providers.protocol import WireFormat


class ClaudeCode:
    """The Claude Code client. Its options are command-line flags. See `protocol.BuiltInClient` for its members."""

    name = "claude-code"
    title = "Claude Code"
    version = "2.1.358"
    provider = "anthropic"
    wires: Sequence[WireFormat] = (WireFormat.MESSAGES, WireFormat.BEDROCK)
    downloads: Mapping[str, Download] = {
        "amd64": Download(
            "@anthropic-ai/claude-code-linux-x64",
            "hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
        ),
        "arm64": Download(
            "@anthropic-ai/claude-code-linux-arm64",
            "Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQfiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg==",
        ),
    }
    # It would ignore a lower one, and the result would be of another effort than it says.
    efforts: Sequence[str] = ("low", "medium", "high", "xhigh", "max")
    hidden_paths: Sequence[str] = ()
    conventions = Conventions(
        instructions=("CLAUDE.md", "CLAUDE.local.md", "/.claude/rules/"),
        skills=("/.claude/skills/",),
        subagents=("/.claude/agents/",),
        mcp_settings=(".mcp.json",),
        settings=(".claude/", "AGENTS.md"),
    )

    def install_path(self, member: str) -> str | None:
        return "claude" if member == "package/claude" else None

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        argv = [
            *(f"{CLIENT_DIR}/claude", "--print", f"--model={model}", "--output-format=stream-json", "--verbose"),
            # Without these it would run the repository's hooks and MCP servers.
            *("--safe-mode", "--setting-sources=user", "--strict-mcp-config"),
            *("--dangerously-skip-permissions", "--disallowedTools=WebSearch,WebFetch"),
            *([f"--effort={effort}"] if effort else []),
        ]
        # Otherwise a subagent might ask for another model.
        model_variables = [f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("OPUS", "SONNET", "HAIKU", "FABLE")]
        variables = {
            **_gateway_variables(url, token, wire),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            **dict.fromkeys([*model_variables, "CLAUDE_CODE_SUBAGENT_MODEL"], model),
        }
        return Invocation(argv, variables)

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        return with_flag(invocation, name, value)

    def with_context(self, invocation: Invocation, servers: McpServers) -> Invocation:
        argv = [word for word in invocation.argv if word != "--safe-mode"]
        argv[argv.index("--setting-sources=user")] = "--setting-sources=user,project,local"
        argv.append(f"--mcp-config={json.dumps({'mcpServers': servers})}")
        return replace(invocation, argv=argv)

    def turns_in(self, event: Any) -> Iterator[Turn]:
        for turn in self._blocks_in(event):
            yield replace(turn, parent_call_id=str(event.get("parent_tool_use_id") or ""))

    def _blocks_in(self, event: Any) -> Iterator[Turn]:
        content = event["message"]["content"] if event["type"] in ("assistant", "user") else []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for block in blocks:
            if block["type"] == "text":
                kind = TurnKind.AGENT_MESSAGE if event["type"] == "assistant" else TurnKind.USER_MESSAGE
                yield Turn(kind, block["text"])
            elif block["type"] == "thinking":
                yield Turn(TurnKind.REASONING, block["thinking"])
            elif block["type"] == "tool_use":
                yield tool_call(block["name"], block["input"], block.get("id"))
            elif block["type"] == "tool_result":
                output = block.get("content", "")
                text = output if isinstance(output, str) else "\n".join(part.get("text", "") for part in output)
                yield tool_result(text, block.get("tool_use_id"))


def _gateway_variables(url: str, token: str, wire: WireFormat) -> dict[str, str]:
    if wire != WireFormat.BEDROCK:
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": token}
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        # Any region will do, since the gateway knows the real one.
        "AWS_REGION": "us-east-1",
        # With no AWS key of its own, the client would ask the instance for one.
        "AWS_EC2_METADATA_DISABLED": "true",
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "AWS_BEARER_TOKEN_BEDROCK": token,
    }
