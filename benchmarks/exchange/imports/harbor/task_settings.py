"""Reads a Harbor task's own settings: the values in its task.toml, and its Dockerfile."""

import re
from typing import Any

from benchmarks.exchange import parsing
from benchmarks.exchange.task_files import Files
from fullbench.util.text import one_line
from sandboxes.recipes.project_files import dict_at

# The parsed task.toml. Any value in it may have the wrong type.
Settings = dict[str, Any]

DOCKERFILE = "environment/Dockerfile"


def number(settings: Settings, table: str, key: str, *, default: int, maximum: int) -> int:
    """Returns a value from a table of task.toml as a whole number, at most `maximum`.

    Returns `default` if the value is missing, is not a number or is below 1.
    """
    value = dict_at(settings, table).get(key)
    return round(min(value, maximum)) if isinstance(value, int | float) and value >= 1 else default


def variables(settings: Settings, table: str) -> dict[str, str]:
    """Returns the environment variables in the `env` key of a table of task.toml.

    Harbor would read a value such as ${NAME:-default} from the host's environment. Here the default is always used.
    """
    return {
        name: re.sub(r"\$\{\w+:-([^}\n]{0,1000})\}", r"\1", str(value))
        for name, value in dict_at(settings, table, "env").items()
        if re.fullmatch(r"\w+", name)
    }


def has_image(files: Files, settings: Settings) -> bool:
    return DOCKERFILE in files or bool(dict_at(settings, "environment").get("docker_image"))


def dockerfile(files: Files, settings: Settings) -> str:
    """Returns the text of a Harbor task's Dockerfile, or of one that starts from its `docker_image` if it has none.

    If task.toml sets a working folder, a WORKDIR line for it is added at the end.
    """
    environment = dict_at(settings, "environment")
    if DOCKERFILE in files:
        text = parsing.decode_file(files[DOCKERFILE].content, "Dockerfile").rstrip()
    else:
        text = f"FROM {one_line(str(environment['docker_image']))}".rstrip()
    if environment.get("workdir"):
        text += f"\nWORKDIR {one_line(str(environment['workdir']))}"
    return text
