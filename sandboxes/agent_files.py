"""Puts a context in an agent's work tree in place of the task's own agent files, and takes it out before the patch."""

import base64
import io
import operator
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from pydantic import Field

from fullbench.errors import Fault
from fullbench.host.git import encode_path
from fullbench.util.values import Value
from sandboxes.clients.manifests import packages
from sandboxes.clients.manifests.packages import Package
from sandboxes.clients.protocol import McpServers
from sandboxes.harness import literal_patterns, path_matcher
from sandboxes.protocol import HOME_DIR, OUT_DIR, WORK_DIR, Command, Sandbox

_HIDDEN_DIR = f"{OUT_DIR}/hidden"
# Git is told to overlook the change, so that the agent starts with a clean `git status`.
_HIDE_SCRIPT = f"""
git ls-files -z -- "$@" | git update-index -z --skip-worktree --stdin || true
for path; do
    if [ -e "$path" ] || [ -L "$path" ]; then
        mkdir -p "{_HIDDEN_DIR}/$(dirname "./$path")"
        mv "./$path" "{_HIDDEN_DIR}/$path"
        rmdir -p "$(dirname "./$path")" 2>&- || true
    fi
done
"""
_REMOVE_SCRIPT = (
    'for path; do chmod -R u+w "./$path" 2>&-; rm -rf "./$path"; rmdir -p "$(dirname "./$path")" 2>&-; done'
)
_RESTORE_SCRIPT = f"""
git ls-files -z -- "$@" | git update-index -z --no-skip-worktree --stdin
for path; do
    if [ ! -e "./$path" ]; then mkdir -p "$(dirname "./$path")" && mv "{_HIDDEN_DIR}/$path" "./$path"; fi
done
"""


class ContextFile(Value):
    """One file of a context. Its content is in base64, since a skill may hold any kind of file."""

    content: str
    is_executable: bool = Field(default=False, exclude_if=operator.not_)

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.content)

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class McpServer(Value):
    """An MCP server: a command that runs in the sandbox, with what it installs, or the URL of an approved host."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    package: Package | None = None
    url: str = ""
    headers: dict[str, str] = {}


class Context(Value):
    """What a setup gives its client besides the prompt: files for the work tree by their paths, and MCP servers."""

    files: dict[str, ContextFile] = {}
    servers: dict[str, McpServer] = {}

    def server_settings(self) -> McpServers:
        """Returns the servers as a client is to start them."""
        settings = {}
        for name, server in self.servers.items():
            if server.url:
                settings[name] = {"type": "http", "url": server.url, "headers": server.headers}
            else:
                program, *arguments = server.package.launch(list(server.command)) if server.package else server.command
                settings[name] = {"command": program, "args": arguments, "env": server.env}
        return settings

    def layers(self) -> dict[str, Path]:
        """Returns the layers of the servers' packages, and installs them first if need be. Raises BuildFailed."""
        layers: dict[str, Path] = {}
        for name, server in self.servers.items():
            if server.package:
                layers |= packages.layers(server.package, f"the MCP server {name}")
        return layers


def find_displaced(tree_paths: Iterable[str], patterns: Sequence[str], context: Context | None) -> list[str]:
    """Returns the task's files that match a client's patterns, or that are in the way of a context's files."""
    matches = path_matcher(tuple(patterns))
    files = set(context.files) if context else set()
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents}
    prefixes = tuple(f"{path}/" for path in files)
    return [
        path for path in tree_paths if matches(path) or path in files or path in folders or path.startswith(prefixes)
    ]


@contextmanager
def swap_files(sandbox: Sandbox, hidden: Sequence[str], context: Context | None) -> Iterator[None]:
    """Moves the `hidden` paths out of the work tree, and puts a context's files in, for the length of the block."""
    files = context.files if context else {}
    # A folder that was moved away whole is the context's alone, with whatever the client adds to it.
    added = [*files, *(folder for folder in hidden if any(path.startswith(f"{folder}/") for path in files))]
    if hidden:
        _require_ok(sandbox, _command_on_paths(f"set -e{_HIDE_SCRIPT}", hidden))
    if files:
        archive = _pack({path: (file.data, file.is_executable) for path, file in files.items()})
        script = 'tar -x; for pattern; do printf "%s\\n" "$pattern" >>.git/info/exclude || true; done'
        _require_ok(sandbox, Command(["sh", "-ec", script, "add", *literal_patterns(files)], stdin=archive))
    yield
    if files:
        sandbox.run(_command_on_paths(_REMOVE_SCRIPT, added))
    if hidden:
        sandbox.run(_command_on_paths(_RESTORE_SCRIPT, hidden))


def write_home_files(sandbox: Sandbox, files: Mapping[str, str]) -> None:
    if files:
        archive = _pack({path: (text.encode(errors="replace"), False) for path, text in files.items()})
        _require_ok(sandbox, Command(["tar", "-x", "-C", HOME_DIR], stdin=archive))


def _command_on_paths(script: str, paths: Sequence[str]) -> Command:
    """Returns a command that gives paths to a script as its arguments, however many there are."""
    listed = b"".join(encode_path(path) + b"\0" for path in paths)
    variables = {"GIT_LITERAL_PATHSPECS": "1", "GIT_WORK_TREE": WORK_DIR}
    return Command(["xargs", "-0", "sh", "-c", script, "paths"], variables, stdin=listed)


def _pack(files: Mapping[str, tuple[bytes, bool]]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, (content, is_executable) in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            member.mode = 0o755 if is_executable else 0o644
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _require_ok(sandbox: Sandbox, command: Command) -> None:
    result = sandbox.run(command)
    if not result.ok:
        raise Fault(f"The agent's files could not be put in place. {result.log}")
