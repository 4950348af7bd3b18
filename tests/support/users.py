"""Runs a program as an ordinary user, when the tests themselves run as root."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOBODY = 65534
DROP = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if os.geteuid() == 0 else []


def as_ordinary_user(argv):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "XDG_", "TEST_"))}
    if not DROP:
        return subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)
    home = Path("/var/tmp/fullbench-tests-ordinary-user")
    home.mkdir(mode=0o700, exist_ok=True)
    os.chown(home, NOBODY, NOBODY)
    # Python or the checkout may be inside root's own folders, so in a private view those are opened up.
    needed = [ROOT, Path(sys.base_prefix).resolve()]
    closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & 0o001}
    view = [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    for path in needed:
        view += ["--dir", path, "--ro-bind", path, path]
    env |= {"HOME": str(home), "USER": "nobody", "LOGNAME": "nobody", "TMPDIR": str(home)}
    command = ["bwrap", "--dev-bind", "/", "/", *view, "--chdir", ROOT, *DROP, *argv]
    return subprocess.run(command, env=env, capture_output=True, text=True)
