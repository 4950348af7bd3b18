"""The commands recipe: a benchmark's own commands, or its own Dockerfile, install and test the project."""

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
from sandboxes.harness import Canary, Environment, Harness, ReportFormat, literal_patterns, path_matcher
from sandboxes.protocol import DEFAULT_PATH, OUT_DIR, WORK_DIR, Limits
from sandboxes.recipes import RECIPES, runner_files, watchers
from sandboxes.recipes.commands import RECIPE_NAME, canaries, dependencies
from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.node.recipe import upstream_settings_files
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project
from sandboxes.workbench import reports

_TESTS = (
    *("test/", "tests/", "__tests__/", "spec/", "testdata/"),
    *("test_*", "*_test.*", "*_spec.*", "*.test.*", "*.spec.*", "*Test.*", "*Tests.*", "conftest.py"),
)
_OTHER = ("/.*/", "/doc/", "/docs/")
_CODE_SUFFIXES = {
    *("c", "cc", "clj", "cpp", "cs", "dart", "erl", "ex", "go", "h", "hpp", "hs", "java", "js", "jsx", "kt"),
    *("lua", "m", "mjs", "ml", "php", "pl", "py", "r", "rb", "rs", "scala", "sh", "swift", "ts", "tsx", "zig"),
}
# Files that change what the common runners load.
_RUNNER_FILES = (
    *("pytest.ini", "sitecustomize*", "usercustomize*", "*.pth", "/pytest.py", "/pytest/"),
    *("jest.config.*", "vitest.config.*", ".mocharc*", ".rspec"),
)
# The recipe that checks the syntax of a file, and writes its interface notes.
_RECIPE_BY_SUFFIX = {
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    **dict.fromkeys((".java", ".kt"), "java"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx"), "node"),
}
# Links what installing left beside its inputs, such as node_modules, into the work tree.
_LINK_FUNCTION = """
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
# Its arguments are the reports' pattern, the test command, the commit's test files, and the canary.
_TEST_SCRIPT = f"""
reports=$1 command=$2; shift 2; shopt -s globstar nullglob; IFS=
rm -f -- $reports
if [ -f /fullbench/settings.json ] && command -v node >/dev/null; then node /fullbench/modules.cjs restoreSettings; fi
sh /fullbench/watch.sh "${{@:1:$#-1}}"
JUNIT_REPORT={OUT_DIR}/junit.xml bash -c "$command" test "$@"
for report in {OUT_DIR}/junit*.xml $reports {watchers.FINDINGS_FILE}; do
    cat -- "$report"; printf '\\0'
done >{OUT_DIR}/{reports.REPORT}
"""


class CommandsRecipe(RecipeDefaults):
    """The recipe that installs, builds and tests a project with the commands in a benchmark's settings.

    The project may be in any language, but its test command must write a JUnit report. The files in
    `extra_lock_files`, which maps names to text, are added to the lock of each environment.
    """

    name = RECIPE_NAME
    toolchains: tuple[str, ...] = ()
    self_test = "true"

    def __init__(self, commands: Commands, extra_lock_files: Mapping[str, str]) -> None:
        self.commands = commands
        self._extra_lock_files = extra_lock_files

    def supports(self, paths: Collection[str]) -> bool:
        return True

    def classify(self, path: str) -> FileKind:
        if path_matcher(_OTHER)(path):
            return FileKind.OTHER
        if path_matcher(_TESTS)(path):
            return FileKind.TEST
        return FileKind.CODE if PurePosixPath(path).suffix[1:].lower() in _CODE_SUFFIXES else FileKind.OTHER

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        name = _RECIPE_BY_SUFFIX.get(PurePosixPath(path).suffix)
        return not name or RECIPES[name].has_valid_syntax(path, content)

    def declared_dependencies(self, project: Project) -> Value:
        return dependencies.read_declared(self.commands, project)

    def resolve_environment(self, project: Project) -> Environment:
        return dependencies.resolve(self.commands, self._extra_lock_files, project)

    def harness(self, project: Project, environment: Environment) -> Harness:
        commands = self.commands
        variables, install_dir = self._variables_and_install_dir(environment)
        link = f"{_LINK_FUNCTION}link {shlex.quote(install_dir)} {WORK_DIR}" if install_dir != "/" else ""
        files = watchers.harness_files()
        if "package.json" in project.after:
            files |= upstream_settings_files(project)
        project_runner_files = runner_files.find_runner_files(commands.test, project, bool(commands.build))
        return Harness(
            recipe=self.name,
            recipe_revision=2,
            environment=environment,
            variables=variables | commands.variables,
            files=files,
            set_up=f"{link}\nbash -ec {shlex.quote(commands.build)}",
            set_up_inputs=("*",) if commands.build else (),
            agent_builds=False,
            test=("bash", "-c", _TEST_SCRIPT, "test", commands.report, commands.test, *project.tests),
            report=ReportFormat.JUNIT,
            canary=self._canary(project),
            protected=(*_TESTS, *_RUNNER_FILES, *literal_patterns(project_runner_files), *commands.protected),
            litter=("__pycache__/", "*.pyc", ".*_cache/", *filter(None, [commands.report])),
            limits=Limits(),
            test_seconds=commands.minutes * 60,
        )

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        alternative = dependencies.alternative_environment(self.commands, self._extra_lock_files, project, environment)
        if alternative:
            # A Dockerfile is built while its harness is written.
            with suppress(BuildFailed):
                yield self.harness(project, alternative)

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        """Returns no test files, since the test command chooses what it runs."""
        return []

    def added_dependencies(self, project: Project) -> list[str]:
        return sorted({name for recipe in RECIPES.values() for name in recipe.added_dependencies(project)})

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        names = {_RECIPE_BY_SUFFIX.get(PurePosixPath(path).suffix, "") for path in code} - {""}
        return [note for name in sorted(names) for note in RECIPES[name].interface_notes(project, code, tests)]

    def _canary(self, project: Project) -> Canary:
        if configured := self.commands.canary:
            return Canary(file=configured.file, content=configured.content, test="")
        if created := canaries.create_canary(project):
            return created
        raise BuildFailed(f"error: no canary can be made for these tests. {canaries.ADVICE}")

    def _variables_and_install_dir(self, environment: Environment) -> tuple[dict[str, str], str]:
        """Returns the environment variables for the project's commands, and the folder in which installing ran.

        With a Dockerfile, these are its image's variables, except HOME, and its WORKDIR. The image is built if
        necessary, and BuildFailed is raised if the work tree would hide the WORKDIR. Without a Dockerfile, the only
        variable is PATH.
        """
        if not environment.dockerfile:
            prefixes = [environments.ENV_DIR, *(f"/opt/{name}" for name in self.commands.toolchains)]
            path = ":".join([*(f"{prefix}/bin" for prefix in prefixes), DEFAULT_PATH])
            return {"PATH": path}, dependencies.INSTALL_DIR
        image_folder = images.cache_entry(environments.ensure_image(environment), architecture())
        facts = json.loads((image_folder / "facts.json").read_text())
        if facts["folder"] == WORK_DIR:
            raise BuildFailed(
                f"error: the work tree would hide the Dockerfile's WORKDIR {WORK_DIR}. Use another, such as /app."
            )
        return {name: value for name, value in facts["variables"].items() if name != "HOME"}, facts["folder"]


# The recipe of a task that was imported with its harness, and so needs only its files classified.
GENERIC_RECIPE = CommandsRecipe(Commands(test="false", report="none"), {})
