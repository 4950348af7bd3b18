"""Builds a context from its source: the files that a client reads by its own conventions, or those that are named."""

import base64
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.evaluations.config import context_sources, mcp_servers
from benchmarks.evaluations.config.context_sources import MAX_BYTES, Entry
from benchmarks.evaluations.config.evaluation_file import ContextSource
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_list
from mining.models import Source
from sandboxes.agent_files import Context, ContextFile, McpServer
from sandboxes.clients import CLIENTS
from sandboxes.clients.manifests.client import ManifestClient
from sandboxes.clients.protocol import Client
from sandboxes.harness import path_matcher

_MAX_FILES = 1000
_INTERPRETERS = ("python", "python3", "node", "sh", "bash")
# A line such as `@docs/style.md` brings that file into an instruction file.
_IMPORT = re.compile(r"(?<![\w`])@([\w./-]{1,200}\.md)\b")


@dataclass(frozen=True)
class ContextReader:
    """Reads contexts for one evaluation."""

    source: Source | None
    # The top of the checkout on this machine. Only the local workspace has one.
    checkout: Path | None

    def read(self, place: ContextSource, client: Client) -> Context:
        """Returns what a client would be given. Refuses if that cannot be read, is too large, or cannot be run."""
        conventions = client.conventions
        with self._open(place) as entries:
            # A commit may well be from before a file was added.
            for pattern in place.files if place.folder else ():
                if not any(map(path_matcher((pattern,)), entries)):
                    raise Refusal(Code.NOT_FOUND, f"No file matches {pattern!r}.")
            patterns = place.files or (
                *conventions.context_patterns,
                *(f"/{each}" for each in conventions.mcp_settings),
            )
            chosen = list(filter(path_matcher(tuple(patterns)), entries))
            written = {_clean_path(path): _written_entry(text) for path, text in place.text.items()}
            entries |= written
            paths = sorted({*chosen, *written})
            servers: dict[str, McpServer] = {}
            # The client's own file comes first in its conventions, and so is read last.
            for path in reversed(conventions.mcp_settings):
                if path in paths:
                    paths.remove(path)
                    servers |= mcp_servers.parse_servers(path, entries[path].read())
            if place.folder or place.ref:
                _require_scripts(servers, entries)
            scripts = [_as_relative(word) for server in servers.values() for word in server.command]
            files = _read_files([*paths, *(path for path in scripts if _is_script(path) and path in entries)], entries)
        if servers and isinstance(client, ManifestClient) and not client.takes_mcp_servers:
            raise Refusal(Code.BAD_VALUE, f"The manifest of {client.name} has no place for {{{{mcp_servers}}}}.")
        return Context(files=dict(sorted(files.items())), servers=dict(sorted(servers.items())))

    def list_changed_agent_files(self, ref: str) -> list[str]:
        """Returns the files that any shipped client reads, and that differ between a commit and the checkout."""
        patterns = [pattern for client in CLIENTS.values() for pattern in client.conventions.context_patterns]
        is_agent_file = path_matcher(tuple(patterns))
        contents = []
        for place in (ContextSource.model_construct(ref=ref), ContextSource(folder=".")):
            with self._open(place) as entries:
                contents.append({(path, entries[path].read()) for path in filter(is_agent_file, entries)})
        return sorted({path for path, _ in contents[0] ^ contents[1]})

    @contextmanager
    def _open(self, place: ContextSource) -> Iterator[dict[str, Entry]]:
        if place.ref:
            with context_sources.open_commit(place.ref, self.checkout, self.source) as entries:
                yield entries
        elif not place.folder:
            yield {}
        elif self.checkout:
            yield context_sources.list_folder((self.checkout / Path(place.folder).expanduser()).resolve())
        else:
            message = "A folder can be read only in a checkout on your own machine."
            raise Refusal(Code.NO_CHECKOUT, message, "Give `ref`, or write the files out under `text`.")


