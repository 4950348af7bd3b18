"""Watches the gateway for proof that a context reached the model, and for the skills and servers that were used."""

import re
import threading
from collections.abc import Iterator
from pathlib import PurePosixPath

from sandboxes.agent_files import Context
from sandboxes.clients.protocol import Conventions
from sandboxes.conversations import formats
from sandboxes.conversations.transcripts import TurnKind
from sandboxes.gateway.json_http import encode_json
from sandboxes.gateway.traffic import Call
from sandboxes.harness import path_matcher
from sandboxes.providers.protocol import Json, WireFormat

_FRONT_MATTER = re.compile(r"\A\ufeff?---\r?\n(.*?)\n---", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# JSON, and every client, leave such a run of words as it is.
_PLAIN_WORDS = re.compile(r"[^\W_]+(?: [^\W_]+)*")
_MIN_MARKER_CHARACTERS = 4


class ContextWatch:
    """A listener of the gateway. Each part of the context is looked for in every request, until it has been seen."""

    def __init__(self, context: Context, conventions: Conventions, wire: WireFormat) -> None:
        self._wire = wire
        self._lock = threading.Lock()
        skills = dict(_find_skills(context, conventions))
        self.skills = dict.fromkeys(skills, False)
        self.servers = dict.fromkeys(context.servers, False)
        # A pattern that shows each part to be in a request, by the words for that part.
        self._awaited = {f"the skill {name}": pattern for name, pattern in skills.items() if pattern}
        self._awaited |= {f"the tools of the MCP server {name}": _server_pattern(name) for name in context.servers}
        if markers := dict(_find_instruction_markers(context, conventions)):
            # A client may take only the first of several files that it finds.
            self._awaited[f"the text of {' or '.join(markers)}"] = "|".join(map(re.escape, markers.values()))

    @property
    def missing(self) -> list[str]:
        """The parts of the context that no request has held."""
        return sorted(self._awaited)

    def on_request(self, request: Json) -> None:
        with self._lock:
            if self._awaited:
                text = encode_json(request).decode(errors="replace")
                self._awaited = {
                    part: pattern for part, pattern in self._awaited.items() if not re.search(pattern, text)
                }

    def on_reply(self, call: Call) -> None:
        for turn in formats.reply_turns(self._wire, call.events or ()):
            if turn.kind == TurnKind.TOOL_CALL:
                words = re.findall(r"[\w-]+", turn.text)
                for name in self.skills:
                    self.skills[name] |= name in words and ("skill" in turn.tool.lower() or "SKILL.md" in turn.text)
                for name in self.servers:
                    self.servers[name] |= bool(re.search(_server_pattern(name), f'"name":"{turn.tool}" {turn.text}'))


def _server_pattern(name: str) -> str:
    """Returns a pattern for the names that clients give a server's tools, such as mcp__NAME__tool and NAME-tool."""
    spelt = "[-_.]".join(map(re.escape, re.split(r"[^A-Za-z0-9]", name)))
    return rf'(?i)mcp__?{spelt}(?![a-z0-9])|"name":"{spelt}[-_]\w'


def _find_skills(context: Context, conventions: Conventions) -> Iterator[tuple[str, str]]:
    """Yields each skill's name, with a pattern for its entry in a client's list, or "" if it need not be listed."""
    is_skill = path_matcher(tuple(conventions.skills))
    for path, file in context.files.items():
        if PurePosixPath(path).name == "SKILL.md" and is_skill(path):
            name = PurePosixPath(path).parent.name
            front_matter = match[1] if (match := _FRONT_MATTER.match(file.text)) else ""
            description = _PLAIN_WORDS.search(front_matter.partition("description:")[2])
            # A list has the skill's file, its name alone, or its description. A listing of the folders has none.
            signs = [re.escape(f"{name}/SKILL.md"), rf"\\n- {re.escape(name)}(?![\w/-])", f"<name>{re.escape(name)}<"]
            signs += [re.escape(description[0][:40])] if description and " " in description[0] else []
            is_unlisted = re.search(r"(?m)^(disable-model-invocation: *true|paths:)", front_matter)
            yield name, "" if is_unlisted else "|".join(signs)


def _find_instruction_markers(context: Context, conventions: Conventions) -> Iterator[tuple[str, str]]:
    """Yields the longest run of plain words in each instruction file that a client reads at its start.

    A file in a subfolder is read only if the agent goes there.
    """
    is_instructions = path_matcher(tuple(pattern for pattern in conventions.instructions if not pattern.endswith("/")))
    for path, file in context.files.items():
        if is_instructions(path) and ("/" not in path or f"/{path}" in conventions.instructions):
            text = re.sub(r"@\S+", "\n", _COMMENT.sub("\n", _FRONT_MATTER.sub("", file.text)))
            marker = max(_PLAIN_WORDS.findall(text[:20_000]), key=len, default="")
            if len(marker) >= _MIN_MARKER_CHARACTERS:
                yield path, marker[:80]
