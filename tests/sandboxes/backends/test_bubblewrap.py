"""What the bubblewrap backend must do beyond the contract."""

import os
import subprocess
import sys

import psutil
import pytest

from sandboxes.backends import get_backend
from sandboxes.backends.bubblewrap import backend
from sandboxes.diagnostics import egress
from sandboxes.protocol import Command, SandboxFault, SandboxPlan
from tests.sandboxes.backends.helpers import sleepers, survivors, unique_duration
from tests.support.cli import eventually
from tests.support.users import ROOT, as_ordinary_user

pytestmark = pytest.mark.integration


def test_attestation_notices_a_shared_network(monkeypatch):
    monkeypatch.setattr(backend, "_ISOLATION_OPTIONS", [*backend._ISOLATION_OPTIONS, "--share-net"])
    monkeypatch.setattr(egress, "_ALLOWED_PORT", 20000 + os.getpid() % 10000)
    assert {"own_namespace", "canary_refused_inside"} <= set(egress.attest(get_backend("bubblewrap")).failures)


def test_a_sandbox_dies_with_its_killed_worker():
    marker = unique_duration()
    program = f"""
import django; django.setup()
from sandboxes.backends import open_sandbox
from sandboxes.protocol import Command, SandboxPlan
with open_sandbox(SandboxPlan()) as sandbox: sandbox.run(Command(["sleep", "{marker}"]))
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT) as worker:
        eventually(lambda: sleepers(marker))
        worker.kill()
    assert eventually(lambda: not survivors(marker), 20)


def test_bubblewrap_killed_from_outside_is_a_fault_and_not_the_command_s_failure():
    class KillOnceStarted:
        def is_set(self):
            children = psutil.Process().children(recursive=True)
            if any(child.name() == "sleep" for child in children):
                next(child for child in children if child.name() == "bwrap").kill()
            return False

    with pytest.raises(SandboxFault), get_backend("bubblewrap").open(SandboxPlan()) as sandbox:
        sandbox.run(Command(["sleep", "60"], stop=KillOnceStarted()))


@pytest.mark.parametrize(
    "chosen",
    [
        pytest.param("bubblewrap and not limit", id="most"),
        pytest.param("bubblewrap and limit", id="limits", marks=pytest.mark.slow),
    ],
)
def test_the_contract_holds_for_an_ordinary_user(chosen):
    options = ["-q", "-p", "no:cacheprovider", "-k", chosen]
    result = as_ordinary_user([sys.executable, "-m", "pytest", *options, "tests/sandboxes/backends/test_contract.py"])
    assert result.returncode == 0, result.stdout + result.stderr
