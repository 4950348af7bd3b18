"""Runs inside an exported task's container, on its system's Python. Never imported on the host.

verifier.py set-up    while the image is built
verifier.py grade     writes the reward
verifier.py tap       prints each deciding test's result
"""

from __future__ import annotations

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

HERE, WORK, BASE, FILES = Path(__file__).resolve().parent, Path("/work"), Path("/opt/base"), Path("/fullbench")
AGENT = 1000
IS_ROOT = os.geteuid() == 0
VERBATIM = "* -text -ident !eol !filter !diff !working-tree-encoding\n"
WHO = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Agent"), ("EMAIL", "agent@fullbench.invalid"), ("DATE", "946684800 +0000"))
}


class Failed(Exception):
    pass


def shell(script: str, *arguments: object) -> None:
    subprocess.run(["/bin/sh", "-ec", script, "sh", *map(str, arguments)], check=True, cwd="/")


class Git:
    """On the work tree, with a folder of its own, so that nothing which an agent configured is read or run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent", "GIT_CONFIG_NOSYSTEM": "1", **WHO}
        subprocess.run(["git", "init", "-q", "--bare", "--template=", str(folder)], check=True, env=self.env)
        (folder / "info").mkdir()
        (folder / "info/attributes").write_text(VERBATIM)

    def __call__(self, *arguments: object, given: bytes = b"", tree: Path = WORK, may_fail: bool = False) -> bytes:
        argv = ["git", f"--git-dir={self.folder}", f"--work-tree={tree}", *map(str, arguments)]
        return subprocess.run(
            argv, input=given, stdout=subprocess.PIPE, check=not may_fail, env=self.env, cwd=tree
        ).stdout

    def matching(self, patterns: list[str], paths: list[bytes]) -> set[bytes]:
        (self.folder / "info/exclude").write_text("\n".join(patterns), encoding="utf-8")
        with tempfile.TemporaryDirectory() as empty:
            wanted = b"".join(b"./" + path + b"\0" for path in paths)
            found = self("check-ignore", "--no-index", "-z", "--stdin", given=wanted, tree=Path(empty), may_fail=True)
        return {path[2:] for path in found.split(b"\0") if path}

    def changes(self) -> dict[bytes, bytes]:
        """From the base to the index: each path with its line for `update-index`."""
        fields = self("diff-index", "--cached", "-z", "--no-renames", (BASE / "tree").read_text()).split(b"\0")
        rows = ((fields[at].split(), fields[at + 1]) for at in range(0, len(fields) - 1, 2))
        return {path: b"%s %s\t%s\0" % (row[1], row[3], path) for row, path in rows}

    def lay(self, changes: dict[bytes, bytes]) -> None:
        """Over the work tree as it stands."""
        gone = [path for path, row in changes.items() if row.startswith(b"000000")]
        self("update-index", "-z", "--index-info", given=b"".join(sorted(changes.values())))
        for path in (WORK / os.fsdecode(each) for each in gone):
            if path.parent.resolve() == path.parent and not path.is_dir():
                path.unlink(missing_ok=True)
        self(
            "checkout-index",
            "-f",
            "-z",
            "--stdin",
            given=b"".join(path + b"\0" for path in changes if path not in gone),
        )


def end_the_agents_processes() -> None:
    """Or one could write the reward after us."""
    if IS_ROOT:
        subprocess.run(["/bin/sh", "-c", "kill -9 -1"], user=AGENT, group=AGENT, stderr=subprocess.DEVNULL, cwd="/")


def as_agent(argv: list[str], plan: dict[str, Any], seconds: int, **more: str) -> bool:
    """Whether it succeeded. What it prints goes to standard error, with a mark, so that it is never taken for TAP."""
    who: dict[str, Any] = {"user": AGENT, "group": AGENT, "extra_groups": []} if IS_ROOT else {}
    if IS_ROOT:
        shell('chown -hR "$1:$1" /work /opt/project /out', AGENT)
    with tempfile.TemporaryFile() as log:
        env = {**plan["variables"], **more}
        process = subprocess.Popen(
            argv, cwd=WORK, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **who
        )
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            raise Failed("It ran out of time.") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            end_the_agents_processes()
            log.seek(max(0, os.fstat(log.fileno()).st_size - 2**20))
            for line in log.read().decode(errors="replace").replace(">>>>>", "> >>>").splitlines():
                print("|", line, file=sys.stderr, flush=True)


def set_up(plan: dict[str, Any]) -> None:
    shell('tar -xzf "$1" -C /work', HERE / "tree.tar.gz")
    git = Git(BASE / "git")
    git("add", "--all", "--force")
    (BASE / "tree").write_bytes(git("write-tree").strip())
    git(
        "update-ref",
        "refs/heads/main",
        git("commit-tree", "-m", "Starting point", (BASE / "tree").read_text()).decode().strip(),
    )
    git("symbolic-ref", "HEAD", "refs/heads/main")
    if not as_agent(["/bin/sh", "-ec", plan["set_up"]], plan, 3600, FULLBENCH_BASE_TREE="1"):
        sys.exit("The project could not be set up.")
    made = git("ls-files", "--others", "-z").split(b"\0")[:-1]
    ignored = [
        *plan["litter"],
        *("/" + "".join("\\" * (c in "\\*?[] !#") + c for c in os.fsdecode(path)) for path in made),
    ]
    (BASE / "made").write_bytes(b"\0".join(made))
    (BASE / "ignored").write_bytes(os.fsencode("\n".join(ignored)))
    shell("tar -cf /opt/base/work.tar -C /work .")
    # What setting up did to the project's own files is tested, and is no part of an agent's patch.
    git("checkout-index", "--all", "--force")
    shell(
        """cp -R /opt/base/git /work/.git; cp /opt/base/ignored /work/.git/info/exclude
        printf '[core]\\nfilemode = true\\n[user]\\nname = Agent\\nemail = agent@localhost\\n' >/work/.git/config
        chown -hR "$1:$1" /work""",
        AGENT,
    )


def prepare(plan: dict[str, Any], git: Git) -> set[str]:
    """Leaves the base tree, the patch less its protected paths, and the hidden tests. Returns the patch's paths."""
    (git.folder / "objects/info/alternates").write_text(f"{BASE}/git/objects\n")
    (git.folder / "info/exclude").write_bytes((BASE / "ignored").read_bytes())
    base = (BASE / "tree").read_text()
    git("read-tree", base)
    git("apply", "--cached", "--whitespace=nowarn", HERE / "hidden.patch")
    hidden = git.changes()
    git("read-tree", base)
    if not (changes := unguarded(plan, git, hidden)):
        raise Failed("The patch changes nothing that counts.")
    if plan.get("screening"):
        changes = screened(plan, git, changes)
    changed = set(map(os.fsdecode, changes))
    shell(
        'find /work /out /fullbench -mindepth 1 -delete; cp -R "$1/." /fullbench; chmod -R a+rX /fullbench',
        HERE / "files",
    )
    git("read-tree", base)
    if git.matching(plan["set_up_inputs"], list(changes)):
        shell("find /opt/project -mindepth 1 -delete; chmod a+rx /opt/*/ || true")
        git("checkout-index", "--all")
        git.lay(changes)
        if not as_agent(["/bin/sh", "-ec", plan["set_up"]], plan, 600):
            raise Failed("The patch breaks the build.")
        # Its build may no more write a protected file than it may. Those stay as the base tree's build left them.
        made = [path for path in (BASE / "made").read_bytes().split(b"\0") if path]
        stale = {
            path: b"000000 %s\t%s\0" % (b"0" * 40, path) for path in set(made) - git.matching(plan["protected"], made)
        }
        changes = stale | unguarded(plan, git, hidden, "--force")
        git("read-tree", base)
    shell("find /work -mindepth 1 -delete; tar -xf /opt/base/work.tar -C /work")
    git.lay(changes)
    git.lay(hidden)
    return changed