def require_read(context: Context, client: Client, prompt: str) -> None:
    """Refuses a context that could change nothing: the client reads none of its files, and the prompt names none."""
    if context.servers or not context.files:
        return
    is_read = path_matcher(client.conventions.all_patterns)
    if not any(is_read(path) or posixpath.basename(path) in prompt for path in context.files):
        message = f"{client.name} does not read {format_list(list(context.files), 3)}. {_describe_reading(client)}"
        raise Refusal(Code.BAD_VALUE, message, "Rename the file, or name it in the block's `instructions`.")


def _describe_reading(client: Client) -> str:
    """Returns a sentence that names the instruction files that a client reads."""
    if names := [pattern.removeprefix("/") for pattern in client.conventions.instructions]:
        return f"It reads {format_list(names, 3)}."
    return "Its manifest names no `instruction_files`."


def list_differences(before: Context, after: Context) -> list[str]:
    """Returns the path of each file, and a phrase for each MCP server, that differs between two contexts."""
    paths = [path for path in before.files | after.files if before.files.get(path) != after.files.get(path)]
    servers = [name for name in before.servers | after.servers if before.servers.get(name) != after.servers.get(name)]
    return [*sorted(paths), *(f"the MCP server {name}" for name in sorted(servers))]


def summarize(context: Context) -> str:
    """Returns a phrase such as "2 files and 1 MCP server". It names nothing, so it may be sent to a server."""
    counts = {"file": len(context.files), "MCP server": len(context.servers)}
    return " and ".join(format_count(count, noun) for noun, count in counts.items() if count) or "no files"


def remote_hosts(context: Context) -> Iterator[tuple[str, str]]:
    """Yields the name of each server that has a URL, with its host as an evaluation's `hosts` has it."""
    for name, server in context.servers.items():
        if server.url:
            host = urlsplit(server.url).netloc.lower()
            yield name, host.removesuffix(":443").removesuffix(":80")


def _read_files(paths: list[str], entries: Mapping[str, Entry]) -> dict[str, ContextFile]:
    """Reads these files, and every Markdown file that one of them imports."""
    files: dict[str, ContextFile] = {}
    size = 0
    pending = list(paths)
    while pending:
        if (path := pending.pop()) in files:
            continue
        content = entries[path].read()
        size += len(content)
        if size > MAX_BYTES or len(files) >= _MAX_FILES:
            raise Refusal(
                Code.FILE_TOO_LARGE, f"A context has at most {_MAX_FILES:,} files and {MAX_BYTES // 2**20} MiB."
            )
        files[path] = ContextFile(content=base64.b64encode(content).decode(), is_executable=entries[path].is_executable)
        imports = _IMPORT.findall(files[path].text) if path.endswith(".md") else []
        found = (posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in imports)
        pending += [name for name in found if name in entries]
    return files


def _require_scripts(servers: Mapping[str, McpServer], entries: Mapping[str, Entry]) -> None:
    """Refuses a server that gives an interpreter a script of the repository which is not there."""
    for name, server in servers.items():
        if server.command[1:] and server.command[0] in _INTERPRETERS:
            path = _as_relative(server.command[1])
            if _is_script(path) and not path.startswith("/") and path not in entries:
                raise Refusal(Code.NOT_FOUND, f"The MCP server {name} runs {path[:200]}, and there is no such file.")


def _written_entry(text: str) -> Entry:
    return Entry(text.encode, is_executable=text.startswith("#!"))


def _clean_path(typed: str) -> str:
    path = posixpath.normpath(typed.strip().replace("\\", "/"))
    if path.startswith("/") or not path.isprintable() or {"..", ".", ".git"} & set(path.split("/")):
        raise Refusal(Code.BAD_VALUE, f"{typed[:80]!r} is not a file's path inside the project.")
    return path


def _as_relative(word: str) -> str:
    return posixpath.normpath(word.removeprefix("/work/"))


def _is_script(path: str) -> bool:
    return path.endswith((".py", ".js", ".mjs", ".cjs", ".sh"))
