"""Compiles and runs the tests in the selected Rust files, and writes the report. It runs in /work, in a sandbox.

/fullbench/plan.json names the packages to test, their features, and the time that one test may take.
"""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from sandboxes.recipes.runner_support.reporting import Report, Status, read_selection
from sandboxes.recipes.runner_support.watched_process import run_watched
from sandboxes.recipes.rust.runtime import attribution, interference, targets, upstream
from sandboxes.recipes.rust.runtime.canaries import Canaries
from sandboxes.recipes.rust.runtime.libtest import TestProgram
from sandboxes.recipes.rust.runtime.targets import Package, Target

# The suffix of the canary that grading adds. It is only a name to report, since each test program gets its own.
CANARY_SUFFIX = ".canary"


class HeldReport(Report):
    """A report that is written only at the end, over anything that a build script or a test has put in its place."""

    def __init__(self) -> None:
        super().__init__()
        self._events: list[object] = []

    def add_event(self, *events: object) -> None:
        self._events += events

    def write(self) -> None:
        Path(self.path).unlink(missing_ok=True)
        super().add_event(*self._events)


class Run:
    """One run of the tests."""

    def __init__(self, plan: dict[str, Any], selection: list[str], report: Report) -> None:
        self._plan = plan
        self._report = report
        self._canary_statuses: set[Status] = set()
        self._is_whole_suite = not selection

        restored = upstream.restore_tests()
        self._has_hidden_tests = restored is not None
        moved, canary_spellings = restored or upstream.Restored({}, {})
        self._canaries = Canaries(canary_spellings)
        self._sources = upstream.list_sources([""])
        new_paths = {old: new for new, old in moved.items()}
        selected = selection or [moved.get(path, path) for path in self._sources]
        # The path to report for each file that is tested, by its path in the work tree.
        self._files = {new_paths.get(path, path): path for path in selected}

    def execute(self) -> Status | None:
        """Compiles and runs the tests, reports their results, and returns the status of the canaries, if any ran."""
        watch = interference.FileWatch(interference.find_test_inputs(), self._report)
        packages = filter(None, map(self._read_package, self._plan["packages"]))
        chosen = [(package, self._choose_targets(package)) for package in packages]
        all_targets = [target for _, package_targets in chosen for target in package_targets]
        self._report_interference([target for package, _ in chosen for target in package.targets], all_targets)
        self._compile(chosen, all_targets)
        self._report_uncompiled(all_targets)

        for package, package_targets in chosen:
            for target in package_targets:
                if target.program:
                    (self._run_standard if target.has_harness else self._run_custom)(package, target)
        watch.report_changes()
        if not self._canary_statuses:
            return None
        return "failed" if self._canary_statuses == {"failed"} else "passed"

    def _read_package(self, plan: dict[str, Any]) -> Package | None:
        package = targets.read_package(plan, self._sources)
        if not package and self._has_hidden_tests and not self._is_whole_suite:
            self._report.add_build_failure()
        if package and not self._has_hidden_tests:
            # The parent commit's own tests are run without the features that the fix adds.
            return replace(package, features=[name for name in package.features if name in package.defined_features])
        return package

    def _choose_targets(self, package: Package) -> list[Target]:
        """Returns the package's targets that hold a selected file."""
        buildable = list(filter(package.can_build, package.targets))
        chosen = [target for target in buildable if self._files_of(target)]
        if chosen and not any(target.has_harness for target in chosen):
            # Only the standard harness can run a canary.
            chosen += [target for target in buildable if target.has_harness][:1]
        return chosen

    def _files_of(self, target: Target) -> set[str]:
        files = {module.file for module in target.modules} if target.has_harness else {target.root}
        return files.intersection(self._files)

    def _report_interference(self, all_targets: list[Target], chosen: list[Target]) -> None:
        interference.report_mentions(interference.STEERING, sorted(self._sources), self._report)
        if not all(target.has_harness for target in chosen):
            libraries = {module.file for target in all_targets if target.kind == "lib" for module in target.modules}
            interference.report_mentions(interference.EXITS, sorted(libraries), self._report)

    def _compile(self, chosen: list[tuple[Package, list[Target]]], all_targets: list[Target]) -> None:
        standard = [target for target in all_targets if target.has_harness]
        files = {path for target in standard for path in self._files_of(target)}
        helpers = {
            module.file
            for target in all_targets
            for module in target.modules
            if module.is_test or target.kind == "test"
        }
        with self._canaries.added_to(files, [target.root for target in standard]):
            # A build script or a procedural macro could rewrite the tests before the compiler reads them.
            watch = interference.FileWatch(files | helpers, self._report)
            with tempfile.TemporaryDirectory() as scratch:
                for package, package_targets in chosen:
                    if not targets.compile_targets(package, package_targets, scratch) and not self._is_whole_suite:
                        self._report.add_build_failure()
            watch.report_changes()

    def _report_uncompiled(self, all_targets: list[Target]) -> None:
        """Reports as failed each selected file whose target did not compile, or that is in no target."""
        failed = {path for target in all_targets if not target.program for path in self._files_of(target)}
        if not self._is_whole_suite:
            for path in sorted(set(self._files).difference(*map(self._files_of, all_targets))):
                print(f"error: no test target that can be built has the file {self._files[path]}")
                failed.add(path)
        self._report.add_results({self._files[path]: "failed" for path in sorted(failed)})

    def _run_standard(self, package: Package, target: Target) -> None:
        program = TestProgram(target, package.folder, self._canaries.file_of, self._plan["test_seconds"])
        ids = attribution.identify_tests(target, program.tests, self._canaries, self._files)
        program.run(ids)
        self._canary_statuses |= program.canary_statuses
        self._report.add_results({ids[test]: status for test, status in program.statuses.items()})
        for test in ids.keys() & program.skip_reasons.keys():
            self._report.add_skip_reason(ids[test], program.skip_reasons[test])
        counts = ", ".join(f"{count} {status}" for status, count in Counter(program.statuses.values()).items())
        print(f"{package.name}, {target.kind} {target.name}: {counts or 'no tests'}")

    def _run_custom(self, package: Package, target: Target) -> None:
        """Runs a target that has a `main` of its own. It gets one result, from its exit status."""
        seconds = self._plan["test_seconds"]
        ending = run_watched([target.program], print, seconds, package.folder or ".", target.variables)
        status: Status = "timeout" if ending.timed_out else "failed" if ending.exit_code else "passed"
        # A patch can edit the `main` of a library or a program.
        if target.kind == "test":
            self._report.add_result(attribution.make_id(target, target.root, self._files[target.root], "main"), status)
        print(f"{package.name}, {target.kind} {target.name}: {status}")


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    plan = json.loads(Path("/fullbench/plan.json").read_text(encoding="utf-8"))
    selection = read_selection()
    canary_files = [path for path in selection if path.endswith(CANARY_SUFFIX)]
    for path in canary_files:
        os.unlink(path)
    # Only the environment's own compiled crates are trusted.
    shutil.rmtree("target", ignore_errors=True)
    report = HeldReport()
    try:
        canary_status = Run(plan, [path for path in selection if path not in canary_files], report).execute()
        if canary_status:
            report.add_results({f"{path}::canary": canary_status for path in canary_files})
    finally:
        report.write()


if __name__ == "__main__":
    main()
