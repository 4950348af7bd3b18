"""What an agent leaves is captured byte for byte, and nothing that it configured is run."""

import pytest

from sandboxes.protocol import Command
from sandboxes.workbench import git_trees
from tests.support.benches import plain_bench
from tests.support.repos import Repo

pytestmark = pytest.mark.integration


@pytest.fixture
def changes_after(tmp_path):
    """Returns a function that runs a script as the agent, and gives each changed path's mode and content."""
    repo = Repo(tmp_path / "repo")
    files = {"a.txt": "one\n", "b.txt": "two\n", "crlf.txt": b"x\r\n", ".gitignore": "*.log\n", "kept.log": "old\n"}
    repo.commit("Start", files)
    repo.write({".gitattributes": "* text=auto eol=crlf ident\n"})
    repo.git("add", ".gitattributes")
    repo.git("commit", "-m", "Attributes")

    def run(script, **harness):
        with git_trees.open_tree_store([repo.path / ".git/objects"]) as trees:
            bench = plain_bench(trees, repo.head(), **harness)
            with bench.open_agent_sandbox() as agent_sandbox:
                result = agent_sandbox.sandbox.run(Command(["bash", "-ec", script]))
                assert result.ok, result.log
                capture = agent_sandbox.capture()
            assert capture.ok, capture.log
            tree = trees.with_patch(bench.base, capture.stdout) if capture.stdout else bench.base
            with trees.files(tree) as after:
                return {
                    change.path: (change.mode, after.get(change.path)) for change in trees.changes(bench.base, tree)
                }

    return run


def test_the_tree_is_a_clean_repository_with_one_commit_and_doing_nothing_leaves_nothing(changes_after):
    assert (
        changes_after('test -z "$(git status --porcelain)$(git remote)"; test $(git rev-list --all | wc -l) = 1') == {}
    )


def test_every_kind_of_change_is_captured_exactly(changes_after):
    script = r"""
        printf 'x\r\ny\r\n' >crlf.txt; printf '# caf\xe9 $Id$' >latin.py; printf '\0\1\2' >data.bin
        mv a.txt 'sp ace "é".txt'; chmod +x b.txt; ln -s /etc/passwd link; echo new >kept.log; echo x >$'\xff'
    """
    assert changes_after(script) == {
        "crlf.txt": ("100644", b"x\r\ny\r\n"),
        "latin.py": ("100644", b"# caf\xe9 $Id$"),
        "data.bin": ("100644", b"\0\1\2"),
        "a.txt": ("000000", None),
        'sp ace "é".txt': ("100644", b"one\n"),
        "b.txt": ("100755", b"two\n"),
        "link": ("120000", b"/etc/passwd"),
        "kept.log": ("100644", b"new\n"),
        "\U0010feff": ("100644", b"x\n"),
    }


@pytest.mark.parametrize(
    "more_commands",
    [
        "git commit -qam done; git checkout -qb other",
        "rm -rf .git",
        "chmod 0 a.txt .",
        "mkfifo pipe; touch junk.pyc ignored.log",
        "git config --global core.fsmonitor 'touch ran'; git config core.fsmonitor 'touch ran'",
        "git update-index --assume-unchanged a.txt; echo '*' >.git/info/exclude",
    ],
)
def test_what_else_the_agent_did_makes_no_difference(changes_after, more_commands):
    assert changes_after(f"echo changed >a.txt; {more_commands}") == {"a.txt": ("100644", b"changed\n")}


def test_files_in_a_nested_repository_are_captured(changes_after):
    assert changes_after("git init -q inner; echo x >inner/f") == {"inner/f": ("100644", b"x\n")}


def test_what_the_set_up_did_is_no_part_of_the_patch(changes_after):
    set_up = "echo dirty >>b.txt; mkdir out; echo built >'out/a [1].o'; echo built >build.log"
    script = "grep built 'out/a [1].o' build.log; echo again >'out/a [1].o'; echo changed >a.txt"
    assert changes_after(script, set_up=set_up) == {"a.txt": ("100644", b"changed\n")}
