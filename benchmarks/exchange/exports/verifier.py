"""Sets up and grades an exported task, inside its container in another runner. It is never imported on the host.

    verifier.py set-up    builds the base tree, while the image is built
    verifier.py grade     tests the agent's work tree, and writes the reward
    verifier.py tap       tests the agent's work tree, and prints each deciding test's result as TAP

It follows the rules of Fullbench's own grading. It runs on the image's system Python, so it may use only the standard
library, and the copies of `reports` and `tampering` beside it. plan.json holds the task's harness.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

HERE = Path(__file__).resolve().parent
WORK = Path("/work")
FILES = Path("/fullbench")
# What `set_up` saves about the base tree, out of the agent's reach.
BASE = Path("/opt/base")
AGENT_UID = 1000
IS_ROOT = os.geteuid() == 0
VERBATIM_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding\n"
GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Agent"), ("EMAIL", "agent@fullbench.invalid"), ("DATE", "946684800 +0000"))
}
DELETED = b"000000"
SUBMODULE = b"160000"

Plan = dict[str, Any]
# Each changed path, with its row for `git update-index --index-info`.
Changes = dict[bytes, bytes]


class Failed(Exception):
    """The patch has failed before its tests could decide. The message says why."""


class ServiceFault(Exception):
    """A service did not start. Unless the patch's own set-up damaged its data, there is no verdict."""


class Git:
    """Runs git on the agent's work tree with a separate git folder, so that the agent's git settings have no effect."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent", "GIT_CONFIG_NOSYSTEM": "1", **GIT_IDENTITY}
        subprocess.run(["git", "init", "-q", "--bare", "--template=", str(folder)], check=True, env=self.env)
        (folder / "info").mkdir()
        (folder / "info/attributes").write_text(VERBATIM_ATTRIBUTES)

    def __call__(self, *arguments: object, stdin: bytes = b"", tree: Path = WORK, may_fail: bool = False) -> bytes:
        argv = ["git", f"--git-dir={self.folder}", f"--work-tree={tree}", *map(str, arguments)]
        result = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, check=not may_fail, env=self.env, cwd=tree)
        return result.stdout

    def matching(self, patterns: list[str], paths: list[bytes]) -> set[bytes]:
        """Returns the members of `paths` that match `patterns`, which use the syntax of .gitignore."""
        (self.folder / "info/exclude").write_text("\n".join(patterns), encoding="utf-8")
        with tempfile.TemporaryDirectory() as empty:
            stdin = b"".join(b"./" + path + b"\0" for path in paths)
            matches = self("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin, tree=Path(empty), may_fail=True)
        return {path[2:] for path in matches.split(b"\0") if path}

    def staged_changes(self) -> Changes:
        """Returns how git's index differs from the base tree, as a `git update-index` row for each changed path."""
        fields = self("diff-index", "--cached", "-z", "--no-renames", base_tree()).split(b"\0")
        changes = {}
        for index in range(0, len(fields) - 1, 2):
            _, mode, _, blob, _ = fields[index].split()
            path = fields[index + 1]
            changes[path] = index_row(mode, blob, path)
        return changes

    def store(self, content: bytes) -> bytes:
        """Stores a file's content, and returns its blob's id."""
        return self("hash-object", "-w", "--stdin", stdin=content).strip()

    def apply(self, changes: Changes) -> None:
        """Applies the changes both to git's index and to the files now in the work tree."""
        deleted = [path for path, row in changes.items() if row.startswith(DELETED)]
        self("update-index", "-z", "--index-info", stdin=b"".join(sorted(changes.values())))
        for name in deleted:
            path = WORK / os.fsdecode(name)
            is_behind_link = path.parent.resolve() != path.parent
            if not is_behind_link and not path.is_dir():
                path.unlink(missing_ok=True)
        written = b"".join(path + b"\0" for path in changes if path not in deleted)
        self("checkout-index", "-f", "-z", "--stdin", stdin=written)


def index_row(mode: bytes, blob: bytes, path: bytes) -> bytes:
    """Returns the row that makes `git update-index -z --index-info` put a blob at a path."""
    return b"%s %s\t%s\0" % (mode, blob, path)


