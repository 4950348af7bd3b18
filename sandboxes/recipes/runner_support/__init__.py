"""Code that the test runners of compiled languages share, and the functions that put such a runner into a harness.

A runner is standard-library Python in its recipe's `runtime/` folder. It imports its neighbours, `reporting` and
`watched_process` by their full names, so that mypy and unit tests can follow the imports. In a sandbox all of these
files lie side by side in /fullbench, and `program_files` shortens the imports to match.

These files are copied into harnesses, so any edit to them changes the digest of every task that is validated later.
"""

import re

from sandboxes.protocol import FILES_DIR
from sandboxes.recipes.project_files import read_resource

_SHARED_MODULES = ("reporting.py", "watched_process.py")
_IMPORT = re.compile(r"(?m)^from sandboxes\.recipes\.(?:\w+\.runtime|runner_support)(?:\.(\w+))? import ")


def program_files(package: str, *names: str) -> dict[str, str]:
    """Returns the named Python files of a recipe's `runtime` package, and the shared modules, as texts by name.

    The result suits `Harness.files`, `Environment.lock` and the files of an online build.
    """
    sources = {name: read_resource(__name__, name) for name in _SHARED_MODULES}
    sources |= {name: read_resource(package, name) for name in names}
    return {name: _IMPORT.sub(_short_import, source) for name, source in sources.items()}


def program_command(name: str, *arguments: str) -> tuple[str, ...]:
    """Returns the command that runs one of the `program_files`. The environment must have the Python toolchain.

    The program can import only the standard library and its neighbours, whatever the work tree or a variable holds.
    """
    return ("/opt/python/bin/python", "-E", "-S", "-B", f"{FILES_DIR}/{name}", *arguments)


def _short_import(match: re.Match[str]) -> str:
    return f"from {match[1]} import " if match[1] else "import "
