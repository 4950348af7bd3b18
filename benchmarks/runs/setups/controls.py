"""The two controls: `reference`, which applies the reference patch, and `nothing`, which changes nothing.

They use the same sandbox and patch capture as an agent, so they show that a task can be both passed and failed.
"""

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from sandboxes.agents import AgentRun
from sandboxes.protocol import Command
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.patches import APPLY_COMMAND

# The outcome that each control must get on every task.
CONTROLS = {"reference": grader.Outcome.PASSED, "nothing": grader.Outcome.FAILED}


def run_control(bench: Workbench, blueprint: Blueprint, name: str) -> AgentRun:
    """Runs the control `reference` or `nothing` in an agent's sandbox, and returns its output and its patch."""
    command = Command(["true"])
    if name == "reference":
        command = Command(["sh", "-c", APPLY_COMMAND], stdin=grader.reference_patch(bench, blueprint))
    with bench.open_agent_sandbox() as agent_sandbox:
        return AgentRun(agent_sandbox.sandbox.run(command), agent_sandbox.capture())
