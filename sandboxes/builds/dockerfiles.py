"""A Dockerfile as commands for a sandbox to run. The engine's own builder would give them the engine's network."""

import io
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import WordSplitter, extract_key_values

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from sandboxes.protocol import DEFAULT_PATH

# Where the files that COPY can see are.
CONTEXT = "/tmp/context"
_FOLLOWED = ("FROM", "ARG", "ENV", "WORKDIR", "SHELL", "RUN", "COPY", "ADD")
_IGNORED = ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "USER", "VOLUME")
_FLAG = re.compile(r"--([\w-]+)(?:=(\S*))?\s+")
_HARMLESS = re.compile(r"--(chown|chmod|link|platform)\b|--mount=.*type=cache")
_COPY = f"""
to=$1; shift; IFS=
for pattern; do for from in {CONTEXT}/$pattern; do
    if [ -d "$from" ]; then mkdir -p "$to"; cp -R "$from/." "$to"
    elif [ -e "$from" ]; then mkdir -p "$(dirname "$to-")"; cp "$from" "$to"
    fi
done; done
"""


@dataclass
class Dockerfile:
    base: str = ""
    # Each with its line, its word and the rest.
    instructions: list[tuple[int, str, str]] = field(default_factory=list)
    # As they stand at the command that was last given.
    arguments: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "/"

    def commands(self, variables: Mapping[str, str], folder: str) -> Iterator[tuple[int, list[str]]]:
        """Each with its line. It starts from the base image's variables and folder."""
        self.variables, self.folder, shell = {"PATH": DEFAULT_PATH, **variables}, folder or "/", ["/bin/sh", "-c"]
        for line, word, rest in self.instructions:
            if word in ("ARG", "ENV"):
                self.set(word, rest)
            elif word == "WORKDIR":
                self.folder = posixpath.normpath(posixpath.join(self.folder, self.expanded(rest)))
            elif word == "SHELL":
                shell = as_list(rest) or shell
            elif word == "RUN":
                yield line, self._in_folder(as_list(rest) or [*shell, rest])
            else:
                yield line, self._in_folder(self.copying(rest))

    def copying(self, rest: str) -> list[str]:
        *sources, target = map(self.expanded, as_list(rest) or shlex.split(rest))
        return ["sh", "-ec", _COPY, "copy", target, *sources]

    def set(self, word: str, rest: str) -> None:
        if word == "ENV" or "=" in rest:
            pairs = extract_key_values(True, self.arguments, self.variables, rest)
            (self.variables if word == "ENV" else self.arguments).update(pairs)

    def expanded(self, text: str) -> str:
        return str(WordSplitter(text, args=self.arguments, envs=self.variables).dequote())

    def _in_folder(self, argv: list[str]) -> list[str]:
        return ["sh", "-ec", 'mkdir -p "$0"; cd "$0"; exec "$@"', self.folder, *argv]


def parse_dockerfile(text: str) -> Dockerfile:
    """Refuses what cannot be followed, by its line."""
    found, content = Dockerfile(), text.removeprefix("\ufeff").replace("\r\n", "\n").encode()
    for each in DockerfileParser(fileobj=io.BytesIO(content), env_replace=False).structure:
        line, word, rest = each["startline"] + 1, each["instruction"], each["value"].strip()
        if word in ("COMMENT", *_IGNORED):
            continue
        while (flag := _FLAG.match(rest)) and _HARMLESS.match(flag[0]):
            rest = rest[flag.end() :]
        try:
            _take(found, line, word, rest)
        except ValueError as error:
            raise Refusal(Code.BAD_DOCKERFILE, f"Line {line} of the Dockerfile cannot be followed: {error}.") from error
    if not found.base:
        raise Refusal(Code.BAD_DOCKERFILE, "The Dockerfile has no FROM line.")
    return found


def _take(found: Dockerfile, line: int, word: str, rest: str) -> None:
    copies = word in ("COPY", "ADD")
    problems = {
        f"{word[:20]} is not supported": word not in _FOLLOWED,
        f"{rest.partition(' ')[0].partition('=')[0][:20]} is not supported": _FLAG.match(rest),
        "here-documents are not supported": re.search(r"(^|\s)<<-?['\"]?[A-Za-z]", rest),
        "only one stage is supported": word == "FROM" and found.base,
        "fetch an address with RUN": copies and "://" in rest,
        "it lacks its arguments": len((as_list(rest) or shlex.split(rest)) if copies else rest) < 1 + copies,
        "FROM must come first": word not in ("FROM", "ARG") and not found.base,
    }
    if problem := next((problem for problem, applies in problems.items() if applies), ""):
        raise ValueError(problem)
    if word == "FROM":
        found.base = found.expanded(rest.split()[0])
    elif found.base:
        if word in ("ARG", "ENV"):
            Dockerfile().set(word, rest)
        found.instructions.append((line, word, rest))
    else:
        found.set(word, rest)


def as_list(rest: str) -> list[str]:
    with suppress(ValueError):
        if isinstance(words := json.loads(rest), list):
            return list(map(str, words))
    return []
