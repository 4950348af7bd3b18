"""What an agent is told."""

import re
from collections.abc import Sequence

from benchmarks.tasks.definitions import Definition

PROMPT = """The repository in your working directory needs the change described below. Make it by editing files.

The project's dependencies are installed and its tests can be run. There is no network, and nobody to answer \
questions. Your work is judged by tests that you cannot see; changes to tests and to test settings are ignored.

{statement}
"""
TASK = "{{task}}"
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def build_template(own: str, instructions: str, hosts: Sequence[str]) -> str:
    """An evaluation's. One of its own takes the place of our first paragraph."""
    opening, rules, _ = PROMPT.split("\n\n")
    if hosts:
        rules = rules.replace("There is no network, and", f"Only {', '.join(hosts)} can be reached, and there is")
    has_task = "task" in PLACEHOLDER.findall(own)
    parts = [own or opening, rules, "" if has_task else TASK, instructions]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def render_prompt(definition: Definition, own: str = "", previous: str = "") -> str:
    """It is filled in once, so what a task or an earlier step says stays text."""
    advice, values = definition.blueprint.harness.advice, {"task": definition.statement, "previous": previous}
    text = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), own or PROMPT.format(statement=TASK))
    return text + (f"\n{advice}\n" if advice else "")