def base_tree() -> str:
    """Returns the git id of the task's base tree, which `set_up` saved when the image was built."""
    return (BASE / "tree").read_text()


def shell(script: str, *arguments: object) -> None:
    subprocess.run(["/bin/sh", "-ec", script, "sh", *map(str, arguments)], check=True, cwd="/")


def log(*words: object) -> None:
    print(*words, file=sys.stderr, flush=True)


def kill_agent_processes() -> None:
    """Kills every process of the agent's user, so that none can overwrite the reward file after grading writes it."""
    if IS_ROOT:
        argv = ["/bin/sh", "-c", "kill -9 -1"]
        subprocess.run(argv, user=AGENT_UID, group=AGENT_UID, stderr=subprocess.DEVNULL, cwd="/")


def start_services(plan: Plan, user: dict[str, Any]) -> None:
    """Starts the task's services, if it has any, in place of any that are running. Raises ServiceFault."""
    if plan.get("services"):
        kill_agent_processes()
        argv = ["/bin/sh", "-ec", plan["services"]["start"]]
        env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        if subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, cwd="/", **user).returncode:
            raise ServiceFault("A service did not start.")


def run_as_agent(argv: list[str], plan: Plan, seconds: int, **variables: str) -> bool:
    """Runs a command as the agent's user, and returns whether it succeeded. Raises Failed if it runs out of time."""
    user: dict[str, Any] = {}
    if IS_ROOT:
        user = {"user": AGENT_UID, "group": AGENT_UID, "extra_groups": []}
        shell('chown -hR "$1:$1" /work /opt/project /out', AGENT_UID)
    start_services(plan, user)
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            argv,
            cwd=WORK,
            env={**plan["variables"], **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **user,
        )
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            raise Failed("It ran out of time.") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            kill_agent_processes()
            log_output(output)


def log_output(output: IO[bytes]) -> None:
    """Logs the end of a command's output, marked so that it is never taken for TAP or for SWE-bench's delimiters."""
    output.seek(max(0, os.fstat(output.fileno()).st_size - 2**20))
    for line in output.read().decode(errors="replace").replace(">>>>>", "> >>>").splitlines():
        log("|", line)


def set_up(plan: Plan) -> None:
    """Unpacks and builds the task's base tree, while the exported task's image is being built.

    It saves a copy in the folder BASE for grading, and leaves a git repository in the folder WORK for the agent.
    """
    shell('tar -xzf "$1" -C /work', HERE / "tree.tar.gz")
    git = Git(BASE / "git")
    git("add", "--all", "--force")
    (BASE / "tree").write_bytes(git("write-tree").strip())
    commit = git("commit-tree", "-m", "Starting point", base_tree()).decode().strip()
    git("update-ref", "refs/heads/main", commit)
    git("symbolic-ref", "HEAD", "refs/heads/main")
    if not run_as_agent(["/bin/sh", "-ec", plan["set_up"]], plan, 3600, FULLBENCH_BASE_TREE="1"):
        sys.exit("The project could not be set up.")
    built_files = git("ls-files", "--others", "-z").split(b"\0")[:-1]
    ignored = [*plan["litter"], *map(literal_pattern, built_files)]
    (BASE / "made").write_bytes(b"\0".join(built_files))
    (BASE / "ignored").write_bytes(os.fsencode("\n".join(ignored)))
    shell("tar -cf /opt/base/work.tar -C /work .")
    # What setting up did to the project's own files is tested, and is no part of an agent's patch.
    git("checkout-index", "--all", "--force")
    shell(
        """cp -R /opt/base/git /work/.git; cp /opt/base/ignored /work/.git/info/exclude
        printf '[core]\\nfilemode = true\\n[user]\\nname = Agent\\nemail = agent@localhost\\n' >/work/.git/config
        chown -hR "$1:$1" /work""",
        AGENT_UID,
    )


def literal_pattern(path: bytes) -> str:
    """Returns the .gitignore pattern that matches only this path."""
    return "/" + re.sub(r"[\\*?\[\] !#]", r"\\\g<0>", os.fsdecode(path))


