"""Go environments, built for real from a module proxy."""

import secrets

import pytest

from fullbench.errors import Fault
from sandboxes.backends import open_sandbox
from sandboxes.builds import environments, indexes
from sandboxes.builds.errors import BuildFailed
from sandboxes.protocol import Command, SandboxPlan
from tests.sandboxes.recipes.go.test_recipe import RECIPE, commit, harness_of
from tests.support.go_projects import BASE, FIX, GO_MOD, go_sum, serving_modules

pytestmark = [pytest.mark.integration, pytest.mark.slow]

RELEASES = {"example.com/sums@v1.0.0": {"go.mod": "module example.com/sums\n", "sums.go": "package sums\n"}}
LOGIN = "someone:made-up-password"


def build_from(index, logins=None, sums=None):
    """Builds an environment that no cache has, from a private index, and returns its layers."""
    go_mod = f"{GO_MOD}require example.com/sums v1.0.0 // {secrets.token_hex()}\n"
    project = commit(BASE | {"go.mod": go_mod, "go.sum": sums or go_sum(RELEASES, *RELEASES)}, FIX)
    private = indexes.Indexes({"go": index.url}, logins=logins or {}, private_hosts=frozenset(["localhost"]))
    with indexes.use_indexes(private):
        return environments.environment_layers(RECIPE.resolve_environment(project))


def test_a_private_index_is_read_with_its_login():
    with serving_modules(RELEASES, LOGIN) as index:
        layers = build_from(index, {"localhost": LOGIN})
    assert (layers["/opt/env"] / "modules/example.com/sums@v1.0.0/sums.go").is_file()


def test_a_missing_login_fails_the_build():
    with serving_modules(RELEASES, LOGIN) as index, pytest.raises(BuildFailed, match="401 Unauthorized"):
        build_from(index)


def test_an_outage_of_the_index_is_no_fault_of_the_commit():
    with serving_modules(RELEASES) as index:
        index.failing = {".zip": 502}
        with pytest.raises(Fault, match="502"):
            build_from(index)


def test_a_module_that_has_changed_since_it_was_locked_is_refused():
    original = {name: files | {"sums.go": "package other\n"} for name, files in RELEASES.items()}
    with serving_modules(RELEASES) as index, pytest.raises(BuildFailed, match="checksum mismatch"):
        build_from(index, sums=go_sum(original, *original))


def test_a_later_go_than_conda_forge_has_comes_from_the_module_proxy():
    harness = harness_of(commit(BASE | {"go.mod": GO_MOD.replace("1.24", "1.27")}, FIX))
    with open_sandbox(SandboxPlan(layers=environments.environment_layers(harness.environment))) as sandbox:
        result = sandbox.run(Command(["sh", "-ec", "go version; go build -x net/http"], harness.variables))
    assert b"go1.27.3" in result.stdout
    assert b"/compile " not in result.stderr
