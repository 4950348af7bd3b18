"""Says how far a benchmark has come, and what to do next, for `fullbench status`, the pages' stepper and the tools.

Start at `sequence.py`, which puts the steps in order. `task_steps.py` has Mine, Specs and Validate, and `run_steps.py`
has Freeze, Run and Evaluate. Nothing here writes. The folder may import `benchmarks.evaluations` and what that imports.
"""

from benchmarks.lifecycle.steps.run_steps import current_run, evaluate_step, freeze_step, resume_command, run_step
from benchmarks.lifecycle.steps.sequence import all_steps, next_command, next_step
from benchmarks.lifecycle.steps.task_steps import OWN_COMMANDS, mine_step, specs_step, validate_step

__all__ = [
    "OWN_COMMANDS",
    "all_steps",
    "current_run",
    "evaluate_step",
    "freeze_step",
    "mine_step",
    "next_command",
    "next_step",
    "resume_command",
    "run_step",
    "specs_step",
    "validate_step",
]
