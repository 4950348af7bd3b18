"""The prompt that an agent is given. Its text is part of every setup's identity, so changing it makes new setups."""

import re
from collections.abc import Sequence

from benchmarks.tasks.definitions import Definition

PROMPT = """The repository in your working directory needs the change described below. Make it by editing files.

The project's dependencies are installed and its tests can be run. There is no network, and nobody to answer \
questions. Your work is judged by tests that you cannot see; changes to tests and to test settings are ignored.

{statement}
"""
_TASK_PLACEHOLDER = "{{task}}"
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def build_template(custom_opening: str, instructions: str, hosts: Sequence[str]) -> str:
    """Returns the prompt template for an evaluation's step, made from the standard prompt.

    `custom_opening` replaces the first paragraph, `hosts` are named as reachable, and `instructions` are appended.
    """
    default_opening, rules, _ = PROMPT.split("\n\n")
    if hosts:
        rules = rules.replace("There is no network, and", f"Only {', '.join(hosts)} can be reached, and there is")
    task = "" if "task" in PLACEHOLDER.findall(custom_opening) else _TASK_PLACEHOLDER
    paragraphs = [custom_opening or default_opening, rules, task, instructions]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph.strip()) + "\n"


def render_prompt(definition: Definition, template: str = "", previous_message: str = "") -> str:
    """Returns the prompt that an agent gets for a task, from `template` or else from the standard prompt.

    {{task}} becomes the task's statement, and {{previous}} becomes `previous_message`, the last message of a pipeline's
    previous step. They are filled in one pass, so a placeholder inside either text is left as it is. Any advice from
    the task's harness is appended.
    """
    template = template or PROMPT.format(statement=_TASK_PLACEHOLDER)
    values = {"task": definition.statement, "previous": previous_message}
    prompt = PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
    advice = definition.blueprint.harness.advice
    return f"{prompt}\n{advice}\n" if advice else prompt
