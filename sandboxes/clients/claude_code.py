from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sandboxes.clients.protocol import PLACE, Download, Invocation, with_flag
from sandboxes.clients.transcripts import Turn, call, result
from sandboxes.providers.protocol import WireFormat


class ClaudeCode:
    name = "claude-code"
    title = "Claude Code"
    version = "2.1.358"
    provider = "anthropic"
    wires: Sequence[WireFormat] = ("messages", "bedrock")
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
    hidden: Sequence[str] = ()

    def unpacked_name(self, member: str) -> str | None:
        return "claude" if member == "package/claude" else None

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        argv = [
            *(f"{PLACE}/claude", "--print", f"--model={model}", "--output-format=stream-json", "--verbose"),
            # Without these it would run the repository's hooks and MCP servers.
            *("--safe-mode", "--setting-sources=user", "--strict-mcp-config"),
            *("--dangerously-skip-permissions", "--disallowedTools=WebSearch,WebFetch"),
            *([f"--effort={effort}"] if effort else []),
        ]
        # Or a subagent might ask for another model.
        models = [f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("OPUS", "SONNET", "HAIKU", "FABLE")]
        # The gateway knows the region. With no key of its own, the client would ask the instance for one.
        bedrock = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        bedrock |= {"ANTHROPIC_BEDROCK_BASE_URL": url, "AWS_BEARER_TOKEN_BEDROCK": token}
        variables = {
            **(bedrock if wire == "bedrock" else {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": token}),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            **dict.fromkeys([*models, "CLAUDE_CODE_SUBAGENT_MODEL"], model),
        }
        return Invocation(argv, variables)

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        return with_flag(invocation, name, value)

    def turns_in(self, event: Any) -> Iterator[Turn]:
        return (
            replace(turn, parent_call_id=str(event.get("parent_tool_use_id") or "")) for turn in self._blocks_in(event)
        )

    def _blocks_in(self, event: Any) -> Iterator[Turn]:
        content = event["message"]["content"] if event["type"] in ("assistant", "user") else []
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "text":
                yield Turn("said" if event["type"] == "assistant" else "told", block["text"])
            elif block["type"] == "thinking":
                yield Turn("thought", block["thinking"])
            elif block["type"] == "tool_use":
                yield call(block["name"], block["input"], block.get("id"))
            elif block["type"] == "tool_result":
                seen = block.get("content", "")
                text = seen if isinstance(seen, str) else "\n".join(part.get("text", "") for part in seen)
                yield result(text, block.get("tool_use_id"))
