import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sandboxes.clients.protocol import PLACE, Download, Invocation
from sandboxes.clients.transcripts import Turn, call, result
from sandboxes.providers.protocol import WireFormat

_FEATURES_OFF = ("plugins", "apps", "image_generation", "hooks", "unbounded_connection_retries")


class Codex:
    name = "codex"
    title = "Codex"
    version = "0.177.3"
    provider = "openai"
    wires: Sequence[WireFormat] = ("responses",)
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
    hidden: Sequence[str] = ()

    def unpacked_name(self, member: str) -> str | None:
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
            # Or a repository's own .codex/config.toml would be read.
            "projects./work.trust_level": "untrusted",
            **{f"features.{feature}": False for feature in _FEATURES_OFF},
            **({"model_reasoning_effort": effort} if effort else {}),
        }
        argv = [f"{PLACE}/bin/codex", "exec", "--strict-config", "--json", "--ignore-rules", f"--model={model}"]
        argv += ["--dangerously-bypass-approvals-and-sandbox"]
        for name, value in settings.items():
            argv += ["-c", f"{name}={json.dumps(value)}"]
        return Invocation([*argv, "-"], {"GATEWAY_TOKEN": token})

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        """A setting of config.toml. Codex reads a value as TOML, or else as text."""
        if (
            name == "model"
            or name.startswith("model_provider")
            or any(w.startswith(f"{name}=") for w in invocation.argv)
        ):
            raise ValueError(name)
        return Invocation([*invocation.argv[:-1], "-c", f"{name}={value}", "-"], invocation.variables)

    def turns_in(self, event: Any) -> Iterator[Turn]:
        if event["type"] == "error":
            yield Turn("other", event["message"])
        # A command that hangs, or is left running, is never completed.
        if event["type"] == "item.started" and event["item"]["type"] == "command_execution":
            yield call("shell", event["item"], event["item"].get("id"))
        if event["type"] != "item.completed":
            return
        item = event["item"]
        if item["type"] in ("agent_message", "reasoning"):
            yield Turn("said" if item["type"] == "agent_message" else "thought", item["text"])
        elif item["type"] == "error":
            yield Turn("other", item["message"])
        elif item["type"] == "command_execution":
            yield call("shell", item, item.get("id"))
            yield result(item["aggregated_output"], item.get("id"), item.get("exit_code"))
        else:
            yield call(item["type"], {name: item[name] for name in item if name not in ("id", "type")}, item.get("id"))
            yield result("", item.get("id"))
