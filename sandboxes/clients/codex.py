"""Starts OpenAI's Codex, and reads its transcripts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomli_w

from sandboxes.clients.protocol import CLIENT_DIR, EFFORTS, Conventions, Download, Invocation, McpServers
from sandboxes.conversations.transcripts import Turn, TurnKind, tool_call, tool_result
from sandboxes.providers.protocol import WireFormat

_DISABLED_FEATURES = ("plugins", "apps", "image_generation", "hooks", "unbounded_connection_retries")
_SERVER_KEYS = {"headers": "http_headers"}


class Codex:
    """The Codex client. See `protocol.BuiltInClient` for its members."""

    name = "codex"
    title = "Codex"
    version = "0.177.3"
    provider = "openai"
    wires: Sequence[WireFormat] = (WireFormat.RESPONSES,)
    downloads: Mapping[str, Download] = {
        "amd64": Download(
            "@openai/codex",
            "l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==",
            "-linux-x64",
        ),
        "arm64": Download(
            "@openai/codex",
            "UKpOueFYuSQzb9g004tLHgrGbTTBSQ9NVU5AOLxI+urQkaXayKKrEUj5SJtnmdmm8ADSboSICNIT3EUplwoXPA==",
            "-linux-arm64",
        ),
    }
    efforts: Sequence[str] = EFFORTS
    hidden_paths: Sequence[str] = ()
    conventions = Conventions(
        instructions=("AGENTS.md", "AGENTS.override.md"),
        skills=("/.agents/skills/", "/.codex/skills/"),
        subagents=("/.codex/agents/",),
        mcp_settings=(".codex/config.toml", ".mcp.json"),
        settings=(".codex/", ".agents/"),
    )

    def install_path(self, member: str) -> str | None:
        parts = member.split("/", 3)
        return parts[3] if len(parts) == 4 and parts[1] == "vendor" and "/voice/" not in member else None

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        settings = {
            # A provider of our own, since the built-in one tries websockets first.
            "model_provider": "gateway",
            "model_providers.gateway.name": "gateway",
            "model_providers.gateway.base_url": f"{url}/v1",
            "model_providers.gateway.env_key": "GATEWAY_TOKEN",
            "model_providers.gateway.wire_api": "responses",
            "web_search": "disabled",
            "project_doc_max_bytes": 0,
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "skills.include_instructions": False,
            # Otherwise a repository's own .codex/config.toml would be read.
            "projects./work.trust_level": "untrusted",
            **{f"features.{feature}": False for feature in _DISABLED_FEATURES},
            **({"model_reasoning_effort": effort} if effort else {}),
        }
        argv = [f"{CLIENT_DIR}/bin/codex", "exec", "--strict-config", "--json", "--ignore-rules", f"--model={model}"]
        argv += ["--dangerously-bypass-approvals-and-sandbox"]
        for name, value in settings.items():
            argv += ["-c", f"{name}={json.dumps(value)}"]
        return Invocation([*argv, "-"], {"GATEWAY_TOKEN": token})

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """Returns the invocation with a setting of Codex's config.toml added, as `-c name=value`.

        Codex reads the value as TOML, or else as text. Raises ValueError if the invocation already has the setting,
        or if the setting chooses the model or its provider.
        """
        is_set = any(word.startswith(f"{name}=") for word in invocation.argv)
        if is_set or name == "model" or name.startswith("model_provider"):
            raise ValueError(name)
        return Invocation([*invocation.argv[:-1], "-c", f"{name}={value}", "-"], invocation.variables)

    def with_context(self, invocation: Invocation, servers: McpServers) -> Invocation:
        changes = {
            "project_doc_max_bytes=0": "project_doc_max_bytes=32768",
            "skills.include_instructions=false": "skills.include_instructions=true",
            'projects./work.trust_level="untrusted"': 'projects./work.trust_level="trusted"',
        }
        # It would not wait for a server that is not required.
        settings = {
            name: {_SERVER_KEYS.get(key, key): value for key, value in server.items() if key != "type"}
            | {"required": True, "startup_timeout_sec": 60}
            for name, server in servers.items()
        }
        files = {".codex/config.toml": tomli_w.dumps({"mcp_servers": settings})}
        return Invocation([changes.get(word, word) for word in invocation.argv], invocation.variables, files)

    def turns_in(self, event: Any) -> Iterator[Turn]:
        if event["type"] == "error":
            yield Turn(TurnKind.OTHER, event["message"])
        elif event["type"] == "item.started" and event["item"]["type"] == "command_execution":
            # A command that hangs, or is left running, is never completed.
            yield tool_call("shell", event["item"], event["item"].get("id"))
        elif event["type"] == "item.completed":
            yield from _completed_turns(event["item"])


def _completed_turns(item: Any) -> Iterator[Turn]:
    if item["type"] == "agent_message":
        yield Turn(TurnKind.AGENT_MESSAGE, item["text"])
    elif item["type"] == "reasoning":
        yield Turn(TurnKind.REASONING, item["text"])
    elif item["type"] == "error":
        yield Turn(TurnKind.OTHER, item["message"])
    elif item["type"] == "command_execution":
        yield tool_call("shell", item, item.get("id"))
        yield tool_result(item["aggregated_output"], item.get("id"), item.get("exit_code"))
    else:
        arguments = {name: item[name] for name in item if name not in ("id", "type")}
        yield tool_call(item["type"], arguments, item.get("id"))
        yield tool_result("", item.get("id"))
