"""Names and functions that the tests of evaluations share."""

import pytest

from benchmarks.evaluations import planner
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.runs.launch import launcher
from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document

# An evaluation of one setup. A test adds keys to its block by appending lines that are indented by four spaces.
ONE = "blocks:\n  - tool: codex\n    model: gpt-6.2-sol\n"
FOUR_SETUPS = """attempts: 2
blocks:
  - tool: codex
    model: [gpt-6.2-sol]
    version: ["3.10"]
    effort: [low, high]
    options:
      model_verbosity: [low, high]
    instructions:
      - |
        Be brief.
        Be right.
"""


def expand_matrix(workspace, text):
    document = Document(text, "e.yaml")
    return Matrix(document, evaluation_file.parse_evaluation(document), workspace, None).setups()


def start_evaluation(member, benchmark, text, name="e", idempotency_key=""):
    plan = planner.plan_evaluation(member, benchmark, name, text)
    return launcher.start_plan(member, plan, idempotency_key=idempotency_key)


def refusal_of(function, *arguments):
    with pytest.raises(Refusal) as refused:
        function(*arguments)
    return refused.value
