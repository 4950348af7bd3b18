"""Finds a kernel configuration that builds the suites of given test files, checked by the kernel's own Kconfig."""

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

# A newer compiler's warning must not fail the build, nor an agent's repository change the kernel's version.
_FIXED_SETTINGS = {"KUNIT": "y", "KUNIT_ALL_TESTS": "n", "WERROR": "n", "LOCALVERSION_AUTO": "n", "MODULES": "n"}
# The settings that KUnit's own runner adds on User-Mode Linux.
_KUNIT_UML_CONFIG = "tools/testing/kunit/configs/arch_uml.config"
_KCONFIG_INPUTS = ("Kconfig*", "/Makefile", "/Kbuild", "/scripts/", "/arch/um/", "/arch/x86/Makefile*", "/arch/x86/um/")
_OLDDEFCONFIG_SCRIPT = "cat >/tmp/.config; make -s ARCH=um O=/tmp olddefconfig >&2; cat /tmp/.config"
_MAX_ROUNDS = 6


@dataclass(frozen=True)
class Configuration:
    """A kernel's settings, and which of the requested test files they build."""

    settings: Settings
    built: list[str]
    # Why each of the other files cannot be built.
    unbuilt: dict[str, str]


class Configurer:
    """A search for configurations of one kernel tree, with a sandbox in which to run its Kconfig."""

    def __init__(self, tree: Tree, sandbox: Sandbox) -> None:
        self._files = tree.files
        self._sandbox = sandbox
        self._kbuild = Kbuild(tree)
        self._symbols = kconfig.read_symbols(tree.files)
        self._completed: dict[str, Settings] = {}

    def configure(self, paths: Sequence[str]) -> Configuration:
        """Returns a kernel configuration that builds the KUnit suites of as many of these test files as possible.

        If two files need conflicting settings, the one that comes first in `paths` is built.
        """
        settings = kconfig.parse_config(read_text(self._files, _KUNIT_UML_CONFIG)) | _FIXED_SETTINGS
        built: list[str] = []
        unbuilt = {}
        for path in paths:
            if self._kbuild.suites_condition(path) == NEVER:
                unbuilt[path] = "no makefile builds it, and no file beside it includes it"
                continue
            condition = all_of(map(self._kbuild.suites_condition, [*built, path]))
            result = self._satisfy(condition, self._folder_settings(path) | settings)
            if not isinstance(result, Blocked):
                settings = result
                built.append(path)
            elif result.by == "!UML":
                unbuilt[path] = "it is for another architecture"
            else:
                unbuilt[path] = f"it needs {result.by}, which cannot be had on User-Mode Linux"
        values = self._complete(settings)
        accepted = {name: value for name, value in settings.items() if values.get(name, "n") == value}
        return Configuration(accepted, built, unbuilt)

    def is_built(self, path: str, configuration: Configuration) -> bool:
        """Tells whether a configuration builds the suites of a test file."""
        return Solver({}, self._complete(configuration.settings)).solve(self._kbuild.suites_condition(path)) == {}

    def _folder_settings(self, path: str) -> Settings:
        """Returns the kernel settings in the .kunitconfig beside a test file, or an empty dict if there is none.

        For a file in a test folder, the parent folder's .kunitconfig is the fallback. A setting of `m` (module)
        becomes `y`. These settings turn on what the tests would skip without, such as ciphers.
        """
        folder = posixpath.dirname(path)
        config = read_text(self._files, f"{folder}/.kunitconfig")
        if not config and posixpath.basename(folder) in ("test", "tests", "kunit"):
            config = read_text(self._files, f"{posixpath.dirname(folder)}/.kunitconfig")
        return {name: "y" if value == "m" else value for name, value in kconfig.parse_config(config).items()}

    def _satisfy(self, condition: str, settings: Settings) -> Settings | Blocked:
        """Returns the kernel `settings`, extended so that a Kconfig condition holds after `make olddefconfig`.

        Returns a `Blocked` value, which names the obstacle, if no such settings are found.
        """
        rejected: set[str] = set()
        for _ in range(_MAX_ROUNDS):
            values = self._complete(settings)
            proposal = Solver(self._symbols, values, rejected).solve(condition)
            if isinstance(proposal, dict) and proposal and proposal.items() <= settings.items():
                # Kconfig has already rejected these, so another way is needed.
                rejected.update(proposal)
                proposal = Solver(self._symbols, values, rejected).solve(condition)
            if isinstance(proposal, Blocked):
                return proposal
            if not proposal:
                return settings
            settings = settings | proposal
        return Blocked("a set of symbols that Kconfig keeps turning down")

    def _complete(self, settings: Settings) -> Settings:
        """Runs `make olddefconfig` on these kernel settings in the sandbox, and returns every symbol's value.

        Results are cached. Raises BuildFailed if the command fails.
        """
        config = kconfig.format_config(settings)
        if config not in self._completed:
            result = self._sandbox.run(Command(["sh", "-ec", _OLDDEFCONFIG_SCRIPT], stdin=config.encode()))
            if not result.ok:
                raise BuildFailed(f"The kernel cannot be configured for User-Mode Linux.\n{result.log}")
            self._completed[config] = kconfig.parse_config(result.stdout.decode(errors="replace"))
        return self._completed[config]


@contextmanager
def open_configurer(tree: Tree) -> Iterator[Configurer]:
    """Opens a sandbox, and yields a `Configurer` that uses it to search for configurations of this kernel tree.

    Only the few thousand files that Kconfig reads are copied in. Raises BuildFailed if they cannot be unpacked.
    """
    with open_sandbox(SandboxPlan(images.KERNEL_IMAGE)) as sandbox:
        result = sandbox.run(Command(["tar", "-x"], stdin=_archive_kconfig_inputs(tree.files)))
        if not result.ok:
            raise BuildFailed(f"The kernel's Kconfig files could not be unpacked.\n{result.log}")
        yield Configurer(tree, sandbox)


def _archive_kconfig_inputs(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in filter(path_matcher(_KCONFIG_INPUTS), files):
            content = files[path]
            member = tarfile.TarInfo(encode_path(path).decode(errors="surrogateescape"))
            member.size = len(content)
            member.mode = 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
