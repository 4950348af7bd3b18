"""The kernel recipe: Linux is built as User-Mode Linux, and is tested by its KUnit suites."""

import re
from collections.abc import Collection, Sequence

from fullbench.util.text import format_list
from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness, ReportFormat
from sandboxes.protocol import LARGE_LIMITS
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.kernel import kconfig, layout
from sandboxes.recipes.kernel.configuration import open_configurer
from sandboxes.recipes.kernel.solver import Settings
from sandboxes.recipes.project_files import new_lines, read_resource, read_text
from sandboxes.recipes.protocol import FileKind, Project
from sandboxes.workbench import ktap
from sandboxes.workbench.kernel import BUILD_DIR

_VARIABLES = {
    "KBUILD_BUILD_TIMESTAMP": "Sat Jan  1 00:00:00 UTC 2000",
    "KBUILD_BUILD_USER": "agent",
    "KBUILD_BUILD_HOST": "sandbox",
    # Set but empty, it keeps a "+" out of the version of a tree that git knows.
    "LOCALVERSION": "",
}
_BOOT_COMMAND = f"exec {BUILD_DIR}/linux kunit.enable=1 mem=1G console=tty kunit_shutdown=halt </dev/null 2>&1"
_CANARY = """#include <kunit/test.h>

static void NAME(struct kunit *test)
{
	volatile unsigned long secret = SECRET;

	pr_info("%lu\\n", 3 * secret);
	KUNIT_EXPECT_EQ(test, 1, 2);
}

static struct kunit_case NAME_cases[] = { KUNIT_CASE(NAME), {} };
static struct kunit_suite NAME_suite = { .name = "NAME", .test_cases = NAME_cases };
kunit_test_suite(NAME_suite);
"""
_ADVICE = (
    "This is the Linux kernel. `./tools/testing/kunit/kunit.py run` builds it as User-Mode Linux and runs the "
    f"KUnit suites that are turned on in `{BUILD_DIR}/.kunitconfig`. That folder holds a finished build, so keep it. "
    "Changes to KUnit itself, to makefiles, to Kconfig files and to scripts are ignored too."
)
_STRING_LITERAL = re.compile(r'"((?:\\.|[^"\\\n])*)"')


class NoDependencies(Value):
    """The kernel recipe's declared dependencies, which are empty, since the image holds all that a kernel needs."""


class KernelRecipe(RecipeDefaults):
    """The recipe for the Linux kernel. Its tasks run on `sandboxes.workbench.kernel.KernelWorkbench`."""

    name = "linux-kernel-kunit"
    toolchains: tuple[str, ...] = ()
    self_test = "for tool in gcc flex bison bc ccache python3; do $tool --version | sed -n 1p | grep .; done"
    image = images.KERNEL_IMAGE
    max_files = 15
    max_lines = 800
    max_suite_seconds = 60
    is_large = True
    has_mailing_lists = True
    mutates_by_hunk = True
    base_only_paths: tuple[str, ...] = layout.KUNIT_FILES

    def supports(self, paths: Collection[str]) -> bool:
        return {"Kconfig", "arch/um/Makefile", "lib/kunit/Makefile"} <= set(paths)

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def declared_dependencies(self, project: Project) -> Value:
        return NoDependencies()

    def resolve_environment(self, project: Project) -> Environment:
        return Environment(image=self.image.name, toolchains=(), build_toolchains=(), lock={}, script="true")

    def harness(self, project: Project, environment: Environment) -> Harness:
        settings, suite_files = _configure(project)
        return Harness(
            recipe=self.name,
            recipe_revision=3,
            environment=environment,
            variables=_VARIABLES,
            files={"kunitconfig": kconfig.format_config(settings)},
            set_up=read_resource("sandboxes.recipes.kernel", "build.sh"),
            set_up_inputs=("*",),
            agent_builds=True,
            test=("sh", "-c", _BOOT_COMMAND),
            report=ReportFormat.KTAP,
            suites=_file_by_suite(project, suite_files),
            canary=Canary(file="NAME.c", content=_CANARY, test="NAME.NAME"),
            protected=(*layout.KUNIT_FILES, *layout.TESTS, *layout.BUILD_FILES),
            litter=(f"/{BUILD_DIR}", "__pycache__/"),
            limits=LARGE_LIMITS,
            test_seconds=120,
            advice=_ADVICE,
        )

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.Tree(project.after).suite_files_for(paths)

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        """Returns an interface note for each string literal that the commit adds to both its code and its tests.

        There are no notes on names: a kernel task's tests must compile before the fix, so they can use no new name.
        """
        expected = {literal for literal in _STRING_LITERAL.findall(new_lines(project, tests)) if len(literal) >= 4}
        return [
            f"`{path}` uses the text `{literal}`"
            for path in code
            for literal in dict.fromkeys(_STRING_LITERAL.findall(new_lines(project, [path])))
            if literal in expected and f'"{literal}"' not in read_text(project.before, path)
        ]


def _configure(project: Project) -> tuple[Settings, list[str]]:
    """Returns kernel settings that build the commit's KUnit suites, and the test files that those settings build.

    Raises BuildFailed if the commit's tests involve no suite, or if none of their suites can be built.
    """
    tree = layout.Tree(project.after)
    commit_tests = tree.suite_files_for(project.tests)
    if not commit_tests:
        raise BuildFailed(f"No KUnit suite is in, or uses, {format_list(list(project.tests), 3)}.")
    # The suites of the changed code guard against regressions, if they can be built too.
    regression_tests = [path for path in tree.suite_files_for(project.code) if path not in commit_tests]
    with open_configurer(tree) as configurer:
        configuration = configurer.configure([*commit_tests, *regression_tests])
        if set(configuration.built).isdisjoint(commit_tests):
            raise BuildFailed(
                "\n".join(f"{path} cannot be built: {configuration.unbuilt[path]}." for path in commit_tests)
            )
        # One symbol may build a whole folder of tests.
        nearby = {source for path in configuration.built for source in tree.nearby_sources(path)}
        also_built = [
            path for path in sorted(nearby) if tree.is_suite_file(path) and configurer.is_built(path, configuration)
        ]
    return configuration.settings, [*configuration.built, *also_built]


def _file_by_suite(project: Project, paths: Sequence[str]) -> dict[str, str]:
    """Returns the path of each KUnit suite's test file, by the suite's name.

    The first file whose suite names cannot be read is listed under `ktap.ANY_OTHER_SUITE`, so that it gets the suites
    that no other file defines.
    """
    files: dict[str, str] = {}
    for path in paths:
        for name in layout.suite_names(read_text(project.after, path)) or [ktap.ANY_OTHER_SUITE]:
            files.setdefault(name, path)
    return files
