"""From test files to a configuration that builds their suites. The kernel's own Kconfig checks each proposal."""

import io
import posixpath
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fullbench.host.git import encode_path
from sandboxes import images
from sandboxes.backends import open_sandbox
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import path_matcher
from sandboxes.protocol import Command, Sandbox, SandboxPlan
from sandboxes.recipes.kernel import kconfig
from sandboxes.recipes.kernel.conditions import NEVER, all_of
from sandboxes.recipes.kernel.kbuild import Kbuild
from sandboxes.recipes.kernel.layout import Tree
from sandboxes.recipes.kernel.solver import Blocked, Settings, Solver
from sandboxes.recipes.project_files import read_text

# A warning of a newer compiler must not fail the build, nor an agent's repository change the kernel's version.
_FIXED = {"KUNIT": "y", "KUNIT_ALL_TESTS": "n", "WERROR": "n", "LOCALVERSION_AUTO": "n", "MODULES": "n"}
# What KUnit's own runner adds on User-Mode Linux.
_RUNNERS_OWN = "tools/testing/kunit/configs/arch_uml.config"
_FOR_KCONFIG = ("Kconfig*", "/Makefile", "/Kbuild", "/scripts/", "/arch/um/", "/arch/x86/Makefile*", "/arch/x86/um/")
_COMPLETE = "cat >/tmp/.config; make -s ARCH=um O=/tmp olddefconfig >&2; cat /tmp/.config"
_MOST_ROUNDS = 6


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    # The test files that it builds, and why each of the others cannot be.
    built: list[str]
    unbuilt: dict[str, str]


class Configurer:
    def __init__(self, tree: Tree, box: Sandbox) -> None:
        self._tree, self._box = tree, box
        self._kbuild, self._symbols = Kbuild(tree), kconfig.read_symbols(tree.files)
        self._completed: dict[str, Settings] = {}

    def configure(self, paths: Sequence[str]) -> Configuration:
        """Where two files cannot be built together, the earlier is."""
        settings = kconfig.parse_config(read_text(self._tree.files, _RUNNERS_OWN)) | _FIXED
        built: list[str] = []
        unbuilt = {}
        for path in paths:
            if self._kbuild.suites_in(path) == NEVER:
                unbuilt[path] = "no makefile builds it, and no file beside it includes it"
                continue
            found = self._reach(all_of(map(self._kbuild.suites_in, [*built, path])), self._advised(path) | settings)
            if isinstance(found, Blocked):
                lacking = f"it needs {found.by}, which cannot be had on User-Mode Linux"
                unbuilt[path] = "it is for another architecture" if found.by == "!UML" else lacking
            else:
                settings, built = found, [*built, path]
        values = self._complete(settings)
        return Configuration({name: to for name, to in settings.items() if values.get(name, "n") == to}, built, unbuilt)

    def is_built(self, path: str, configuration: Configuration) -> bool:
        return Solver({}, self._complete(configuration.settings)).solve(self._kbuild.suites_in(path)) == {}

    def _advised(self, path: str) -> Settings:
        """What the tests' own folder asks for, such as the ciphers without which they would skip."""
        folder = posixpath.dirname(path)
        above = posixpath.dirname(folder) if posixpath.basename(folder) in ("test", "tests", "kunit") else folder
        advice = read_text(self._tree.files, f"{folder}/.kunitconfig") or read_text(
            self._tree.files, f"{above}/.kunitconfig"
        )
        return {name: "y" if to == "m" else to for name, to in kconfig.parse_config(advice).items()}

    def _reach(self, condition: str, settings: Settings) -> Settings | Blocked:
        refused: set[str] = set()
        for _ in range(_MOST_ROUNDS):
            values = self._complete(settings)
            step = Solver(self._symbols, values, refused).solve(condition)
            if isinstance(step, dict) and step and step.items() <= settings.items():
                # Kconfig has already turned these down, so another way is needed.
                refused.update(step)
                step = Solver(self._symbols, values, refused).solve(condition)
            if isinstance(step, Blocked):
                return step
            if not step:
                return settings
            settings = settings | step
        return Blocked("a set of symbols that Kconfig keeps turning down")

    def _complete(self, settings: Settings) -> Settings:
        if (config := kconfig.format_config(settings)) not in self._completed:
            result = self._box.run(Command(["sh", "-ec", _COMPLETE], stdin=config.encode()))
            if not result.ok:
                raise BuildFailed(f"The kernel cannot be configured for User-Mode Linux.\n{result.log}")
            self._completed[config] = kconfig.parse_config(result.stdout.decode(errors="replace"))
        return self._completed[config]


@contextmanager
def open_configurer(tree: Tree) -> Iterator[Configurer]:
    """Its sandbox holds only the few thousand files that configuring reads."""
    with open_sandbox(SandboxPlan(images.KERNEL_IMAGE)) as box:
        result = box.run(Command(["tar", "-x"], stdin=_archive(tree.files)))
        if not result.ok:
            raise BuildFailed(f"The kernel's Kconfig files could not be unpacked.\n{result.log}")
        yield Configurer(tree, box)


def _archive(files: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in filter(path_matcher(_FOR_KCONFIG), files):
            member, content = tarfile.TarInfo(encode_path(path).decode(errors="surrogateescape")), files[path]
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
