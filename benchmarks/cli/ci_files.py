"""Writes the workflow that runs `fullbench compare` on each pull request that changes an agent file."""

import json
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from django.template.loader import render_to_string

from benchmarks.cli import checkouts
from benchmarks.evaluations.config.contexts import ContextReader
from benchmarks.evaluations.config.evaluation_file import ContextSource
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from sandboxes.clients import CLIENTS
from sandboxes.harness import path_matcher
from sandboxes.providers.table import PUBLIC_PROVIDERS

PATHS = {"github": ".github/workflows/fullbench.yml", "gitlab": ".gitlab/fullbench.yml"}
_PACKAGE_ADVICE = "set the variable FULLBENCH_PACKAGE to what pip should install Fullbench from"
ADVICE = {
    "github": f"In the repository's settings, add your provider's key as a secret, and {_PACKAGE_ADVICE}.",
    "gitlab": f"Include it from .gitlab-ci.yml. Add your provider's key as a masked variable, and {_PACKAGE_ADVICE}.",
}


def write_workflow(root: Path, forge: str) -> Path:
    """Writes a forge's workflow in a checkout, and returns its path. Refuses to replace one that differs."""
    evaluations = sorted(
        path.stem for path in (root / checkouts.FOLDER).iterdir() if path.suffix in checkouts.YAML_SUFFIXES
    )
    context = {
        # A JSON string is a safely quoted YAML value.
        "evaluation": json.dumps(next((name for name in evaluations if name != "benchmark"), "first")),
        "paths": [json.dumps(glob) for glob in [*_agent_file_globs(), *_imported_files(root)]],
        "key_variables": [provider.key_variable for provider in PUBLIC_PROVIDERS.values()],
    }
    text = render_to_string(f"evaluations/ci/{forge}.yml", context)
    path = root / PATHS[forge]
    if path.exists() and path.read_text(encoding="utf-8", errors="replace") != text:
        raise Refusal(
            Code.ALREADY_EXISTS,
            f"{checkouts.display_path(path)} exists already.",
            "Delete it to have it written again.",
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def _agent_file_globs() -> list[str]:
    """Returns globs for the files that any shipped client reads. A client's whole folder stands for what is in it."""
    globs = set()
    for client in CLIENTS.values():
        for pattern in (
            *client.conventions.context_patterns,
            *(f"/{path}" for path in client.conventions.mcp_settings),
        ):
            top, slash, _ = pattern.removeprefix("/").partition("/")
            if not pattern.startswith("/"):
                globs.add(f"**/{pattern}")
            elif slash and top != ".github":
                globs.add(f"{top}/**/*")
            else:
                globs.add(pattern[1:] + ("**/*" if pattern.endswith("/") else ""))
    return sorted(globs)


def _imported_files(root: Path) -> list[str]:
    """Returns the files that the checkout's agent files import, and the scripts of its MCP servers."""
    paths: set[str] = set()
    for client in CLIENTS.values():
        # `fullbench compare` reports agent files that cannot be read.
        with suppress(Refusal):
            context = ContextReader(None, root).read(ContextSource(folder="."), client)
            paths.update(filterfalse(path_matcher(client.conventions.context_patterns), context.files))
    return sorted(paths)
