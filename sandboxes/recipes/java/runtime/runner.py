"""Runs the selected test files with the project's own build tool, and reports each test. Runs in a sandbox."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sandboxes.recipes.java.runtime import build_files, canaries, results, tools
from sandboxes.recipes.java.runtime.builds import Build
from sandboxes.recipes.java.runtime.results import Result
from sandboxes.recipes.java.runtime.sources import Source, walk_sources
from sandboxes.recipes.runner_support.reporting import Report, read_selection

# The harness's canary is only a name. `canaries` writes the tests that stand for it.
CANARY_SUFFIX = ".canary"

_WORK = Path("/work")


class Runner:
    """One run of a project's tests. `plan` is written by `sandboxes.recipes.java.recipe`."""

    def __init__(self, plan: dict[str, Any], selection: Sequence[str], report: Report) -> None:
        self.plan = plan
        self.report = report
        self.root = _WORK / plan["root"]
        self.canary = next((Path(path) for path in selection if path.endswith(CANARY_SUFFIX)), None)
        self.selected = [Source(_WORK / path) for path in selection if not path.endswith(CANARY_SUFFIX)]
        # An exported task is graded in the agent's own container, whose home folder may hold settings for the tool.
        variables = {"FULLBENCH_TOOL_HOME": tempfile.mkdtemp(prefix="fullbench-home-")}
        self.build = Build(plan["tool"], self.root, variables, plan["silence_seconds"])
        self.sources_by_class: dict[str, list[Source]] = defaultdict(list)

    def run(self) -> None:
        """Runs the tests and writes the report."""
        try:
            self._restore_build_files()
        except (build_files.BrokenBuildFile, OSError) as error:
            print(f"error: {error}")
            self.report.add_build_failure()
            return
        canary_files = self._write_canaries()
        tests = [*self.selected, *canary_files] or self._all_test_sources()
        for source in tests:
            for name in source.classes:
                self.sources_by_class[name].append(source)
        tools.start_repository(_WORK)
        maven_arguments = json.loads((tools.ENV / "maven-arguments.json").read_text())
        self.build.run_tests([*self.selected, *canary_files], maven_arguments)

        if self.build.tool == "maven":
            found = list(results.read_surefire(self.build.folder / "modules"))
        else:
            found = list(results.read_gradle(self.build.events()))
        trusted = self._check_canaries(found, canary_files)
        for result in trusted:
            self._report_result(result, canary_files)
        self._report_files_not_run(self.selected or tests, {result.module for result in trusted})

    def _restore_build_files(self) -> None:
        # The parent commit's own tests are run with its own build files, and with no patch.
        path = _WORK / build_files.UPSTREAM_FILE
        if path.exists():
            upstream = {name: text.encode("latin-1") for name, text in json.loads(path.read_text()).items()}
            path.unlink()
            build_files.restore(_WORK, upstream, tuple(self.plan["test_folders"]))

    def _write_canaries(self) -> list[Source]:
        """Writes a canary for each set of selected files that one process may run, and returns the new files."""
        if not self.canary:
            return []
        (_WORK / self.canary).unlink(missing_ok=True)
        groups = defaultdict(list)
        for source in self.selected:
            module = source.module(self.build.tool, self.root)
            # Gradle has a task for each source set, such as src/test and src/integrationTest.
            parts = source.path.relative_to(module).parts if self.build.tool == "gradle" else ()
            if source.path.exists():
                groups[module, parts[:2]].append(source)
        return [canaries.write_canary(f"{self.canary.stem}{n}", tests) for n, tests in enumerate(groups.values())]

    def _all_test_sources(self) -> list[Source]:
        return [source for folder in self.plan["test_folders"] for source in walk_sources(_WORK / folder)]

    def _check_canaries(self, found: list[Result], canary_files: list[Source]) -> list[Result]:
        """Reports the canary, and returns the results of the processes in which it failed."""
        if not self.canary:
            return found
        canary_id = f"{self.canary}::{self.canary.stem}"
        of_canaries = [result for result in found if self._source_of(result)[0] in canary_files]
        if replaced := canaries.find_replaced_library(self.root, self.plan["own_library_folders"]):
            print(f"The classes in {replaced} take the place of a test library's.")
        if replaced or any(result.status == "passed" for result in of_canaries):
            self.report.add_result(canary_id, "passed")
            return []
        processes = {result.process for result in of_canaries if result.status == "failed"}
        if processes:
            self.report.add_result(canary_id, "failed")
        return [result for result in found if result.process in processes]

    def _source_of(self, result: Result) -> tuple[Source | None, str]:
        """Returns the file that holds a test or the nearest suite around it, with that file's top-level class."""
        for name in result.classes:
            top_level = name.partition("$")[0]
            candidates = self.sources_by_class.get(top_level, [])
            in_module = [source for source in candidates if source.module(self.build.tool, self.root) == result.module]
            if candidates:
                return (in_module or candidates)[0], top_level
        return None, ""

    def _report_result(self, result: Result, canary_files: list[Source]) -> None:
        source, top_level = self._source_of(result)
        if not source or source in canary_files:
            return
        own_class = result.classes[0]
        if own_class.partition("$")[0] == top_level:
            own_class = own_class.removeprefix(f"{source.package}.")
        test = f"{source.path.relative_to(_WORK)}::{own_class}.{result.name}"
        self.report.add_result(test, result.status)
        if result.status == "skipped" and result.skip_reason:
            self.report.add_skip_reason(test, result.skip_reason)

    def _report_files_not_run(self, tests: Sequence[Source], finished_modules: set[Path]) -> None:
        """Reports the files of each module whose tests did not compile, or whose process ended before its canary."""
        not_run = [source for source in tests if source.module(self.build.tool, self.root) not in finished_modules]
        if not self.selected and self.build.succeeded:
            return
        if not_run and self.build.code_failed_to_compile and (self.selected or not finished_modules):
            self.report.add_build_failure()
        hung = self.sources_by_class.get(self.build.last_class.partition("$")[0], []) if self.build.timed_out else []
        if self.build.timed_out:
            print(f"{self.build.last_class or 'The build'} hung.")
        for source in not_run:
            self.report.add_result(str(source.path.relative_to(_WORK)), "timeout" if source in hung else "failed")


if __name__ == "__main__":
    Runner(json.loads((tools.FILES / "plan.json").read_text()), read_selection(), Report()).run()
