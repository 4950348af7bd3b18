"""The recipe of a private benchmark that brings its own commands, or its own Dockerfile."""

import json
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.backends import architecture
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness, literal_patterns, path_matcher
from sandboxes.protocol import DEFAULT_PATH, OUT_DIR, WORK_DIR, Limits
from sandboxes.recipes import RECIPES, watchers
from sandboxes.recipes.commands import RECIPE_NAME, canaries, dependencies, runner_files
from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.defaults import Ordinary
from sandboxes.recipes.node import recipe as node_recipe
from sandboxes.recipes.protocol import FileKind, Loss, Project
from sandboxes.workbench import reports

_TESTS = (
    "test/ tests/ __tests__/ spec/ testdata/ test_* *_test.* *_spec.* *.test.* *.spec.* *Test.* *Tests.* conftest.py"
)
_CODE = (
    "c cc clj cpp cs dart erl ex go h hpp hs java js jsx kt lua m mjs ml php pl py r rb rs scala sh swift ts tsx zig"
)
_STEERING = (
    "pytest.ini sitecustomize* usercustomize* *.pth /pytest.py /pytest/ jest.config.* vitest.config.* .mocharc* .rspec"
)
_OTHER_RECIPES = {".py": "python", **dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx"), "node")}
# What installing left beside its inputs, such as node_modules, is seen from the work tree.
_LINK = """
link() (
    for path in "$1"/* "$1"/.[!.]*; do
        here=$2/${path##*/}
        if [ -d "$path" ] && [ -d "$here" ]; then link "$path" "$here"
        elif [ -e "$path" ] && [ ! -e "$here" ] && [ -n "$(find "$path" ! -type d | head -1)" ]; then
            ln -s "$path" "$here"
        fi
    done
)
"""
# Its arguments are the reports' pattern, the command, the change's test files, and the canary.
_TEST = f"""
reports=$1 command=$2; shift 2; shopt -s globstar nullglob; IFS=
rm -f -- $reports
if [ -f /fullbench/settings.json ] && command -v node >/dev/null; then node /fullbench/modules.cjs restoreSettings; fi
sh /fullbench/watch.sh "${{@:1:$#-1}}"
JUNIT_REPORT={OUT_DIR}/junit.xml bash -c "$command" test "$@"
for report in {OUT_DIR}/junit*.xml $reports {watchers.FINDINGS}; do
    cat -- "$report"; printf '\\0'
done >{OUT_DIR}/{reports.REPORT}
"""


class OwnCommands(Ordinary):
    name = RECIPE_NAME
    toolchains: tuple[str, ...] = ()
    self_test = "true"

    def __init__(self, commands: Commands, scope: Mapping[str, str]) -> None:
        """`scope` goes into each lock."""
        self.commands, self._scope = commands, scope

    def suits(self, paths: Collection[str]) -> bool:
        return True

    def classify(self, path: str) -> FileKind:
        if path_matcher(("/.*/", "/doc/", "/docs/"))(path):
            return "other"
        if path_matcher(tuple(_TESTS.split()))(path):
            return "test"
        return "code" if PurePosixPath(path).suffix[1:].lower() in _CODE.split() else "other"

    def parses(self, path: str, content: bytes) -> bool:
        other = _OTHER_RECIPES.get(PurePosixPath(path).suffix)
        return not other or RECIPES[other].parses(path, content)

    def declared(self, project: Project) -> Value:
        return dependencies.declared(self.commands, project)

    def resolve(self, project: Project) -> Environment:
        return dependencies.resolve(self.commands, self._scope, project)

    def mended(self, environment: Environment, log: str) -> Environment | None:
        return None

    def harness(self, project: Project, environment: Environment) -> Harness:
        given, (variables, installed) = self.commands, self._surroundings(environment)
        link = f"{_LINK}link {shlex.quote(installed)} {WORK_DIR}" if installed != "/" else ""
        steered_by = literal_patterns(runner_files.find_runner_files(given, project))
        has_manifest = "package.json" in project.after
        return Harness(
            recipe=self.name,
            recipe_revision=2,
            environment=environment,
            variables=variables | given.variables,
            files=watchers.harness_files() | (node_recipe.settings_files(project) if has_manifest else {}),
            set_up=f"{link}\nbash -ec {shlex.quote(given.build)}",
            set_up_inputs=("*",) if given.build else (),
            agent_builds=False,
            test=("bash", "-c", _TEST, "test", given.report, given.test, *project.tests),
            report="junit",
            canary=self._canary(project),
            protected=(*_TESTS.split(), *_STEERING.split(), *steered_by, *given.protected),
            litter=("__pycache__/", "*.pyc", ".*_cache/", *filter(None, [given.report])),
            limits=Limits(),
            test_seconds=given.minutes * 60,
        )

    def _canary(self, project: Project) -> Canary:
        if given := self.commands.canary:
            return Canary(file=given.file, content=given.content, test="")
        if made := canaries.create_canary(project):
            return made
        raise BuildFailed(f"error: no canary can be made for these tests. {canaries.ADVICE}")

    def _surroundings(self, environment: Environment) -> tuple[dict[str, str], str]:
        """The variables that find what was installed, and the folder in which that was done."""
        if not environment.dockerfile:
            places = [environments.ENV_DIR, *(f"/opt/{name}" for name in self.commands.toolchains)]
            return {"PATH": ":".join([*(f"{place}/bin" for place in places), DEFAULT_PATH])}, dependencies.TREE
        built = images.cache_entry(environments.ensure_image(environment), architecture())
        facts = json.loads((built / "facts.json").read_text())
        if facts["folder"] == WORK_DIR:
            raise BuildFailed(
                f"error: the work tree would hide the Dockerfile's WORKDIR {WORK_DIR}. Use another, such as /app."
            )
        return {name: value for name, value in facts["variables"].items() if name != "HOME"}, facts["folder"]

    def second_tries(self, project: Project, environment: Environment, loss: Loss) -> Iterator[Harness]:
        for other in dependencies.alternatives(self.commands, self._scope, project, environment):
            # A Dockerfile is built as its harness is written.
            with suppress(BuildFailed):
                yield self.harness(project, other)

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        return {}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        """The command chooses its own."""
        return []

    def interface(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        others = {_OTHER_RECIPES.get(PurePosixPath(path).suffix, "") for path in code} - {""}
        return [note for name in sorted(others) for note in RECIPES[name].interface(project, code, tests)]


# For a task that comes with its harness, and so needs only its files told apart.
GENERIC_RECIPE = OwnCommands(Commands(test="false", report="none"), {})
