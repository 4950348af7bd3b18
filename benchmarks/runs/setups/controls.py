"""The two entrants that need no key. They go through the agent's sandbox and the capture like any other."""

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from sandboxes.agents import AgentRun
from sandboxes.protocol import Command
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.patches import APPLY_COMMAND

# Each with the outcome that it must get.
CONTROLS = {"reference": "passed", "nothing": "failed"}


def run_control(bench: Workbench, blueprint: Blueprint, name: str) -> AgentRun:
    command = Command(["true"])
    if name == "reference":
        command = Command(["sh", "-c", APPLY_COMMAND], stdin=grader.reference_patch(bench, blueprint))
    with bench.open_agent_sandbox() as box:
        return AgentRun(box.sandbox.run(command), box.capture())
