"""Runs Maven or Gradle once, with the tests that are asked for, and follows its output. Runs in a sandbox."""

import json
import re
import tempfile
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sandboxes.recipes.java.runtime.sources import Source
from sandboxes.recipes.java.runtime.tools import ENV, write_files
from sandboxes.recipes.runner_support.watched_process import run_watched

_MAX_PRINTED_CHARACTERS = 2**20
_LAST_LINES = 200
_RUNNING = re.compile(r"(?:\[INFO\] )?Running ([\w.$]+)")
_CODE_DOES_NOT_COMPILE = re.compile(
    r"Failed to execute goal \S+:compile \(|Execution failed for task '\S*:compile(?:Java|Kotlin|KotlinJvm)'"
)
_BOILERPLATE = re.compile(
    r"\[(?:INFO|ERROR)\][ -]*$|\[ERROR\] (?:To see the full|Re-run Maven|For more information|\[Help|After correcting)"
    r"|\[INFO\] Download(?:ing|ed) from"
)
_NO_SUCH_TEST = "fullbenchNoSuchTest"


class Build:
    """One run of a build tool. What the tool reports is left in `folder`."""

    def __init__(self, tool: str, root: Path, variables: Mapping[str, str], silence_seconds: int) -> None:
        self.tool = tool
        self.root = root
        self.folder = Path(tempfile.mkdtemp(prefix="fullbench-run-"))
        self.succeeded = False
        self.timed_out = False
        self.code_failed_to_compile = False
        # The test class that started last.
        self.last_class = ""
        self._variables = {**variables, "FULLBENCH_RUN": str(self.folder)}
        self._silence_seconds = silence_seconds
        self._printed = 0
        self._unprinted: deque[str] = deque(maxlen=_LAST_LINES)

    def run_tests(self, selection: Sequence[Source], maven_arguments: Sequence[str]) -> None:
        """Runs the tests in the selected files, or the build's usual tests if there are none."""
        if self.tool == "gradle":
            files = {str(source.path): source.test_patterns for source in selection}
            self._run_gradle({"all_tasks": not selection, "everywhere": [], "files": files})
            return
        patterns: dict[Path, list[str]] = defaultdict(list)
        for source in selection:
            patterns[source.module(self.tool, self.root)] += [name.replace(".", "/") for name in source.test_patterns]
        lists = {f"modules{module}/tests.txt": "\n".join(names) for module, names in patterns.items()}
        write_files(self.folder, lists)
        self._run_maven([*maven_arguments, *self.only_modules_of(selection)])

    def fetch_dependencies(self, tests: Sequence[Source], maven_arguments: Sequence[str]) -> None:
        """Builds the project and starts its test framework, with no test selected.

        Gradle starts its usual test tasks, and those that would run `tests`.
        """
        if self.tool == "gradle":
            files = {str(source.path): [_NO_SUCH_TEST] for source in tests}
            self._run_gradle({"all_tasks": True, "everywhere": [_NO_SUCH_TEST], "files": files})
        else:
            # Surefire fetches a framework's adapter only if some class matches.
            classes = ["*Test*", "*IT", *(source.classes[0].rpartition(".")[2] for source in tests)]
            write_files(self.folder, {"tests.txt": "\n".join(f"{name}#{_NO_SUCH_TEST}" for name in classes)})
            self._run_maven(maven_arguments)

    def only_modules_of(self, sources: Sequence[Source]) -> list[str]:
        """Returns the Maven options that build only the modules of these files, and the modules that those need."""
        modules = {str(source.module(self.tool, self.root).relative_to(self.root) / "pom.xml") for source in sources}
        return ["--projects", ",".join(sorted(modules)), "--also-make"] if modules else []

    def module_outcomes(self) -> dict[Path, bool]:
        """Returns whether each module got as far as its tests, by its folder. Gradle names only those that did."""
        if self.tool == "gradle":
            return {Path(event["started"]): True for event in self.events() if "started" in event}
        lines = (line.partition(" ") for line in self._lines("outcomes.txt"))
        return {Path(folder): outcome == "built" for outcome, _, folder in lines}

    def events(self) -> list[dict[str, Any]]:
        """Returns what `init.gradle` recorded. A last line that was cut short is left out."""
        return [json.loads(line) for line in self._lines("events.jsonl") if line.endswith("}")]

    def _lines(self, name: str) -> list[str]:
        path = self.folder / name
        return path.read_text(encoding="utf-8", errors="replace").rstrip("\n").split("\n") if path.exists() else []

    def _run_maven(self, arguments: Sequence[str]) -> None:
        self._run([f"{ENV}/bin/mvn", "--batch-mode", "--fail-at-end", "-Dstyle.color=never", *arguments])

    def _run_gradle(self, request: Mapping[str, object]) -> None:
        write_files(self.folder, {"request.json": json.dumps(request)})
        self._run([f"{ENV}/bin/gradle", "--no-daemon", "--console=plain", "--continue", "fullbenchTest"])

    def _run(self, argv: Sequence[str]) -> None:
        ending = run_watched(argv, self._on_line, self._silence_seconds, str(self.root), self._variables)
        print("\n".join(self._unprinted), flush=True)
        self.succeeded = ending.exit_code == 0
        self.timed_out = ending.timed_out

    def _on_line(self, line: str) -> bool:
        """Notes what a line of output says, prints it, and returns whether it counts as progress."""
        if running := _RUNNING.fullmatch(line):
            self.last_class = running[1]
        if _CODE_DOES_NOT_COMPILE.search(line):
            self.code_failed_to_compile = True
        if _BOILERPLATE.match(line):
            return True
        self._printed += len(line)
        if self._printed < _MAX_PRINTED_CHARACTERS:
            print(line, flush=True)
            return True
        # A test may be printing in an endless loop.
        self._unprinted.append(line[:1000])
        return bool(running)