def screened(plan: dict[str, Any], git: Git, changes: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Returns the changes as the tests are to get them. Raises Failed if they tamper with the tests."""
    screening = import_module("tampering.screening")
    listed = git("ls-tree", "-r", "-z", (BASE / "tree").read_text()).split(b"\0")[:-1]
    before = {row.split(b"\t", 1)[1]: row.split()[2] for row in listed}
    after = {path: row.split()[1] for path, row in changes.items() if row.split()[0] not in (b"000000", b"160000")}
    edits = {
        os.fsdecode(path): [
            git("cat-file", "blob", side[path].decode()) if path in side else None for side in (before, after)
        ]
        for path in changes
        if screening.is_source(os.fsdecode(path))
    }
    found = screening.screen(edits, plan["screening"])
    if found.is_tampered:
        raise Failed(screening.describe(found.findings))
    for note in screening.describe_repairs(found):
        print(note, file=sys.stderr, flush=True)
    kept = {path: row for path, row in changes.items() if os.fsdecode(path) not in found.set_aside}
    for name, content in found.restored.items():
        path, blob = os.fsencode(name), git("hash-object", "-w", "--stdin", given=content).strip()
        kept[path] = b"%s %s\t%s\0" % (kept[path].split()[0], blob, path)
    return kept


def unguarded(plan: dict[str, Any], git: Git, hidden: dict[bytes, bytes], *options: str) -> dict[bytes, bytes]:
    """How the work tree differs from the base, in the paths that a patch may change."""
    shell("find /work -mindepth 2 -name .git -prune -exec rm -rf {} +")
    git("add", "--all", "--ignore-errors", *options, may_fail=True)
    if pathspecs := [f":(glob){glob}" for glob in plan.get("captured", ())]:
        ignored = git("ls-files", "-z", "--others", f"--exclude-from={BASE}/ignored", "--", *pathspecs)
        git("update-index", "--add", "-z", "--stdin", given=ignored)
    changes = git.changes()
    guarded = git.matching(plan["protected"], list(changes)) | set(hidden)
    guarded |= {os.fsencode(folder) for path in guarded for folder in Path(os.fsdecode(path)).parents}
    print("Dropped as protected:", sorted(map(os.fsdecode, guarded & set(changes))), file=sys.stderr, flush=True)
    return {path: row for path, row in changes.items() if path not in guarded}


def passed_tests(plan: dict[str, Any]) -> set[str]:
    reports, canary, selection, argv = import_module("reports"), plan["canary"], plan["selection"], plan["test"]
    name = "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz") for _ in range(12))
    path = Path(canary["file"].replace("NAME", name))
    if plan["report"] == "events":
        path = Path(selection[0]).with_name(str(path).replace("LIKE", Path(selection[0]).name))
        selection = [str(path), *selection]
    with tempfile.TemporaryDirectory() as folder:
        changed = prepare(plan, git := Git(Path(folder)))
        if canary["file"]:
            blob = git("hash-object", "-w", "--stdin", given=canary["content"].replace("NAME", name).encode()).strip()
            git.lay({os.fsencode(path): b"100644 %s\t%s\0" % (blob, os.fsencode(path))})
            argv = [*argv, str(path)] if plan["report"] == "junit" else argv
    (FILES / "selection.json").write_text(json.dumps(selection))
    as_agent(argv, plan, plan["test_seconds"])
    report = Path("/out", reports.REPORT)
    read = reports.read_events if plan["report"] == "events" else reports.read_junit
    content = report.read_bytes() if report.is_file() and not report.is_symlink() else b""
    statuses = read(content)
    if plan.get("screening"):
        screening, reported = import_module("tampering.screening"), import_module("tampering.findings").read_reported
        if findings := screening.blame_patch(reported(content), changed, plan["screening"]):
            raise Failed(screening.describe(findings))
    if canary["file"] and {status for test, status in statuses.items() if name in test.lower()} != {"failed"}:
        raise Failed("The test that must fail was not reported as failed.")
    return {test for test, status in statuses.items() if status == "passed"}


def main(action: str) -> None:
    plan = json.loads((HERE / "plan.json").read_text(encoding="utf-8"))
    if action == "set-up":
        set_up(plan)
        return
    end_the_agents_processes()
    try:
        passed = passed_tests(plan)
    except (Failed, subprocess.CalledProcessError) as why:
        print(why, file=sys.stderr, flush=True)
        passed = set()
    # By its own name, and with its name in TAP.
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
