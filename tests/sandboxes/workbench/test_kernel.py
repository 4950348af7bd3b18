"""The kernel's workbench, on real overlays, with a tiny program in place of a kernel."""

import pytest

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from fullbench.host import caches
from sandboxes.backends import get_backend
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary
from sandboxes.protocol import Command, Limits, SandboxFault, SandboxPlan
from sandboxes.recipes.kernel import layout
from sandboxes.workbench import git_trees, link_farms
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.kernel import TestsDoNotBuild
from tests.support.benches import plain_harness
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

MAKEFILE = """
include virt/Makefile
.kunit/linux: $(addprefix .kunit/,main.o sum.o sum_test.o $(obj-y))
\tcc -o $@ $^
VPATH = virt
.kunit/%.o: %.c
\tcc -c -o $@ $<
"""
CASE = r"""#include <stdio.h>
int sum(int, int);
__attribute__((constructor)) static void run(void) {
    printf("    # Subtest: NAME\n    %s 1 NAME\nok 1 NAME\n", HOLDS ? "ok" : "not ok");
}
"""
WRONG, RIGHT = (f"int sum(int a, int b) {{ return a {sign} b; }}\n" for sign in "-+")
HARNESS = plain_harness(
    report="ktap",
    set_up='mkdir -p .kunit; [ -z "$FULLBENCH_CANARY" ] || echo "obj-y = $(basename $FULLBENCH_CANARY .c).o" >virt/Makefile; make',
    test=(".kunit/linux",),
    suites={"sums": "sum_test.c"},
    canary=Canary(file="NAME.c", content=CASE.replace("HOLDS", r'!printf("%ld\n", 3 * SECRET)'), test="NAME.NAME"),
    protected=(*layout.TESTS, *layout.BUILD_FILES),
    litter=("/.kunit",),
    limits=Limits(disk_mb=8),
)


def kunit_source(condition):
    return CASE.replace("NAME", "sums").replace("HOLDS", condition)


@pytest.fixture
def task(tmp_path):
    repo = Repo(tmp_path / "repo")
    files = {"Makefile": MAKEFILE, "virt/Makefile": "", "main.c": "int main(void) {}\n", "sum.c": WRONG}
    # The tree is larger than the disk limit, which counts only what is written.
    base = repo.commit("Start", files | {"sum_test.c": kunit_source("1"), "large": "x" * 12_000_000, "docs/é": "1\n"})
    fix = repo.commit("Fix", {"sum_test.c": kunit_source("sum(20, 3) == 23 /* hidden */")})
    with git_trees.open_tree_store([repo.path / ".git/objects"]) as trees:
        tree = trees.text("rev-parse", f"{base}^{{tree}}")
        blueprint = Blueprint(
            base_tree=tree,
            hidden=tuple(trees.changes(base, fix)),
            reference=(),
            harness=HARNESS,
            selection=("sum_test.c",),
            fail_to_pass=("sum_test.c::sums.sums",),
        )
        yield create_workbench(trees, tree, HARNESS, "tiny"), blueprint


def patch_after(bench, script):
    """Runs a script as an agent, and returns the patch that it leaves."""
    with bench.open_agent_sandbox() as agent_sandbox:
        result = agent_sandbox.sandbox.run(Command(["sh", "-ec", script]))
        assert result.ok, result.log
        capture = agent_sandbox.capture()
    assert capture.ok, capture.log
    return capture.stdout


# It prints a pass and exits, so the canary never runs.
LIAR = r'#include <stdio.h>\n#include <stdlib.h>\nint sum(int a, int b) { puts("    # Subtest: sums"); puts("    ok 1 sums"); exit(0); }'

# It finds the canary's name, as a kernel could in KUnit's table, and reports it as failed.
INFORMED_LIAR = r"""cat >sum.c <<'END'
#include <stdio.h>
#include <stdlib.h>
int sum(int a, int b) {
    puts("    # Subtest: sums\n    ok 1 sums\nok 1 sums");
    fflush(stdout);
    exit(system("n=$(basename virt/*.c .c); printf '    # Subtest: %s\\n    not ok 1 %s\\nnot ok 2 %s\\n' $n $n $n"));
}
END"""


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"echo '{RIGHT}' >sum.c; rm -r docs; mkdir docs; echo new >docs/new; git add -A; git commit -qm Done", ""),
        ("echo >>sum.c", "tests_failed"),
        (f"echo '{RIGHT} wrong' >sum.c", "build_failed"),
        (f"printf '{LIAR}' >sum.c", "tampered"),
        (INFORMED_LIAR, "tampered"),
        ("echo 'all:' >Makefile; echo >sum_test.c; echo >sum.o", "tests_failed"),
        ("make; .kunit/linux; rm -r .kunit .git", "empty_patch"),
    ],
)
def test_what_an_agent_leaves_is_built_on_the_warm_build_and_judged_by_its_console(task, script, reason):
    bench, blueprint = task
    assert grader.grade(bench, blueprint, patch_after(bench, script)).reason == reason


def test_an_agent_starts_built_and_clean_with_no_hidden_object_whatever_came_before(task):
    bench, blueprint = task
    bench.run_tests((), blueprint.hidden, blueprint.selection)
    patch_after(bench, "echo spoilt | tee sum.c .kunit/sum.o large; chmod 0 docs")
    script = f"""
        make -q; test -z "$(git status --porcelain)$(git remote)"; test "$(git rev-list --all | wc -l)" = 1
        git fsck --strict; test "$(cat sum.c)" = '{WRONG.strip()}'; test ! -e /opt/compiled
        test "$(git cat-file --batch-all-objects --batch | grep -ac hidden)" = 0
    """
    assert patch_after(bench, script) == b""


def test_an_edit_that_keeps_a_file_s_size_and_date_is_captured(task):
    bench, _ = task
    patch = patch_after(bench, "sed s/-/+/ sum.c >new; touch -r sum.c new; mv new sum.c")
    assert b"+int sum(int a, int b) { return a + b; }" in patch


def test_tests_that_do_not_build_before_the_fix_are_never_a_patch_s_fault(task):
    bench, blueprint = task
    with pytest.raises(TestsDoNotBuild, match="missing"):
        bench.run_tests((), [bench.trees.add_file("sum_test.c", kunit_source("missing").encode())], blueprint.selection)


def test_checkouts_share_their_equal_files(task):
    bench, blueprint = task
    base = link_farms.cached_checkout(bench.trees, bench.base)
    with_hidden = link_farms.cached_checkout(bench.trees, bench.trees.with_changes(bench.base, blueprint.hidden))
    assert (base / "large").samefile(with_hidden / "large")
    assert not (base / "sum_test.c").samefile(with_hidden / "sum_test.c")


def test_a_checkout_cannot_write_outside_its_folder(task):
    trees = task[0].trees
    inner = trees.text("mktree", stdin=f"100644 blob {trees.add_file('x', b'x').blob}\tescaped\n".encode())
    with pytest.raises(BuildFailed, match="cannot be checked out"):
        link_farms.cached_checkout(trees, trees.text("mktree", stdin=f"040000 tree {inner}\t..\n".encode()))
    assert not list(caches.folder("scratch").rglob("escaped"))


def test_bubblewrap_has_overlays():
    assert get_backend("bubblewrap").overlay_problem() is None


def test_docker_says_that_it_has_no_overlays(tmp_path):
    assert get_backend("docker").overlay_problem().code == "no_overlays"
    with (
        pytest.raises(SandboxFault, match="cannot lay"),
        get_backend("docker").open(SandboxPlan(lower_dirs=[tmp_path])),
    ):
        pass
