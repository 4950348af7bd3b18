"""Takes each test binary that `go test` has built, and handles it in a fork of the runner.

Starting a new Python for each package would take longer than most packages' tests do. So the -exec program is the
shell script `test_exec.sh`, which sends its process id to this server. The server reads the test binary's arguments,
folder and variables from that process.
"""

import os
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

# The script's own arguments are `sh`, its path and the server's folder.
_SCRIPT_ARGUMENT_COUNT = 3


@contextmanager
def serve(handle: Callable[[list[str]], None]) -> Iterator[str]:
    """Yields a value for the -exec flag of `go test`. Within the block, `handle` gets each test binary's command line.

    It is called in a process of its own, with the folder and the variables that go would give the binary.
    """
    folder = Path(tempfile.mkdtemp())
    os.mkfifo(folder / "requests")
    server = _fork(partial(_accept_requests, folder, handle))
    try:
        yield f"sh /fullbench/test_exec.sh {folder}"
    finally:
        os.kill(server, signal.SIGKILL)
        os.waitpid(server, 0)


def _accept_requests(folder: Path, handle: Callable[[list[str]], None]) -> None:
    # With this, the forks leave no zombies.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # The pipe is opened for writing too, so that it does not end when a script closes it.
    with open(folder / "requests", "r+b", buffering=0) as requests:
        for line in requests:
            _fork(partial(_handle_request, folder, int(line), handle))


def _handle_request(folder: Path, script_id: int, handle: Callable[[list[str]], None]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pipe = folder / str(script_id)
    # The script waits while this is open, and go keeps the binary while the script waits.
    with pipe.open("wb"):
        pipe.unlink()
        os.chdir(f"/proc/{script_id}/cwd")
        for variable in _read_strings(f"/proc/{script_id}/environ"):
            name, _, value = variable.partition("=")
            os.environ[name] = value
        handle(_read_strings(f"/proc/{script_id}/cmdline")[_SCRIPT_ARGUMENT_COUNT:])


def _read_strings(path: str) -> list[str]:
    """Returns the strings in a file in which each ends with a NUL byte."""
    return os.fsdecode(Path(path).read_bytes()).split("\0")[:-1]


def _fork(call: Callable[[], None]) -> int:
    """Makes a call in a child process, which ends with the call. Returns the child's process id."""
    if child := os.fork():
        return child
    try:
        call()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