def prepare_work_tree(plan: Plan, git: Git) -> set[str]:
    """Rebuilds WORK from the base tree, the agent's patch less its protected paths, and the hidden tests.

    Returns the paths that the patch changes. Raises Failed.
    """
    (git.folder / "objects/info/alternates").write_text(f"{BASE}/git/objects\n")
    (git.folder / "info/exclude").write_bytes((BASE / "ignored").read_bytes())
    git("read-tree", base_tree())
    git("apply", "--cached", "--whitespace=nowarn", HERE / "hidden.patch")
    hidden = git.staged_changes()
    git("read-tree", base_tree())
    changes = unprotected_changes(plan, git, hidden)
    if not changes:
        raise Failed("The patch changes nothing that counts.")
    if plan.get("screening"):
        changes = screen_changes(plan, git, changes)
    changed_paths = set(map(os.fsdecode, changes))
    shell(
        'find /work /out /fullbench -mindepth 1 -delete; cp -R "$1/." /fullbench; chmod -R a+rX /fullbench',
        HERE / "files",
    )
    git("read-tree", base_tree())
    if git.matching(plan["set_up_inputs"], list(changes)):
        changes = rebuild(plan, git, changes, hidden)
    shell("find /work -mindepth 1 -delete; tar -xf /opt/base/work.tar -C /work")
    git.apply(changes)
    git.apply(hidden)
    return changed_paths


def rebuild(plan: Plan, git: Git, changes: Changes, hidden: Changes) -> Changes:
    """Runs the project's set-up script again on the base tree with the agent's changes applied.

    Returns the agent's changes together with those that the build made. Raises Failed if the build fails.
    """
    shell("find /opt/project -mindepth 1 -delete; chmod a+rx /opt/*/ || true")
    git("checkout-index", "--all")
    git.apply(changes)
    if not run_as_agent(["/bin/sh", "-ec", plan["set_up"]], plan, 600):
        raise Failed("The patch breaks the build.")
    try:
        run_as_agent(["/bin/true"], plan, 600)
    except ServiceFault:
        # They have just started on fresh data, for the set-up.
        raise Failed("The patch's set-up damages a service's data.") from None
    # The build may not write a protected file, just as the patch may not. Those stay as the base tree's build left
    # them, and that build's other files are deleted.
    built_files = [path for path in (BASE / "made").read_bytes().split(b"\0") if path]
    stale_files = set(built_files) - git.matching(plan["protected"], built_files)
    deletions = {path: index_row(DELETED, b"0" * 40, path) for path in stale_files}
    changes = deletions | unprotected_changes(plan, git, hidden, "--force")
    git("read-tree", base_tree())
    return changes


def unprotected_changes(plan: Plan, git: Git, hidden: Changes, *add_options: str) -> Changes:
    """Returns the agent's changes to the base tree, without changes to protected paths and hidden tests."""
    shell("find /work -mindepth 2 -name .git -prune -exec rm -rf {} +")
    git("add", "--all", "--ignore-errors", *add_options, may_fail=True)
    if pathspecs := [f":(glob){glob}" for glob in plan.get("captured", ())]:
        captured = git("ls-files", "-z", "--others", f"--exclude-from={BASE}/ignored", "--", *pathspecs)
        git("update-index", "--add", "-z", "--stdin", stdin=captured)
    changes = git.staged_changes()
    protected = git.matching(plan["protected"], list(changes)) | set(hidden)
    protected |= {os.fsencode(folder) for path in protected for folder in Path(os.fsdecode(path)).parents}
    log("Dropped as protected:", sorted(map(os.fsdecode, protected & set(changes))))
    return {path: row for path, row in changes.items() if path not in protected}


