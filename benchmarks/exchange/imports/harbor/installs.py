"""Moves the installs in a Harbor task's test.sh to build time, since the tests run with no network.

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

from benchmarks.exchange import task_files
from benchmarks.exchange.imports.harbor import shell_parser
from benchmarks.exchange.imports.harbor.shell_parser import SimpleCommand
from benchmarks.exchange.task_files import File, Files
from fullbench.util.text import one_line
from sandboxes.builds.environments import ENV_DIR
from sandboxes.recipes.python import interpreters, requirements

TEST_SCRIPT = "tests/test.sh"
# A file in the image, with a sentence for each install that failed there.
FAILED_INSTALLS_FILE = "/harbor-not-installed.txt"
# The environment that stands for whichever one the script makes with `uv venv`, `uv init` or `python -m venv`.
_SCRIPT_VENV = f"{ENV_DIR}/tools"
_PYTHON = re.compile(r"python[\d.]*")
_UV_INSTALLER = re.compile(r"https://astral\.sh/uv/([\d.]+/)?install\.sh")
_UV_ENV_SCRIPT = re.compile(r".*/\.local/bin/env")
_PACKAGE = re.compile(r"@?[A-Za-z0-9][\w.+:=@^~/-]*")
_OPTIONS_WITH_VALUE = (
    *("-p", "--python", "-w", "--with", "--from", "-r", "--requirement", "--with-requirements"),
    *("-o", "--timeout", "--retries", "--root-user-action"),
)
_HARMLESS_FLAG = re.compile(
    r"-[qyUvgn]+|--(quiet|yes|assume-yes|upgrade|global|system|user|dev|isolated|verbose|silent|fix-missing|no-[\w-]+)"
    r"|--(break-system-packages|disable-pip-version-check|active|seed|clear|bare)"
)


class _CannotBeMoved(Exception):
    """Raised when an install command in a test script cannot be moved to the time when the image is built.

    The command depends on something that exists only while the tests run, such as a variable or the work tree.
    """


@dataclass
class _Arguments:
    """The options and positional arguments of an install command."""

    options: list[tuple[str, str]]
    # The words that are not options. With `stop_at_positional`, all the words from the first of those on.
    positional: list[str]

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


@dataclass
class MovedInstalls:
    """The package installs taken out of a Harbor task's test.sh to run at build time, and the rewritten script."""

    original: str
    # The task's files in tests/, among which may be lists of requirements.
    test_files: Mapping[str, bytes]
    # Each command that builds the image, with the sentence to show if it fails.
    image_steps: list[tuple[str, str]] = field(default_factory=list)
    # The requirements of each virtual environment, by its folder.
    venvs: dict[str, list[str]] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    python: str = interpreters.DEFAULT_TOOLCHAIN
    # The start, end and replacement of each part of the script that is rewritten, in order.
    _edits: list[tuple[int, int, str]] = field(default_factory=list)
    _is_activated: bool = False

    @property
    def script(self) -> str:
        """The text of test.sh with the moved installs taken out or replaced. Every line keeps its original number."""
        parts = []
        position = 0
        for start, end, replacement in self._edits:
            continued_lines = " \\\n" * self.original.count("\n", start, end)
            parts += [self.original[position:start], replacement, continued_lines]
            position = end
        return "".join([*parts, self.original[position:]])

    def dockerfile_lines(self, *, may_fail: bool) -> list[str]:
        """Returns a Dockerfile RUN line for each apt, pip or npm install that was moved from test.sh into the image.

        With `may_fail`, a failed install does not stop the build, and is only noted in FAILED_INSTALLS_FILE.
        """
        on_failure = f'printf "%s\\n" "$0" >>{FAILED_INSTALLS_FILE}' if may_fail else "exit 1"
        commands = [["sh", "-c", f"({step}) || {on_failure}", need] for step, need in self.image_steps]
        return [f"RUN {json.dumps(argv)}" for argv in commands]

    def venv_script(self) -> str:
        """Returns a shell script that creates and fills the Python virtual environments that test.sh would make."""
        steps = []
        for folder, packages in self.venvs.items():
            steps.append(f"uv venv -q --python /opt/python/bin/python {folder}")
            if packages:
                steps.append(f"uv pip install -q --python {folder}/bin/python --link-mode copy {shlex.join(packages)}")
        return "\n".join(steps) or "true"

    def move(self, command: SimpleCommand, following: SimpleCommand | None) -> None:
        """Moves one command of test.sh to the time when the image is built, if the command installs packages.

        Raises _CannotBeMoved if the install cannot be done at that time.
        """
        argv = command.argv[1:] if command.argv[0] == "sudo" else command.argv
        # `python -m pip` counts as the program `pip`.
        if len(argv) > 2 and _PYTHON.fullmatch(posixpath.basename(argv[0])) and argv[1] == "-m":
            program, words = argv[2], argv[3:]
        else:
            program, words = posixpath.basename(argv[0] if argv else ""), argv[1:]
        match program, words:
            case "apt" | "apt-get", _:
                self._move_apt(command, words)
            case "pip" | "pip3", ["install", *rest]:
                self._move_pip(command, rest, argv[: len(argv) - len(words)], into_venv=self._is_activated)
            case "npm", ["install" | "i", *rest] if {"-g", "--global"}.intersection(rest):
                names = self._plain_packages(_parse_arguments(rest).positional)
                self._add_to_image(command, f"npm install --global {shlex.join(names)}", names)
            case "curl" | "wget", _ if following and _pipes_uv_installer(command):
                self._edits.append((command.words[0].start, following.words[-1].end, "true"))
            case "source" | ".", [path] if _UV_ENV_SCRIPT.fullmatch(path):
                self._replace(command, "true")
            case "source" | ".", [path] if path.endswith("/bin/activate") and _SCRIPT_VENV in self.venvs:
                self._is_activated = True
                self._replace(command, f'export PATH="{_SCRIPT_VENV}/bin:$PATH"')
            case ("venv", rest) | ("uv", ["venv" | "init", *rest]):
                self._add_to_venv(_SCRIPT_VENV, _parse_arguments(rest), [])
                self._replace(command, "true")
            case ("uv", ["pip", "install", *rest]) | ("uv", ["add", *rest]):
                self._move_pip(command, rest, ["python3", "-m", "pip"], into_venv="--system" not in rest)
            case ("uvx", rest) | ("uv", ["tool", "run", *rest]):
                self._move_uv_run(command, rest, is_tool=True)
            case "uv", ["run", *rest]:
                self._move_uv_run(command, rest, is_tool=False)

    def _move_apt(self, command: SimpleCommand, words: Sequence[str]) -> None:
        match _parse_arguments(words).positional:
            case ["update" | "clean"]:
                self._replace(command, "true")
            case ["install", *names]:
                names = self._plain_packages(names)
                self._add_to_image(command, f"apt-get update && apt-get install -y {shlex.join(names)}", names)

    def _move_pip(self, command: SimpleCommand, words: Sequence[str], pip: Sequence[str], *, into_venv: bool) -> None:
        arguments = _parse_arguments(words)
        packages = self._requirements(arguments.positional, arguments.values("-r", "--requirement"))
        if into_venv:
            self._add_to_venv(_SCRIPT_VENV, arguments, packages)
            self._replace(command, "true")
        else:
            self._add_to_image(
                command, f"PIP_BREAK_SYSTEM_PACKAGES=1 {shlex.join([*pip, 'install', *packages])}", packages
            )

    def _move_uv_run(self, command: SimpleCommand, words: Sequence[str], *, is_tool: bool) -> None:
        arguments = _parse_arguments(words, stop_at_positional=True)
        if not arguments.positional:
            raise _CannotBeMoved
        names = [name for value in arguments.values("-w", "--with") for name in re.split(r",(?=[A-Za-z])", value)]
        program = arguments.positional[0]
        if is_tool:
            names += arguments.values("--from") or [program.removesuffix("@latest").replace("@", "==")]
            program = re.split(r"[@=\[]", program)[0]
        packages = self._requirements(names, arguments.values("--with-requirements"))
        if not packages and _SCRIPT_VENV not in self.venvs:
            # It runs in an environment that the image has.
            return
        folder = f"{_SCRIPT_VENV}-{len(self.venvs)}" if is_tool else _SCRIPT_VENV
        self._add_to_venv(folder, arguments, packages)
        name = command.words[-len(arguments.positional)]
        program_text = shlex.quote(program) if is_tool else self.original[name.start : name.end]
        interpreter = "python " if program.endswith(".py") else ""
        self._edits.append(
            (command.words[0].start, name.end, f'env PATH="{folder}/bin:$PATH" {interpreter}{program_text}')
        )

    def _requirements(self, names: Sequence[str], requirement_files: Sequence[str]) -> list[str]:
        """Returns the Python requirements of an install command: those in `names` and those in its requirement files.

        Raises _CannotBeMoved if a requirement is a local one, or if a requirement file is not among the task's test
        files.
        """
        lines = list(names)
        for path in requirement_files:
            relative_path = re.sub(r"^(/tests|\$\{?TEST_DIR\}?)/", "", path)
            if relative_path == path or relative_path not in self.test_files:
                raise _CannotBeMoved
            lines += map(str, requirements.parse(requirements.read_file(self.test_files, relative_path)))
        parsed = requirements.parse(lines)
        if len(parsed) < len(lines) or any(requirement.name == requirements.SELF for requirement in parsed):
            raise _CannotBeMoved
        return list(map(str, parsed))

    def _plain_packages(self, names: Sequence[str]) -> list[str]:
        if not names or not all(map(_PACKAGE.fullmatch, names)):
            raise _CannotBeMoved
        return list(names)

    def _add_to_image(self, command: SimpleCommand, step: str, names: Sequence[str]) -> None:
        need = describe_network_need(TEST_SCRIPT, self.original, command.words[0].start, " ".join(command.argv))
        self.image_steps.append((step, need))
        self.packages += names
        self._replace(command, "true")

    def _add_to_venv(self, folder: str, arguments: _Arguments, packages: Sequence[str]) -> None:
        self.venvs.setdefault(folder, []).extend(packages)
        self.packages += packages
        for requested in arguments.values("-p", "--python"):
            minor = re.search(r"3\.\d+", requested)
            offered = [version for version in interpreters.PYTHONS if minor and version.startswith(f"{minor[0]}.")]
            self.python = f"python={offered[0]}" if offered else self.python

    def _replace(self, command: SimpleCommand, replacement: str) -> None:
        self._edits.append((command.words[0].start, command.words[-1].end, replacement))


