"""Captures the changes in a sandbox's work tree as a patch, without trusting the git repository in there."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from fullbench.host.git import VERBATIM_ATTRIBUTES, encode_path
from sandboxes.protocol import Command, CommandResult, Sandbox

# A read-only git folder whose one commit is the tree that the sandbox started with.
BASE_DIR = "/opt/base"
# Outside any repository, git applies a patch byte for byte, whatever .gitattributes says.
APPLY_COMMAND = "GIT_DIR=/nonexistent git apply --whitespace=nowarn"

# It uses a git folder of its own, on a fresh tmpfs, so nothing that the agent configured is read or run.
# It changes the mode only of what it cannot read, since on an overlay every chmod copies its file.
_CAPTURE_SCRIPT = f"""
export HOME=/nonexistent GIT_CONFIG_NOSYSTEM=1 GIT_DIR=/dev/shm/git GIT_WORK_TREE=$PWD
mkdir -p $GIT_DIR/objects/info $GIT_DIR/info
cp -R {BASE_DIR}/HEAD {BASE_DIR}/refs {BASE_DIR}/index $GIT_DIR
chmod -R u+w $GIT_DIR
echo {BASE_DIR}/objects >$GIT_DIR/objects/info/alternates
printf %s '{VERBATIM_ATTRIBUTES}' >$GIT_DIR/info/attributes
cat >$GIT_DIR/info/exclude
find . -type d ! -perm -700 -exec chmod u+rwx {{}} \\; -o -type f ! -perm -600 -exec chmod u+rw {{}} + || true
find . -mindepth 1 \\( -name .git -o ! \\( -type f -o -type d -o -type l \\) \\) -prune -exec rm -rf {{}} +
force=$1; shift
git -c core.trustctime=false add --all --ignore-errors $force || test $? = 1
test $# = 0 || git ls-files -z --others --exclude-from=$GIT_DIR/info/exclude -- "$@" | git update-index --add -z --stdin
git diff-index --cached --patch --binary --full-index --no-renames HEAD
"""


def capture(
    sandbox: Sandbox, ignore: Iterable[str], captured: Iterable[str] = (), *, everything: bool = False
) -> CommandResult:
    """Runs a command in the sandbox that prints the patch from the commit in BASE_DIR to the work tree.

    Returns the command's result, and deletes every .git in the work tree. A new file that matches a glob in `captured`
    is included even if .gitignore matches it, unless a pattern in `ignore` also does. With `everything`, all ignored
    files are included.
    """
    pathspecs = [os.fsdecode(encode_path(f":(glob){glob}")) for glob in captured]
    argv = ["sh", "-ec", _CAPTURE_SCRIPT, "capture", "--force" if everything else "", *pathspecs]
    return sandbox.run(Command(argv, stdin="".join(f"{line}\n" for line in ignore).encode(), seconds=300))


def add_history(base: Path, work: Path, ignore: Iterable[str]) -> None:
    """Makes a work tree a repository, by copying in the git folder `base`, and has it ignore these patterns."""
    shutil.copytree(base, work / ".git")
    (work / ".git/info/exclude").write_text("".join(f"{line}\n" for line in ignore), encoding="utf-8")
