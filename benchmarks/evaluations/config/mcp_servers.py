"""Reads the MCP servers in a client's settings file, and works out what each one needs installed."""

import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from cachetools.func import ttl_cache
from django.conf import settings
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import http
from fullbench.util.text import decode_text
from sandboxes.agent_files import McpServer
from sandboxes.clients.manifests.packages import NODE, PYTHON, Package

_SECTIONS = ("mcpServers", "mcp_servers", "mcp", "servers")
_NPM_SPEC = re.compile(r"(?P<name>(?:@[\w.-]+/)?\w[\w.-]*)(?:@(?P<version>[\w.+-]+))?", re.ASCII)
_PYPI_SPEC = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*)(?P<extras>\[[\w,-]+\])?(?:(?:==|@)(?P<version>[\w.+!-]+))?", re.ASCII
)
_INTERPRETERS = {"python": PYTHON, "python3": PYTHON, "node": NODE}


def parse_servers(path: str, content: bytes) -> dict[str, McpServer]:
    """Returns the servers that a settings file lists and has not switched off, by name. Refuses a malformed file."""
    text = decode_text(content, path)
    try:
        data = tomllib.loads(text) if path.endswith(".toml") else json.loads(text)
        listed: dict[str, Any] = next((data[name] for name in _SECTIONS if isinstance(data.get(name), dict)), {})
        return {
            name: _parse_server(name, server)
            for name, server in listed.items()
            if isinstance(server, dict)
            and server.keys() & {"command", "url", "httpUrl"}
            and server.get("enabled", True)
            and not server.get("disabled")
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(Code.BAD_VALUE, f"The MCP servers in {path} cannot be read: {str(error)[:200]}.") from None


def _parse_server(name: str, server: dict[str, Any]) -> McpServer:
    if not re.fullmatch(r"[\w.-]{1,60}", name, re.ASCII):
        raise ValueError(f"{name[:60]!r} is not a name of letters, digits and dashes")
    if url := server.get("url") or server.get("httpUrl"):
        return McpServer(url=url, headers=server.get("headers") or server.get("http_headers") or {})
    command = server["command"]
    argv = [*(command if isinstance(command, list) else [command]), *server.get("args", ())]
    program, *arguments = (
        re.sub(r"\$\{(CLAUDE_PROJECT_DIR|workspaceFolder)[^}]*\}", "/work", str(word)) for word in argv
    )
    env = {key: str(value) for key, value in (server.get("env") or server.get("environment") or {}).items()}
    if program == "npx":
        return _from_npm(name, arguments, env)
    if program == "uvx":
        return _from_pypi(name, arguments, env)
    if program == "docker":
        raise Refusal(
            Code.BAD_VALUE, f"The MCP server {name} needs Docker, which a sandbox has not.", "Use npx, uvx or a URL."
        )
    runtime = _INTERPRETERS.get(program)
    return McpServer(command=(program, *arguments), env=env, package=Package(runtimes=(runtime,)) if runtime else None)


def _from_npm(name: str, arguments: Sequence[str], env: dict[str, str]) -> McpServer:
    words = list(arguments)
    while words and words[0] in ("-y", "--yes", "-q", "--quiet"):
        words.pop(0)
    spec = _require_spec(name, _NPM_SPEC, words, "npx PACKAGE[@VERSION] ARGUMENTS")
    described = _describe_npm_release(spec["name"], spec["version"] or "latest")
    programs = described.get("bin") or ()
    usual = spec["name"].rpartition("/")[2]
    program = usual if isinstance(programs, str) or usual in programs else next(iter(programs), usual)
    package = Package(runtimes=(NODE,), npm=(f"{spec['name']}@{described['version']}",))
    return McpServer(command=(program, *words[1:]), env=env, package=package)


def _from_pypi(name: str, arguments: Sequence[str], env: dict[str, str]) -> McpServer:
    has_own_program = arguments[:1] == ["--from"]
    words = arguments[1:] if has_own_program else arguments
    spec = _require_spec(name, _PYPI_SPEC, words, "uvx [--from] PACKAGE[==VERSION] ARGUMENTS")
    version = spec["version"] if spec["version"] not in (None, "latest") else _latest_on_pypi(spec["name"])
    package = Package(runtimes=(PYTHON,), pypi=(f"{spec['name']}{spec['extras'] or ''}=={version}",))
    command = words[1:] if has_own_program and words[1:] else [spec["name"], *words[1:]]
    return McpServer(command=tuple(command), env=env, package=package)


def _require_spec(name: str, pattern: re.Pattern[str], words: Sequence[str], form: str) -> re.Match[str]:
    if words and (spec := pattern.fullmatch(words[0])):
        return spec
    raise Refusal(Code.BAD_VALUE, f"It is not clear which package the MCP server {name} is.", f"Write it as {form}.")


@ttl_cache(ttl=3600)
def _describe_npm_release(name: str, version: str) -> dict[str, Any]:
    return dict(json.loads(_download(f"{settings.NPM_URL}/{quote(name, safe='@')}/{version}", f"{name}@{version}")))


@ttl_cache(ttl=3600)
def _latest_on_pypi(name: str) -> str:
    listing = _download(f"{settings.PYPI_URL}/{re.sub(r'[-_.]+', '-', name).lower()}/", name).decode(errors="replace")
    versions = []
    for file_name in set(re.findall(r"[\w.+!-]{1,200}\.whl", listing)):
        try:
            versions.append(parse_wheel_filename(file_name)[1])
        except InvalidWheelFilename:
            continue
    if releases := [version for version in versions if not version.is_prerelease]:
        return str(max(releases))
    raise Refusal(
        Code.NOT_INSTALLED, f"The latest version of {name} could not be found.", f"Write it as {name}==VERSION."
    )


def _download(url: str, package: str) -> bytes:
    try:
        return b"".join(http.download(url))
    except http.BadStatus as error:
        if error.status != 404:
            raise
        raise Refusal(Code.NOT_INSTALLED, f"The registry has no {package}, which an MCP server needs.") from None
