"""Carries what a test runner has compiled from one sandbox to the next.

Only validation uses it, where all the code is upstream's. An agent's patch is always graded from nothing.
"""

from sandboxes.protocol import MB, OUT_DIR, Command, Sandbox

# This variable names the file that a runner may read at its start and write at its end. It is unset during grading.
VARIABLE = "FULLBENCH_COMPILE_CACHE"

_NAME = "compile-cache"
_PATH = f"{OUT_DIR}/{_NAME}"
_MAX_BYTES = 64 * MB


class CompileCache:
    """The content of a runner's cache file, which the host keeps in memory and never parses.

    Some compilers keep only one version of each file. So there is one content for runs on the base tree, and one for
    runs on a patched tree.
    """

    def __init__(self) -> None:
        self._contents: dict[bool, bytes] = {}

    def copy_into(self, sandbox: Sandbox, is_patched: bool) -> dict[str, str]:
        """Puts the file in a sandbox, if a runner has written it. Returns the variables that tell a runner where."""
        content = self._contents.get(is_patched) or self._contents.get(not is_patched)
        if content and not sandbox.run(Command(["sh", "-c", f"cat >{_PATH}"], stdin=content)).ok:
            return {}
        return {VARIABLE: _PATH}

    def update_from(self, sandbox: Sandbox, is_patched: bool) -> None:
        """Keeps the file that a runner left in a sandbox, unless it is too large."""
        content = sandbox.read(_NAME, _MAX_BYTES + 1)
        if content and len(content) <= _MAX_BYTES:
            self._contents[is_patched] = content
