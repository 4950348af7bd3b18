"""Turns an evaluation into comparisons of the checkout's agent files with a base commit's, one for each setup."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.evaluations.config import contexts
from benchmarks.evaluations.config.contexts import ContextReader
from benchmarks.evaluations.config.evaluation_file import Block, ContextSource, EvaluationFile, Step
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.workspace_clients import WorkspaceClients
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_list
from fullbench.util.yaml_files import dump_yaml
from fullbench.workspaces.models import Member

# These end the names of a comparison's two setups.
BASE = "base"
CHANGE = "change"


@dataclass(frozen=True)
class Comparison:
    """An evaluation of one setup twice: first with the base's agent files, and then with the checkout's."""

    text: str
    # The setup, as a person would name it.
    label: str
    # The files and servers that its client is given, and that differ. With none, there is nothing to run.
    differences: tuple[str, ...]


def list_comparisons(member: Member, file: EvaluationFile, base: str, checkout: Path) -> list[Comparison]:
    """Returns a comparison for each of an evaluation's setups, less its contexts and controls."""
    clients = WorkspaceClients(member.workspace)
    reader = ContextReader(None, checkout)
    comparisons = []
    takes_context = False
    for block in file.blocks:
        if block.tool in CONTROLS:
            continue
        steps = block.all_steps()
        # A step's `files` say which of the checkout's files matter to it.
        named = [tuple(dict.fromkeys(name for each in step.context.values() for name in each.files)) for step in steps]
        differences: list[str] = []
        for step, files in zip(steps, named, strict=True):
            client = clients.find(step.tool)
            if not client:
                raise Refusal(
                    Code.BAD_YAML, f"{step.tool[:60]!r} is not a known tool.", "Run `fullbench evaluation validate`."
                )
            before, after = (reader.read(place, client) for place in _places(base, files))
            differences += contexts.list_differences(before, after)
            takes_context |= bool(files or client.conventions.context_patterns or client.conventions.mcp_settings)
        for combination in product(*map(_single_valued, steps)):
            blocks = [_with_context(block, combination, named, base, side) for side in (BASE, CHANGE)]
            text = dump_yaml(file.as_json() | {"blocks": blocks})
            comparisons.append(Comparison(text, _label(block, combination), tuple(dict.fromkeys(differences))))
    if not comparisons:
        raise Refusal(Code.USAGE, "The evaluation has only controls, so there is nothing to compare.")
    if not takes_context:
        raise Refusal(
            Code.USAGE,
            "No agent of the evaluation reads any agent file, so no change could be measured.",
            "Name the files that yours reads as `instruction_files`, in its manifest.",
        )
    return comparisons


def describe_unchanged(base: str, checkout: Path) -> str:
    """Returns the sentence for a checkout in which no comparison has a difference."""
    if unread := ContextReader(None, checkout).list_changed_agent_files(base):
        listed = format_list(unread, 3)
        return f"{listed} changed since {base}, but no agent of the evaluation reads that, so nothing was run."
    return f"No agent file has changed since {base}, so nothing was run."


def _label(block: Block, steps: tuple[dict[str, Any], ...]) -> str:
    return block.name or f"{steps[-1].get('tool')}:{steps[-1].get('model')}"


def _places(base: str, files: tuple[str, ...]) -> tuple[ContextSource, ContextSource]:
    return ContextSource.model_construct(ref=base, files=files), ContextSource(folder=".", files=files)


def _single_valued(step: Step) -> Iterator[dict[str, Any]]:
    """Yields a step's keys once for each combination of its lists, with no context."""
    axes = {axis: values for axis, values in step.axes().items() if axis != "context"}
    for values in product(*axes.values()):
        keys = step.model_dump(mode="json", exclude={"context", "steps", "hosts"})
        for axis, value in zip(axes, values, strict=True):
            if axis.startswith("options."):
                keys["options"][axis.removeprefix("options.")] = value
            elif value:
                keys[axis] = {value: step.instructions[value]} if axis == "instructions" else value
        yield keys


def _with_context(
    block: Block, steps: tuple[dict[str, Any], ...], named: list[tuple[str, ...]], base: str, side: str
) -> dict[str, Any]:
    with_contexts = [
        {**keys, "context": {side: _places(base, files)[side == CHANGE].as_json()}}
        for keys, files in zip(steps, named, strict=True)
    ]
    label = _label(block, steps)
    keys = {"steps": with_contexts} if block.steps else with_contexts[0]
    return {**keys, "name": f"{label[:50]} ({side})", **({"hosts": list(block.hosts)} if block.hosts else {})}
