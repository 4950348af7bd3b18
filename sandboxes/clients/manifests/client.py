"""Starts a client as its manifest says. The gateway writes its transcript."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import Any

from fullbench.util.values import Value, digest_of
from sandboxes.clients.manifests import packages
from sandboxes.clients.manifests.packages import Archive, Package
from sandboxes.clients.manifests.schema import PLACEHOLDER, ApiSettings, Manifest, home_path, parse_manifest
from sandboxes.clients.protocol import PROMPT_MARK, Conventions, Invocation, McpServers, with_flag
from sandboxes.conversations import recorder
from sandboxes.conversations.transcripts import Turn
from sandboxes.protocol import HOME_DIR
from sandboxes.providers.protocol import WireFormat

_SHIPPED = resources.files(__package__) / "shipped"
_PROMPT_FILE = ".fullbench/task.md"
_ACP_DRIVER_FILE = ".fullbench/acp_driver.py"
_SERVERS_FILE = ".fullbench/mcp.json"
# Stays in an invocation until `with_context` fills it in.
_SERVERS_MARK = "{{mcp_servers}}"
_USUAL_PROVIDERS = {"chat": "openai", "responses": "openai", "messages": "anthropic", "gemini": "google"}


class PinnedManifest(Value):
    """A manifest with the lock and the files that it installs. Its digest is part of a setup's identity."""

    manifest: Manifest
    package: Package


class ManifestClient:
    """The client that a manifest describes. See `protocol.Client` for its members."""

    hidden_paths: Sequence[str] = ()

    def __init__(self, pinned: PinnedManifest, is_own: bool = False) -> None:
        self.pinned = pinned
        # True if a workspace wrote the manifest, so that nobody else vouches for the package.
        self.is_own = is_own
        self.manifest = manifest = pinned.manifest
        self.name = manifest.name
        self.title = manifest.title or manifest.name
        self.version = manifest.version
        self.provider = _USUAL_PROVIDERS[manifest.api[0]]
        self.wires: Sequence[WireFormat] = [
            *map(WireFormat, manifest.api),
            *([WireFormat.OPENROUTER] if "chat" in manifest.api else []),
        ]
        self.efforts: Sequence[str] = manifest.efforts
        self.conventions = Conventions(
            manifest.instruction_files, manifest.skills, manifest.subagents, manifest.mcp_settings, manifest.hide
        )

    @cached_property
    def digest(self) -> str:
        return digest_of(self.pinned)

    @property
    def takes_mcp_servers(self) -> bool:
        return self.manifest.protocol == "acp" or self.manifest.uses("mcp_servers")

    def layers(self) -> dict[str, Path]:
        """Returns the client's layers by mount point, and installs it first if need be. Raises BuildFailed."""
        layers = packages.layers(self.pinned.package, f"{self.title} {self.version}")
        if self.manifest.protocol == "acp":
            layers |= packages.layers(_acp_package(), "the Agent Client Protocol's SDK")
        return layers

    def invocation(self, model: str, effort: str, url: str, token: str, wire: WireFormat) -> Invocation:
        manifest = self.manifest
        package = self.pinned.package
        api = "chat" if wire == WireFormat.OPENROUTER else wire.value
        for_api = manifest.by_api.get(api, ApiSettings())
        values = {
            "model": model,
            "effort": effort,
            "base_url": f"{url}/v1" if api in ("chat", "responses") else url,
            "token": token,
            "prompt": PROMPT_MARK,
            "prompt_file": f"{HOME_DIR}/{_PROMPT_FILE}",
            "agent_dir": f"{package.mount_point}/files",
            "mcp_servers": _SERVERS_MARK,
            "version": self.version,
        }

        def fill(text: str) -> str:
            return PLACEHOLDER.sub(lambda match: values[match[1]], text)

        def is_kept(text: str) -> bool:
            return bool(effort) or "effort" not in PLACEHOLDER.findall(text)

        words = [*manifest.command, *for_api.args]
        argv = package.launch([fill(word) for word in (words if effort else _without_effort(words))])
        variables = {name: fill(value) for name, value in (manifest.env | for_api.env).items() if is_kept(value)}
        files = {
            home_path(path): fill("".join(filter(is_kept, text.splitlines(keepends=True))))
            for path, text in manifest.files.items()
        }
        if manifest.uses("prompt_file"):
            files[_PROMPT_FILE] = PROMPT_MARK
        if manifest.protocol == "acp":
            files[_ACP_DRIVER_FILE] = resources.files(__package__).joinpath("acp_driver.py").read_text()
            files[_SERVERS_FILE] = "{}" if manifest.uses("mcp_servers") else _SERVERS_MARK
            driver = ["python", f"{HOME_DIR}/{_ACP_DRIVER_FILE}", f"{HOME_DIR}/{_SERVERS_FILE}"]
            argv = _acp_package().launch([*driver, *argv])
        return Invocation(argv, variables, files)

    def with_option(self, invocation: Invocation, name: str, value: str) -> Invocation:
        return with_flag(invocation, name, value)

    def with_context(self, invocation: Invocation, servers: McpServers) -> Invocation:
        def fill(text: str) -> str:
            return text.replace(_SERVERS_MARK, json.dumps(servers))

        return replace(
            invocation,
            argv=list(map(fill, invocation.argv)),
            variables={name: fill(value) for name, value in invocation.variables.items()},
            files={path: fill(text) for path, text in invocation.files.items()},
        )

    def turns_in(self, event: Any) -> Iterable[Turn]:
        return recorder.turns_in(event)


def build_package(manifest: Manifest, archive: Archive | None = None) -> Package:
    """Returns what a manifest installs, with no lock yet."""
    install = manifest.install
    needed = {
        packages.PYTHON: install.pypi or manifest.runtime == "python",
        packages.NODE: install.npm or manifest.runtime == "node",
    }
    return Package(
        runtimes=tuple(runtime for runtime, is_needed in needed.items() if is_needed),
        pypi=tuple(PLACEHOLDER.sub(manifest.version, spec) for spec in install.pypi),
        npm=tuple(PLACEHOLDER.sub(manifest.version, spec) for spec in install.npm),
        archive=archive,
    )


def load_shipped() -> dict[str, ManifestClient]:
    """Returns the clients in `shipped/` by name. Each has a manifest there, and a lock beside it."""
    clients = {}
    for path in sorted(_SHIPPED.iterdir(), key=lambda path: path.name):
        if path.name.endswith(".yaml"):
            manifest = parse_manifest(path.read_text(encoding="utf-8"), path.name)
            package = _with_shipped_lock(build_package(manifest), manifest.name)
            clients[manifest.name] = ManifestClient(PinnedManifest(manifest=manifest, package=package))
    return clients


@cache
def _acp_package() -> Package:
    return _with_shipped_lock(Package(runtimes=(packages.PYTHON,), pypi=("agent-client-protocol",)), "acp")


def _with_shipped_lock(package: Package, name: str) -> Package:
    text = (_SHIPPED / f"{name}.lock").read_text(encoding="utf-8")
    return package.model_copy(update={"pypi_lock" if package.pypi else "npm_lock": text})


def _without_effort(words: Sequence[str]) -> list[str]:
    """Returns the arguments that do not hold the effort. An option goes too if the effort alone was its value."""
    kept: list[str] = []
    for word in words:
        if "effort" not in PLACEHOLDER.findall(word):
            kept.append(word)
        elif not word.startswith("-") and kept and kept[-1].startswith("-") and "=" not in kept[-1]:
            kept.pop()
    return kept
