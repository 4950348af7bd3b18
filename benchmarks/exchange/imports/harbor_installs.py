"""The tools that a Harbor task's test.sh installs. A verifier has no network, so they are put in at build time.

What apt, pip and npm would install goes into the image. What uv would install goes into virtual environments under
/opt/env. The script is rewritten to use them, and every other command in it stays as it is.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from benchmarks.exchange.imports import shell_parser
from benchmarks.exchange.imports.shell_parser import SimpleCommand
from fullbench.util.text import one_line
from sandboxes.builds.environments import ENV_DIR
from sandboxes.recipes.python import interpreters, requirements

# A file in the image, with a sentence for each install that failed there.
NOT_INSTALLED = "/harbor-not-installed.txt"
# The environment that stands for whichever one the script makes with `uv venv`, `uv init` or `python -m venv`.
_OWN_VENV = f"{ENV_DIR}/tools"
_PYTHON = re.compile(r"python[\d.]*")
_UV_INSTALLER = re.compile(r"https://astral\.sh/uv/([\d.]+/)?install\.sh")
_UV_VARIABLES = re.compile(r".*/\.local/bin/env")
_PACKAGE = re.compile(r"@?[A-Za-z0-9][\w.+:=@^~/-]*")
_WITH_VALUE = (
    *("-p", "--python", "-w", "--with", "--from", "-r", "--requirement", "--with-requirements"),
    *("-o", "--timeout", "--retries", "--root-user-action"),
)
_WITHOUT_VALUE = re.compile(
    r"-[qyUvgn]+|--(quiet|yes|assume-yes|upgrade|global|system|user|dev|isolated|verbose|silent|fix-missing|no-[\w-]+)"
    r"|--(break-system-packages|disable-pip-version-check|active|seed|clear|bare)"
)


class _CannotBeMoved(Exception):
    """The command depends on what is there only while the tests run, such as a variable or the work tree."""


@dataclass
class _Arguments:
    options: list[tuple[str, str]]
    # From the first word that is not an option, if the reading stops there; otherwise all such words.
    others: list[str]

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


@dataclass
class Tools:
    """What a script installs, and the script as it is to be run with that in place."""

    original: str
    # The task's files in tests/, among which may be lists of requirements.
    test_files: Mapping[str, bytes]
    # Each command that builds the image, with the sentence to show if it fails.
    image_steps: list[tuple[str, str]] = field(default_factory=list)
    # The requirements of each virtual environment, by its folder.
    venvs: dict[str, list[str]] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    python: str = interpreters.DEFAULT_TOOLCHAIN
    _edits: list[tuple[int, int, str]] = field(default_factory=list)
    _is_activated: bool = False

    @property
    def script(self) -> str:
        """Returns the rewritten script, in which every line keeps its number."""
        parts, at = [], 0
        for start, end, replacement in self._edits:
            continued_lines = " \\\n" * self.original.count("\n", start, end)
            parts += [self.original[at:start], replacement, continued_lines]
            at = end
        return "".join([*parts, self.original[at:]])

    def dockerfile_lines(self, *, may_fail: bool) -> list[str]:
        on_failure = f'printf "%s\\n" "$0" >>{NOT_INSTALLED}' if may_fail else "exit 1"
        return [f"RUN {json.dumps(['sh', '-c', f'({step}) || {on_failure}', need])}" for step, need in self.image_steps]

    def venv_script(self) -> str:
        steps = []
        for folder, wanted in self.venvs.items():
            steps.append(f"uv venv -q --python /opt/python/bin/python {folder}")
            if wanted:
                steps.append(f"uv pip install -q --python {folder}/bin/python --link-mode copy {shlex.join(wanted)}")
        return "\n".join(steps) or "true"

    def take(self, command: SimpleCommand, following: SimpleCommand | None) -> None:
        """Moves the command to build time if it installs something. Raises _CannotBeMoved."""
        argv = command.argv[1:] if command.argv[0] == "sudo" else command.argv
        if len(argv) > 2 and _PYTHON.fullmatch(posixpath.basename(argv[0])) and argv[1] == "-m":
            program, given = argv[2], argv[3:]
        else:
            program, given = posixpath.basename(argv[0] if argv else ""), argv[1:]
        match program, given:
            case "apt" | "apt-get", _:
                self._take_apt(command, given)
            case "pip" | "pip3", ["install", *rest]:
                self._take_pip(command, rest, argv[: len(argv) - len(given)], into_venv=self._is_activated)
            case "npm", ["install" | "i", *rest] if {"-g", "--global"}.intersection(rest):
                names = self._plain_packages(_read(rest).others)
                self._into_image(command, f"npm install --global {shlex.join(names)}", names)
            case "curl" | "wget", _ if any(map(_UV_INSTALLER.fullmatch, given)) and command.ending == "|" and following:
                self._edits.append((command.words[0].start, following.words[-1].end, "true"))
            case "source" | ".", [path] if _UV_VARIABLES.fullmatch(path):
                self._replace(command, "true")
            case "source" | ".", [path] if path.endswith("/bin/activate") and _OWN_VENV in self.venvs:
                self._is_activated = True
                self._replace(command, f'export PATH="{_OWN_VENV}/bin:$PATH"')
            case ("venv", rest) | ("uv", ["venv" | "init", *rest]):
                self._into_venv(_OWN_VENV, _read(rest), [])
                self._replace(command, "true")
            case ("uv", ["pip", "install", *rest]) | ("uv", ["add", *rest]):
                self._take_pip(command, rest, ["python3", "-m", "pip"], into_venv="--system" not in rest)
            case ("uvx", rest) | ("uv", ["tool", "run", *rest]):
                self._take_uv_run(command, rest, is_tool=True)
            case "uv", ["run", *rest]:
                self._take_uv_run(command, rest, is_tool=False)

    def _take_apt(self, command: SimpleCommand, given: Sequence[str]) -> None:
        match _read(given).others:
            case ["update" | "clean"]:
                self._replace(command, "true")
            case ["install", *names]:
                names = self._plain_packages(names)
                self._into_image(command, f"apt-get update && apt-get install -y {shlex.join(names)}", names)

    def _take_pip(self, command: SimpleCommand, given: Sequence[str], pip: Sequence[str], *, into_venv: bool) -> None:
        arguments = _read(given)
        wanted = self._requirements(arguments.others, arguments.values("-r", "--requirement"))
        if into_venv:
            self._into_venv(_OWN_VENV, arguments, wanted)
            self._replace(command, "true")
        else:
            self._into_image(command, f"PIP_BREAK_SYSTEM_PACKAGES=1 {shlex.join([*pip, 'install', *wanted])}", wanted)

    def _take_uv_run(self, command: SimpleCommand, given: Sequence[str], *, is_tool: bool) -> None:
        arguments = _read(given, stops=True)
        if not arguments.others:
            raise _CannotBeMoved
        named = [name for value in arguments.values("-w", "--with") for name in re.split(r",(?=[A-Za-z])", value)]
        program = arguments.others[0]
        if is_tool:
            named += arguments.values("--from") or [program.removesuffix("@latest").replace("@", "==")]
            program = re.split(r"[@=\[]", program)[0]
        wanted = self._requirements(named, arguments.values("--with-requirements"))
        if not wanted and _OWN_VENV not in self.venvs:
            # It runs in an environment that the image has.
            return
        folder = f"{_OWN_VENV}-{len(self.venvs)}" if is_tool else _OWN_VENV
        self._into_venv(folder, arguments, wanted)
        name = command.words[-len(arguments.others)]
        written = shlex.quote(program) if is_tool else self.original[name.start : name.end]
        interpreter = "python " if program.endswith(".py") else ""
        self._edits.append((command.words[0].start, name.end, f'env PATH="{folder}/bin:$PATH" {interpreter}{written}'))

    def _requirements(self, named: Sequence[str], lists: Sequence[str]) -> list[str]:
        lines = list(named)
        for path in lists:
            inner = re.sub(r"^(/tests|\$\{?TEST_DIR\}?)/", "", path)
            if inner == path or inner not in self.test_files:
                raise _CannotBeMoved
            lines += map(str, requirements.parse(requirements.read_file(self.test_files, inner)))
        parsed = requirements.parse(lines)
        if len(parsed) < len(lines) or any(each.name == requirements.SELF for each in parsed):
            raise _CannotBeMoved
        return list(map(str, parsed))

    def _plain_packages(self, names: Sequence[str]) -> list[str]:
        if not names or not all(map(_PACKAGE.fullmatch, names)):
            raise _CannotBeMoved
        return list(names)

    def _into_image(self, command: SimpleCommand, step: str, names: Sequence[str]) -> None:
        need = needs_network("tests/test.sh", self.original, command.words[0].start, " ".join(command.argv))
        self.image_steps.append((step, need))
        self.packages += names
        self._replace(command, "true")

    def _into_venv(self, folder: str, arguments: _Arguments, wanted: Sequence[str]) -> None:
        self.venvs.setdefault(folder, []).extend(wanted)
        self.packages += wanted
        for asked in arguments.values("-p", "--python"):
            minor = re.search(r"3\.\d+", asked)
            offered = [version for version in interpreters.PYTHONS if minor and version.startswith(f"{minor[0]}.")]
            self.python = f"python={offered[0]}" if offered else self.python

    def _replace(self, command: SimpleCommand, replacement: str) -> None:
        self._edits.append((command.words[0].start, command.words[-1].end, replacement))


def read(test_files: Mapping[str, bytes]) -> Tools:
    """Returns the tools that test.sh, among the task's files in tests/, installs."""
    tools = Tools(test_files.get("test.sh", b"").decode(errors="surrogateescape"), test_files)
    found = list(shell_parser.commands(tools.original))
    for command, following in zip(found, [*found[1:], None], strict=False):
        with suppress(_CannotBeMoved):
            tools.take(command, following)
    return tools


def needs_network(path: str, script: str, position: int, command: str) -> str:
    """Returns the sentence which says that the command, at that position in a script, needs a network."""
    line = script.count("\n", 0, position) + 1
    where = f"line {line}, `{one_line(command)[:80]}`"
    return f"It needs a network while {path} runs ({where}). Install that in its Dockerfile instead."


def _read(words: Sequence[str], *, stops: bool = False) -> _Arguments:
    """Sorts options from other words. With `stops`, all from the first other word on belongs to another program."""
    found, waiting = _Arguments([], []), list(reversed(words))
    while waiting:
        word = waiting.pop()
        name, equals, value = word.partition("=")
        if not word.startswith("-") or (stops and found.others):
            found.others.append(word)
        elif name in _WITH_VALUE and (equals or waiting):
            found.options.append((name, value if equals else waiting.pop()))
        elif not _WITHOUT_VALUE.fullmatch(word):
            raise _CannotBeMoved
    return found
