from sandboxes.clients.claude_code import ClaudeCode
from sandboxes.clients.codex import Codex
from sandboxes.clients.opencode import OpenCode
from sandboxes.clients.protocol import Client

CLIENTS: dict[str, Client] = {"codex": Codex(), "claude-code": ClaudeCode(), "opencode": OpenCode()}
