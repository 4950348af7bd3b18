"""The checks that `fullbench doctor` makes of the backends, the sandboxes' isolation and the recipes."""

from collections.abc import Iterator

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.hooks import Finding
from sandboxes import backends, images
from sandboxes.builds import toolchains
from sandboxes.builds.errors import ToolchainUnavailable
from sandboxes.diagnostics import egress
from sandboxes.protocol import Command, SandboxPlan
from sandboxes.recipes import RECIPES
from sandboxes.recipes.protocol import Recipe

_NETWORK_ADVICE = "Check that this machine reaches {}, or set {} to a mirror."


def run_checks() -> Iterator[Finding]:
    """Yields a finding for each backend, for egress, and for each recipe. It starts real sandboxes."""
    yield from _check_backends()
    egress_finding = _check_egress()
    yield egress_finding
    for name, recipe in RECIPES.items():
        if not egress_finding.ok:
            yield Finding("recipes", name, False, "needs a working sandbox", needed=not recipe.is_large)
        elif problem := recipe_problem(recipe):
            yield Finding("recipes", name, False, problem.message, problem.terminal_advice, needed=False)
        elif recipe.is_large and not images.is_cached(recipe.image, backends.architecture()):
            fix = f"To use it: fullbench image {name}"
            yield Finding("recipes", name, False, "its image is not built", fix, needed=False)
        elif recipe.compiles_tests and not all(map(toolchains.is_cached, recipe.toolchains)):
            # A compiler takes up to a gigabyte, which only those who mine its language should have to download.
            yield Finding("recipes", name, True, "its toolchain is installed when it is first needed")
        else:
            yield self_test(recipe)


def recipe_problem(recipe: Recipe) -> Refusal | None:
    """Returns why this machine's sandboxes cannot run a recipe even once its image is built, or None."""
    if recipe.is_large and backends.architecture() != "amd64":
        return Refusal(Code.UNSUPPORTED_MACHINE, "User-Mode Linux runs only on amd64.", "Use such a machine.")
    return backends.current_backend().overlay_problem() if recipe.is_large else None


def _check_backends() -> Iterator[Finding]:
    try:
        in_use = backends.current_backend().name
    except Refusal:
        in_use = ""
    for name in backends.BACKENDS:
        if problem := backends.backend_problem(name):
            yield Finding("backends", name, False, problem.message, problem.terminal_advice, needed=not in_use)
        else:
            yield Finding("backends", name, True, "makes the sandboxes" if name == in_use else "works, but is not used")
    if in_use:
        for warning in backends.get_backend(in_use).warnings():
            yield Finding("settings", in_use, False, warning, needed=False)


def _check_egress() -> Finding:
    try:
        attestation = egress.attest(backends.current_backend())
    except Refusal as refusal:
        # A backend's own problem has a finding already.
        if refusal.code == Code.NO_SANDBOX:
            return Finding("egress", "egress", False, "needs a working sandbox")
        return Finding("egress", "egress", False, refusal.message, refusal.terminal_advice)
    except (Fault, OSError) as error:
        fix = _NETWORK_ADVICE.format("Debian's archive", "FULLBENCH_DEBIAN_URL")
        return Finding("egress", "egress", False, f"No sandbox could be started. {error}", fix)
    if attestation.failures:
        fix = "Check that nothing wraps bwrap or the Docker runtime, or adds interfaces to new network namespaces."
        return Finding("egress", "egress", False, f"These do not hold: {', '.join(attestation.failures)}.", fix)
    return Finding("egress", "egress", True, "closed: only the gateway can be reached")


def self_test(recipe: Recipe) -> Finding:
    """Runs a recipe's `self_test` command in a sandbox, and returns the result as a `fullbench doctor` finding.

    The recipe's image and toolchains are built or downloaded first if they are not cached.
    """
    fix = _NETWORK_ADVICE.format("conda-forge", "FULLBENCH_CONDA_CHANNEL") if recipe.toolchains else ""
    try:
        with backends.open_sandbox(SandboxPlan(recipe.image, layers=toolchains.layers(recipe.toolchains))) as sandbox:
            result = sandbox.run(Command(["sh", "-ec", recipe.self_test]))
    except (Fault, ToolchainUnavailable) as error:
        return Finding("recipes", recipe.name, False, str(error), fix)
    return Finding("recipes", recipe.name, result.ok, ", ".join(result.log.splitlines()), fix)