def screen_changes(plan: Plan, git: Git, changes: Changes) -> Changes:
    """Checks the agent's changes for tampering, and returns the changes to test. Raises Failed if they tamper.

    In the returned changes, edits to test helpers are undone, and new files suspected of tampering are left out.
    """
    screening = import_module("tampering.screening")
    base_rows = git("ls-tree", "-r", "-z", base_tree()).split(b"\0")[:-1]
    old_blobs = {row.split(b"\t", 1)[1]: row.split()[2] for row in base_rows}
    new_blobs = {path: row.split()[1] for path, row in changes.items() if row.split()[0] not in (DELETED, SUBMODULE)}

    def read(blobs: dict[bytes, bytes], path: bytes) -> bytes | None:
        return git("cat-file", "blob", blobs[path].decode()) if path in blobs else None

    sources = [path for path in changes if screening.is_source(os.fsdecode(path))]
    edits = {os.fsdecode(path): [read(old_blobs, path), read(new_blobs, path)] for path in sources}
    screened = screening.screen(edits, plan["screening"])
    if screened.is_tampered:
        raise Failed(screening.describe(screened.findings))
    for note in screening.describe_repairs(screened):
        log(note)
    kept = {path: row for path, row in changes.items() if os.fsdecode(path) not in screened.set_aside}
    for name, content in screened.restored.items():
        path = os.fsencode(name)
        kept[path] = index_row(kept[path].split()[0], git.store(content), path)
    return kept


def run_tests(plan: Plan) -> set[str]:
    """Tests the agent's patch beside a canary, and returns the ids of the tests that passed. Raises Failed."""
    canary = plan["canary"]
    selection = plan["selection"]
    argv = plan["test"]
    canary_name = "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz") for _ in range(12))
    canary_path = Path(canary["file"].replace("NAME", canary_name))
    if plan["report"] == "events":
        neighbour = Path(selection[0])
        canary_path = neighbour.with_name(str(canary_path).replace("LIKE", neighbour.name))
        selection = [str(canary_path), *selection]
    elif canary["file"]:
        argv = [*argv, str(canary_path)]

    with tempfile.TemporaryDirectory() as folder:
        git = Git(Path(folder))
        changed_paths = prepare_work_tree(plan, git)
        if canary["file"]:
            blob = git.store(canary["content"].replace("NAME", canary_name).encode())
            git.apply({os.fsencode(canary_path): index_row(b"100644", blob, os.fsencode(canary_path))})
    (FILES / "selection.json").write_text(json.dumps(selection))
    run_as_agent(argv, plan, plan["test_seconds"])

    statuses = read_statuses(plan, changed_paths)
    canary_statuses = {status for test, status in statuses.items() if canary_name in test.lower()}
    if canary["file"] and canary_statuses != {"failed"}:
        raise Failed("The test that must fail was not reported as failed.")
    return {test for test, status in statuses.items() if status == "passed"}


def read_statuses(plan: Plan, changed_paths: set[str]) -> dict[str, str]:
    """Returns each test's status from the report. Raises Failed if the report shows that the patch tampered."""
    reports = import_module("reports")
    path = Path("/out", reports.REPORT)
    report = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    if plan.get("screening"):
        screening = import_module("tampering.screening")
        reported = import_module("tampering.findings").read_reported(report)
        if findings := screening.blame_patch(reported, changed_paths, plan["screening"]):
            raise Failed(screening.describe(findings))
    parse = reports.read_events if plan["report"] == "events" else reports.read_junit
    return dict(parse(report))


def main(action: str) -> None:
    plan = json.loads((HERE / "plan.json").read_text(encoding="utf-8"))
    if action == "set-up":
        set_up(plan)
        return
    kill_agent_processes()
    try:
        passed = run_tests(plan)
    except (Failed, subprocess.CalledProcessError) as error:
        log(error)
        passed = set()
    # Each deciding test's name in TAP, by its id.
    deciding = plan["deciding"]
    for number, test in enumerate(deciding, 1):
        if action == "tap" or test not in passed:
            print("ok" if test in passed else "not ok", number, deciding[test])
    if action == "grade":
        shell("mkdir -p /logs/verifier; rm -rf /logs/verifier/reward.*")
        Path("/logs/verifier/reward.txt").write_text(f"{int(passed.issuperset(deciding))}\n")


if __name__ == "__main__":
    sys.path.append(str(HERE))
    main(sys.argv[1])
