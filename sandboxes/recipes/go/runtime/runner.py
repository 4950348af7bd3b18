"""Runs the chosen test files of a Go project, module by module, and writes the report.

    runner.py SILENCE_SECONDS

A test's id is FILE::TestName, and a subtest's is FILE::TestName/subtest.
"""

import json
import os
import re
import secrets
import sys
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from sandboxes.recipes.go.runtime import canary, exec_server, module_files, packages, steering
from sandboxes.recipes.go.runtime.go_command import ModulePlan, json_objects, read_json, run_go, workspace_variables
from sandboxes.recipes.go.runtime.package_runner import Job, Results, job_path, run_package
from sandboxes.recipes.go.runtime.packages import Package
from sandboxes.recipes.go.runtime.process_output import top_level
from sandboxes.recipes.runner_support.reporting import Report, Status, read_selection

_CANARY_FILE = re.compile(r"(?:.*/)?zz_canary_([a-z]{12})_test\.go", re.DOTALL)
_PACKAGE_FIELDS = "Dir,Name,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,IgnoredGoFiles,TestImports,XTestImports"


class TreeRun:
    """One run of a tree's tests. Results are gathered here, out of the tests' reach, and are written at the end."""

    def __init__(self, scratch: str, exec_program: str, canary_word: str, silence_seconds: float) -> None:
        self.statuses: dict[str, Status] = {}
        self.skip_reasons: dict[str, str] = {}
        self.canary_statuses: set[Status] = set()
        # Each is the path of the file to blame, if that is known, and a description.
        self.findings: set[tuple[str, str]] = set()
        self.is_build_broken = False
        self._scratch = scratch
        self._exec_program = exec_program
        self._canary_word = canary_word
        self._silence_seconds = silence_seconds

    def test_module(self, folder: str, module: ModulePlan, mod_flag: str, files: list[str]) -> None:
        """Runs these test files, all of which belong to the module in `folder`."""

        def go(command: str, arguments: list[str], package_folders: list[str]) -> tuple[bool, str, str]:
            patterns = [f"./{os.path.relpath(package, folder)}" for package in package_folders]
            result = run_go(folder, command, mod_flag, *arguments, *patterns, **workspace_variables(module))
            return result.returncode == 0, result.stdout, result.stderr

        files_by_folder = defaultdict(list)
        for path in files:
            files_by_folder[os.path.dirname(path) or "."].append(path)
        is_listed, listing, errors = go("list", ["-e", "-find", f"-json={_PACKAGE_FIELDS}"], list(files_by_folder))
        if not is_listed:
            self.fail_build(files, errors)
            return
        facts = {os.path.relpath(package["Dir"]): package for package in json_objects(listing) if "Dir" in package}
        chosen = [
            packages.describe_package(name, files_by_folder[name], facts.get(name, {})) for name in files_by_folder
        ]
        for path in (path for package in chosen for path in package.excluded_files):
            self.statuses[path] = "skipped"
            self.skip_reasons[path] = "its build constraints exclude it"
        chosen = [package for package in chosen if package.tests]
        if not chosen:
            return

        test_flags = self._write_jobs(chosen)
        _, output, errors = go("test", test_flags, [package.folder for package in chosen])
        unbuilt = [package for package in chosen if not self._collect(package)]
        if len(chosen) > 1 and unbuilt == chosen and "[build failed]" not in output:
            # One package that cannot be loaded can stop go before it builds any.
            for package in chosen:
                go("test", test_flags, [package.folder])
            unbuilt = [package for package in chosen if not self._collect(package)]
        if unbuilt:
            print(errors, end="")
            self.statuses |= {path: "failed" for package in unbuilt for path in package.tests_by_file}
        if with_code := [package.folder for package in unbuilt if package.facts.keys() & {"GoFiles", "CgoFiles"}]:
            self.is_build_broken |= not go("build", ["-buildvcs=false", "-o", os.devnull], with_code)[0]

    def fail_build(self, files: list[str], errors: str) -> None:
        """Records that these test files could not run, since their module cannot be loaded."""
        print(errors, end="")
        self.statuses |= dict.fromkeys(files, "failed")
        self.is_build_broken = True

    def _write_jobs(self, chosen: list[Package]) -> list[str]:
        """Writes each package's job and canary outside the tree, and returns the flags that make `go test` use them."""
        overlay = {}
        for package in chosen:
            path = job_path(self._scratch, package.folder)
            job = Job(
                tests=package.tests,
                is_whole_package=package.is_whole,
                canary_word=self._canary_word,
                silence_seconds=self._silence_seconds,
            )
            Path(path).write_text(json.dumps(job))
            imports = [*package.facts.get("TestImports", ()), *package.facts.get("XTestImports", ())]
            source = canary.write_source(self._canary_word, package.facts.get("Name", "main"), imports)
            Path(f"{path}.go").write_text(source, encoding="utf-8")
            # External tests run last, in the order of their files' names.
            overlay[os.path.abspath(f"{package.folder}/zzz{self._canary_word}_test.go")] = f"{path}.go"
        Path(self._scratch, "overlay.json").write_text(json.dumps({"Replace": overlay}))
        return ["-vet=off", f"-overlay={self._scratch}/overlay.json", f"-exec={self._exec_program}"]

    def _collect(self, package: Package) -> bool:
        """Adds a package's results to the run's, and prints its log. Returns False if its tests were never started."""
        try:
            results: Results = json.loads(Path(f"{job_path(self._scratch, package.folder)}.done").read_bytes())
        except (OSError, ValueError):
            return False
        files_by_test = defaultdict(list)
        for path, tests in package.tests_by_file.items():
            for test in tests:
                files_by_test[test].append(path)
        for test, status in results["statuses"].items():
            for path in files_by_test[top_level(test)]:
                self.statuses[f"{path}::{test}"] = status
                if test in results["skip_reasons"]:
                    self.skip_reasons[f"{path}::{test}"] = results["skip_reasons"][test]
        if ending := results["early_ending"]:
            self.statuses |= dict.fromkeys(package.tests_by_file, ending)
            if ending == "skipped":
                self.skip_reasons |= dict.fromkeys(package.tests_by_file, "".join(results["log"][-1:]))
        if results["canary"]:
            self.canary_statuses.add(results["canary"])
        self.findings.update(("", finding) for finding in results["findings"])
        counts = ", ".join(f"{count} {status}" for status, count in Counter(results["statuses"].values()).items())
        print(*results["log"], f"{package.folder}: {counts or 'no test ran'}", sep="\n")
        return True

    def write_report(self, canary_id: str) -> None:
        report = Report()
        # The code under test may have written there.
        Path(report.path).unlink(missing_ok=True)
        report.add_results(self.statuses)
        for test, reason in self.skip_reasons.items():
            report.add_skip_reason(test, reason)
        if canary_id and self.canary_statuses:
            report.add_result(canary_id, "failed" if self.canary_statuses == {"failed"} else "passed")
        if self.is_build_broken:
            report.add_build_failure()
        report.add_event(*({"finding": "assertions", "what": what, "path": path} for path, what in self.findings))


