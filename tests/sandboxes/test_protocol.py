"""A task's definition may come from a stranger, so nothing that it names may reach the host."""

import pytest

from fullbench.errors import Fault
from sandboxes.builds import toolchains
from sandboxes.protocol import Command, SandboxPlan


@pytest.mark.parametrize("name", ["../x", "/tmp/x"])
def test_a_plan_cannot_name_a_file_outside_its_folder(name):
    with pytest.raises(Fault):
        SandboxPlan(files={name: ""})


def test_a_variable_cannot_add_options_to_a_backend():
    with pytest.raises(Fault):
        Command(["true"], {"A": "b\0--bind\0/\0/"})


@pytest.mark.parametrize("toolchain", ["../x=1", "https://example.invalid/x::python=3"])
def test_a_toolchain_cannot_name_a_path_or_another_channel(toolchain):
    with pytest.raises(Fault):
        toolchains.layers([toolchain])
