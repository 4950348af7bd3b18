"""Parses a Dockerfile into commands for a sandbox to run. Docker's own builder would give them the engine's network.

One stage is supported, with no here-documents and no remote sources.
"""

import io
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import WordSplitter, extract_key_values

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from sandboxes.protocol import DEFAULT_PATH

# The folder that holds the files that COPY can see.
CONTEXT_DIR = "/tmp/context"
_SUPPORTED = ("FROM", "ARG", "ENV", "WORKDIR", "SHELL", "RUN", "COPY", "ADD")
_IGNORED = ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "USER", "VOLUME")
_FLAG = re.compile(r"--([\w-]+)(?:=(\S*))?\s+")
_IGNORED_FLAG = re.compile(r"--(chown|chmod|link|platform)\b|--mount=.*type=cache")
_HERE_DOCUMENT = re.compile(r"(^|\s)<<-?['\"]?[A-Za-z]")
_COPY_SCRIPT = f"""
to=$1; shift; IFS=
for pattern; do for from in {CONTEXT_DIR}/$pattern; do
    if [ -d "$from" ]; then mkdir -p "$to"; cp -R "$from/." "$to"
    elif [ -e "$from" ]; then mkdir -p "$(dirname "$to-")"; cp "$from" "$to"
    fi
done; done
"""


class Instruction(NamedTuple):
    """An instruction of a Dockerfile, such as the keyword RUN with the text `make all`."""

    line: int
    keyword: str
    text: str


@dataclass
class Dockerfile:
    """A parsed Dockerfile, and the state that its instructions have built up so far."""

    base: str = ""
    instructions: list[Instruction] = field(default_factory=list)
    # These three are as they stand at the command that `commands` yielded last.
    arguments: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "/"

    def commands(self, variables: Mapping[str, str], folder: str) -> Iterator[tuple[int, list[str]]]:
        """Yields the line number and the command line for each RUN, COPY and ADD instruction of the Dockerfile.

        `variables` and `folder` are the base image's environment variables and working folder. As it goes, it
        applies the ARG, ENV and WORKDIR instructions to this object's `arguments`, `variables` and `folder`.
        """
        self.variables = {"PATH": DEFAULT_PATH, **variables}
        self.folder = folder or "/"
        shell = ["/bin/sh", "-c"]
        for line, keyword, text in self.instructions:
            if keyword in ("ARG", "ENV"):
                self.assign(keyword, text)
            elif keyword == "WORKDIR":
                self.folder = posixpath.normpath(posixpath.join(self.folder, self.expand(text)))
            elif keyword == "SHELL":
                shell = _parse_json_form(text) or shell
            elif keyword == "RUN":
                yield line, self._in_folder(_parse_json_form(text) or [*shell, text])
            else:
                yield line, self._in_folder(self.copy_command(text))

    def copy_command(self, text: str) -> list[str]:
        """Returns the argv that does what a COPY or ADD instruction with this text would."""
        *sources, target = map(self.expand, _split_paths(text))
        return ["sh", "-ec", _COPY_SCRIPT, "copy", target, *sources]

    def assign(self, keyword: str, text: str) -> None:
        """Adds the values of an ARG instruction to `arguments`, or of an ENV instruction to `variables`.

        An ARG with no value is ignored. Raises ValueError if the instruction's text is malformed.
        """
        if keyword == "ENV" or "=" in text:
            pairs = extract_key_values(True, self.arguments, self.variables, text)
            (self.variables if keyword == "ENV" else self.arguments).update(pairs)

    def expand(self, text: str) -> str:
        """Returns the text with the Dockerfile's ARG and ENV variables substituted, and its quotes removed."""
        return str(WordSplitter(text, args=self.arguments, envs=self.variables).dequote())

    def _in_folder(self, argv: list[str]) -> list[str]:
        return ["sh", "-ec", 'mkdir -p "$0"; cd "$0"; exec "$@"', self.folder, *argv]


def parse_dockerfile(source: str) -> Dockerfile:
    """Parses a Dockerfile. Raises a Refusal that names the line of any instruction that is not supported."""
    dockerfile = Dockerfile()
    for instruction in _instructions(source):
        try:
            _require_supported(instruction, has_base=bool(dockerfile.base))
            _add_instruction(dockerfile, instruction)
        except ValueError as error:
            message = f"Line {instruction.line} of the Dockerfile cannot be followed: {error}."
            raise Refusal(Code.BAD_DOCKERFILE, message) from error
    if not dockerfile.base:
        raise Refusal(Code.BAD_DOCKERFILE, "The Dockerfile has no FROM line.")
    return dockerfile


def _instructions(source: str) -> Iterator[Instruction]:
    """Yields a Dockerfile's instructions, except comments and those that change no file, such as CMD and EXPOSE.

    Flags that make no difference to Fullbench's build, such as `--chown`, are removed from each instruction's text.
    """
    # The codec drops the byte-order mark that an editor may have left.
    content = source.encode().decode("utf-8-sig").replace("\r\n", "\n").encode()
    for parsed in DockerfileParser(fileobj=io.BytesIO(content), env_replace=False).structure:
        if parsed["instruction"] in ("COMMENT", *_IGNORED):
            continue
        text = parsed["value"].strip()
        while (flag := _FLAG.match(text)) and _IGNORED_FLAG.match(flag[0]):
            text = text[flag.end() :]
        yield Instruction(parsed["startline"] + 1, parsed["instruction"], text)


def _require_supported(instruction: Instruction, *, has_base: bool) -> None:
    """Raises ValueError, with the reason, if a Dockerfile instruction is unsupported, incomplete or out of order."""
    _, keyword, text = instruction
    is_copy = keyword in ("COPY", "ADD")
    if keyword not in _SUPPORTED:
        raise ValueError(f"{keyword[:20]} is not supported")
    if _FLAG.match(text):
        flag = text.partition(" ")[0].partition("=")[0]
        raise ValueError(f"{flag[:20]} is not supported")
    if _HERE_DOCUMENT.search(text):
        raise ValueError("here-documents are not supported")
    if keyword == "FROM" and has_base:
        raise ValueError("only one stage is supported")
    if is_copy and "://" in text:
        raise ValueError("fetch an address with RUN")
    if not text or (is_copy and len(_split_paths(text)) < 2):
        raise ValueError("it lacks its arguments")
    if keyword not in ("FROM", "ARG") and not has_base:
        raise ValueError("FROM must come first")


def _add_instruction(dockerfile: Dockerfile, instruction: Instruction) -> None:
    _, keyword, text = instruction
    if keyword == "FROM":
        dockerfile.base = dockerfile.expand(text.split()[0])
    elif not dockerfile.base:
        # An ARG before FROM may be used in the base image's name.
        dockerfile.assign(keyword, text)
    else:
        if keyword in ("ARG", "ENV"):
            # This only checks the syntax, so that a mistake is refused before anything is built.
            Dockerfile().assign(keyword, text)
        dockerfile.instructions.append(instruction)


def _split_paths(text: str) -> list[str]:
    return _parse_json_form(text) or shlex.split(text)


def _parse_json_form(text: str) -> list[str]:
    """Returns the words of an instruction that is written as a JSON list, or an empty list if it is not."""
    with suppress(ValueError):
        if isinstance(words := json.loads(text), list):
            return list(map(str, words))
    return []