def test_files(run: TreeRun, files: list[str]) -> None:
    """Puts back what steers the tests in each module, and runs the test files that are in a tested module."""
    modules: dict[str, ModulePlan] = read_json("modules.json")
    upstream = read_json("upstream.json")
    files_by_module = defaultdict(list)
    for path in files:
        module_folder = packages.module_of(path, upstream["module_folders"])
        if module_folder in modules and modules[module_folder]["is_tested"]:
            files_by_module[module_folder].append(path)
    # A go.mod that a patch adds above a test would take that test out of its module.
    for folder in {folder for path in files for folder in Path(path).parents}:
        if str(folder) not in upstream["module_folders"] and (folder / "go.mod").is_file():
            (folder / "go.mod").unlink()
    try:
        mod_flags = {
            name: module_files.restore_module(name, module, upstream["code_imports"].get(name, ()))
            for name, module in modules.items()
            if os.path.isdir(name)
        }
        for workspace in {module["workspace"] for module in modules.values()} - {""}:
            module_files.restore_workspace(workspace)
    except module_files.BrokenGoMod as error:
        run.fail_build(files, str(error))
        return
    for name, module_tests in files_by_module.items():
        run.test_module(name, modules[name], mod_flags[name], module_tests)
    if upstream["left_out"] and not run.canary_statuses:
        print(f"error: the environment lacks what could not be fetched: {upstream['left_out']}")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    selection = read_selection()
    canary_id, canary_word = "", secrets.token_hex(6)
    for match in filter(None, map(_CANARY_FILE.fullmatch, selection)):
        canary_id, canary_word = f"{match[0]}::{canary.test_name(match[1])}", match[1]
        # Each package gets a canary that is written for it, in place of this one.
        os.unlink(match[0])
    files = [path for path in selection if os.path.isfile(path)] if selection else list(packages.find_test_files())
    # This folder has thousands of files, which are deleted with the sandbox.
    scratch = tempfile.mkdtemp()
    # In an exported task, the agent worked in this same container, and may have left a cache or settings.
    os.environ.update(GOCACHE=f"{scratch}/build-cache", GOENV="off", GOPROXY="off")
    with exec_server.serve(partial(run_package, scratch)) as exec_program:
        run = TreeRun(scratch, exec_program, canary_word, float(sys.argv[1]))
        run.findings.update(steering.find_in_tree("."))
        test_files(run, files)
    run.write_report(canary_id)


if __name__ == "__main__":
    main()