def _pipes_uv_installer(command: SimpleCommand) -> bool:
    return command.operator == "|" and any(map(_UV_INSTALLER.fullmatch, command.argv))


def move_to_build_time(files: Files) -> tuple[Files, MovedInstalls]:
    """Moves the package installs in a Harbor task's test.sh to build time, since the tests run with no network.

    Returns the task's files with test.sh rewritten, and the installs that were taken out.
    """
    files = {path: _with_unix_lines(file) if path.endswith(".sh") else file for path, file in files.items()}
    test_files = {path: file.content for path, file in task_files.subfolder(files, "tests").items()}
    moved = MovedInstalls(test_files.get("test.sh", b"").decode(errors="surrogateescape"), test_files)
    commands = list(shell_parser.parse_commands(moved.original))
    for command, following in zip(commands, [*commands[1:], None], strict=False):
        with suppress(_CannotBeMoved):
            moved.move(command, following)
    if TEST_SCRIPT in files:
        files[TEST_SCRIPT] = File(moved.script.encode(errors="surrogateescape"), files[TEST_SCRIPT].mode)
    return files, moved


def _with_unix_lines(script: File) -> File:
    """Returns a shell script with Unix line endings and no byte-order mark. Only scripts from Windows change."""
    # The codec drops a byte-order mark.
    content = script.content.decode("utf-8-sig", "surrogateescape").encode(errors="surrogateescape")
    is_from_windows = content != script.content or re.match(rb"[^\n]*\r\n", content)
    return File(content.replace(b"\r\n", b"\n"), script.mode) if is_from_windows else script


def describe_network_need(path: str, script: str, position: int, command: str) -> str:
    """Returns a sentence which says that a command, at this position in a script, needs a network."""
    line = script.count("\n", 0, position) + 1
    where = f"line {line}, `{one_line(command)[:80]}`"
    return f"It needs a network while {path} runs ({where}). Install that in its Dockerfile instead."


def _parse_arguments(words: Sequence[str], *, stop_at_positional: bool = False) -> _Arguments:
    """Splits an install command's words into options and positional arguments.

    Raises _CannotBeMoved for an unknown option. With `stop_at_positional`, every word from the first positional
    argument on is treated as positional, since those words are another program's command line.
    """
    arguments = _Arguments([], [])
    remaining = list(reversed(words))
    while remaining:
        word = remaining.pop()
        name, equals, value = word.partition("=")
        if not word.startswith("-") or (stop_at_positional and arguments.positional):
            arguments.positional.append(word)
        elif name in _OPTIONS_WITH_VALUE and (equals or remaining):
            arguments.options.append((name, value if equals else remaining.pop()))
        elif not _HARMLESS_FLAG.fullmatch(word):
            raise _CannotBeMoved
    return arguments
