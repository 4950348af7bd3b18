"""Builds the trees after and before a commit through a recording mirror, and writes /out/lock.json. Runs online."""

import hashlib
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from sandboxes.recipes.java.runtime import downloads, tools
from sandboxes.recipes.java.runtime.builds import Build
from sandboxes.recipes.java.runtime.mirror import Mirror
from sandboxes.recipes.java.runtime.releases import OwnReleases
from sandboxes.recipes.java.runtime.sources import Source

_TREES = Path("/work")
_SILENCE_SECONDS = 900


class Resolver:
    """Locks what one commit's build downloads. `request` is written by `sandboxes.recipes.java.environment`."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.tool = request["tool"]
        classes = {
            name.replace(".", "/") for path in request["code"] for name in Source(_TREES / "after" / path).classes
        }
        self.own_releases = OwnReleases(classes, request["version"], request["tag"])
        self.mirror = Mirror(self.own_releases, request["artifacts"])
        self.variables = {"FULLBENCH_MIRROR": self.mirror.serve(), "FULLBENCH_TOOL_HOME": tempfile.mkdtemp()}
        self.maven_arguments = [*request["maven_options"], "test"]

    def resolve(self) -> dict[str, Any]:
        """Returns the lock. Exits if none of the modules with the commit's tests builds."""
        distribution = self._install_tool()
        outcomes = self._build_fixed_tree()
        if (_TREES / "before").exists():
            # The environment must serve this tree too, as far as it builds.
            self._new_build("before").fetch_dependencies([], self.maven_arguments)
        return {
            "tool": self.tool,
            "distribution": distribution,
            "maven_wrapper_url": self.request["maven_wrapper_url"],
            "maven_arguments": self.maven_arguments,
            "root": self.request["root"],
            "left_out": sorted(str(path.relative_to(_TREES / "after")) for path in outcomes if not outcomes[path]),
            "files": self.mirror.locked,
        }

    def _install_tool(self) -> dict[str, str]:
        """Installs the first of the requested distributions that can be had, and returns its entry for the lock."""
        entry: dict[str, str] = {}
        archive = None
        for place in self.request["distributions"]:
            if archive := downloads.download(downloads.distribution_url(place)):
                entry = {"place": place, "sha256": hashlib.sha256(archive).hexdigest()}
                break
        if self.request["distributions"] and not archive:
            sys.exit(f"error: the build tool's distribution {place.rpartition('/')[2]} could not be downloaded.")
        if self.request["distribution_sha256"] not in ("", entry.get("sha256")):
            sys.exit("error: the Gradle distribution does not have the wrapper's distributionSha256Sum.")
        tools.install_tools(self.tool, archive, self.request["maven_wrapper_url"])
        for jar in (tools.ENV / self.tool / "lib").rglob("*.jar"):
            version = re.search(r"-(\d.*)", jar.stem)
            if self.own_releases.may_hold_fix(jar.read_bytes(), version[1] if version else ""):
                sys.exit(
                    f"error: the build tool comes with {jar.name}, a release of the project that may hold the fix."
                )
        return entry

    def _build_fixed_tree(self) -> dict[Path, bool]:
        """Builds the tree after the commit, and returns whether each module was built, by its folder."""
        build = self._new_build("after")
        tests = [Source(_TREES / "after" / path) for path in self.request["tests"]]
        needed = {source.module(self.tool, build.root) for source in tests}

        def is_enough(outcomes: dict[Path, bool]) -> bool:
            return all(map(outcomes.get, needed)) if needed else any(outcomes.values())

        build.fetch_dependencies(tests, self.maven_arguments)
        outcomes = build.module_outcomes()
        if not is_enough(outcomes) and self.request["repositories"]:
            self.mirror.other_repositories = self.request["repositories"]
            build = self._build_again(tests)
            outcomes = build.module_outcomes()
        # Gradle refuses a POM whose version is not the one that it asked for.
        if not is_enough(outcomes) and self.tool == "maven" and self.mirror.lacks_snapshot:
            self.mirror.replaces_snapshots = True
            build = self._build_again(tests)
            outcomes = build.module_outcomes()
        if not is_enough(outcomes) and self.tool == "maven" and len(outcomes) > 1:
            # A module may need what another makes only when it is packaged, such as a shaded jar.
            self.maven_arguments[-1] = "package"
            build = self._new_build("after")
            build.fetch_dependencies(tests, [*self.maven_arguments, *build.only_modules_of(tests)])
            if is_enough(build.module_outcomes()):
                return outcomes | build.module_outcomes()
            self.maven_arguments[-1] = "test"
        if not any(map(outcomes.get, needed or outcomes)) and not build.succeeded:
            sys.exit(1)
        return outcomes

    def _build_again(self, tests: list[Source]) -> Build:
        """Builds the tree after the commit once more, now that the mirror can find more files."""
        build = self._new_build("after")
        # Maven remembers what it did not find, unless it is told to look again.
        build.fetch_dependencies(tests, ["--update-snapshots", *self.maven_arguments])
        return build

    def _new_build(self, tree: str) -> Build:
        tools.start_repository(_TREES / tree)
        return Build(self.tool, _TREES / tree / self.request["root"], self.variables, _SILENCE_SECONDS)


if __name__ == "__main__":
    try:
        lock = Resolver(json.loads((tools.FILES / "request.json").read_text())).resolve()
    except downloads.DownloadFailed as error:
        sys.exit(f"error: {error}")
    Path("/out/lock.json").write_text(json.dumps(lock, sort_keys=True, indent=0))
