"""The Linux kernel, built as User-Mode Linux and judged by its KUnit suites."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.resources import files

from fullbench.util.text import format_list
from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import LARGE_LIMITS
from sandboxes.recipes.kernel import configuration, kconfig, layout
from sandboxes.recipes.project_files import new_lines, read_text
from sandboxes.recipes.protocol import FileKind, Loss, Project
from sandboxes.workbench import ktap
from sandboxes.workbench.kernel import BUILD_DIR

_REVISION = 3
_VARIABLES = {
    "KBUILD_BUILD_TIMESTAMP": "Sat Jan  1 00:00:00 UTC 2000",
    "KBUILD_BUILD_USER": "agent",
    "KBUILD_BUILD_HOST": "sandbox",
    # Set but empty, it keeps a "+" out of the version of a tree that git knows.
    "LOCALVERSION": "",
}
_BOOT = f"exec {BUILD_DIR}/linux kunit.enable=1 mem=1G console=tty kunit_shutdown=halt </dev/null 2>&1"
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
_ADVICE = f"""This is the Linux kernel. `./tools/testing/kunit/kunit.py run` builds it as User-Mode Linux and runs the \
KUnit suites that are turned on in `{BUILD_DIR}/.kunitconfig`. That folder holds a finished build, so keep it. Changes to \
KUnit itself, to makefiles, to Kconfig files and to scripts are ignored too."""
_LITERAL = re.compile(r'"((?:\\.|[^"\\\n])*)"')


class Nothing(Value):
    """The image holds all that a kernel needs."""


class Kernel:
    name = "linux-kernel-kunit"
    max_files = 15
    max_lines = 800
    suite_seconds = 60
    is_large = True
    has_mailing_lists = True
    breaks_by_hunk = True
    from_base: tuple[str, ...] = layout.FRAMEWORK
    image = images.KERNEL_IMAGE
    toolchains: tuple[str, ...] = ()
    self_test = "for tool in gcc flex bison bc ccache python3; do $tool --version | sed -n 1p | grep .; done"

    def suits(self, paths: Collection[str]) -> bool:
        return {"Kconfig", "arch/um/Makefile", "lib/kunit/Makefile"} <= set(paths)

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def parses(self, path: str, content: bytes) -> bool:
        return True

    def declared(self, project: Project) -> Value:
        return Nothing()

    def resolve(self, project: Project) -> Environment:
        return Environment(image=self.image.name, toolchains=(), build_toolchains=(), lock={}, script="true")

    def mended(self, environment: Environment, log: str) -> Environment | None:
        return None

    def harness(self, project: Project, environment: Environment) -> Harness:
        tree = layout.Tree(project.after)
        if not (own := tree.suites_for(project.tests)):
            raise BuildFailed(f"No KUnit suite is in, or uses, {format_list(list(project.tests), 3)}.")
        # Those of the changed modules guard against regressions, if they can be built too.
        others = [path for path in tree.suites_for(project.code) if path not in own]
        with configuration.open_configurer(tree) as configurer:
            found = configurer.configure([*own, *others])
            if set(found.built).isdisjoint(own):
                raise BuildFailed("\n".join(f"{path} cannot be built: {found.unbuilt[path]}." for path in own))
            # One symbol may build a whole folder of tests.
            beside = {each for path in found.built for each in tree.near(path) if layout.classify(each) == "test"}
            beside = {path for path in beside if tree.has_suites(path) and configurer.is_built(path, found)}
        return Harness(
            recipe=self.name,
            recipe_revision=_REVISION,
            environment=environment,
            variables=_VARIABLES,
            files={"kunitconfig": kconfig.format_config(found.settings)},
            set_up=files(__package__).joinpath("build.sh").read_text(encoding="utf-8"),
            set_up_inputs=("*",),
            agent_builds=True,
            test=("sh", "-c", _BOOT),
            report="ktap",
            suites=_suites(project, [*found.built, *sorted(beside)]),
            canary=Canary(file="NAME.c", content=_CANARY, test="NAME.NAME"),
            protected=(*layout.FRAMEWORK, *layout.TESTS, *layout.BUILD_FILES),
            litter=(f"/{BUILD_DIR}", "__pycache__/"),
            limits=LARGE_LIMITS,
            test_seconds=120,
            advice=_ADVICE,
        )

    def second_tries(self, project: Project, environment: Environment, loss: Loss) -> Iterator[Harness]:
        return iter(())

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        return {}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.Tree(project.after).suites_for(paths)

    def interface(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        """The tests compile before the fix, so they can use no new name. They may expect a new text."""
        expected = {each for each in _LITERAL.findall(new_lines(project, tests)) if len(each) >= 4}
        return [
            f"`{path}` uses the text `{literal}`"
            for path in code
            for literal in dict.fromkeys(_LITERAL.findall(new_lines(project, [path])))
            if literal in expected and f'"{literal}"' not in read_text(project.before, path)
        ]


def _suites(project: Project, paths: Sequence[str]) -> dict[str, str]:
    """The earlier file wins. One whose suites are named by macros, or elsewhere, gets those that no file claims."""
    suites: dict[str, str] = {}
    for path in paths:
        for name in layout.suite_names(read_text(project.after, path)) or [ktap.ANY_OTHER_SUITE]:
            suites.setdefault(name, path)
    return suites
