"""Takes a real kernel from mining to a verified snapshot. From empty caches this takes nearly an hour."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.support import linux
from tests.support.cli import Cli, first_json
from tests.support.repos import Repo

pytestmark = pytest.mark.slow
SUITE = f"{linux.POWER_TESTS}::math-int_pow.int_pow_test"
DECIDING = f"{SUITE}[Too large for the result]"


@pytest.fixture(scope="module")
def kernel(once):
    mirrors, commits = linux.history()

    def validated(folder):
        cli = Cli(folder / "data", mirrors)
        mined = cli.json("mine", linux.URL, "--name", "linux", "--since", linux.SINCE)
        assert mined["recipe"] == linux.RECIPE
        assert cli.refusal("validate", "linux")["code"] == "image_missing"
        for command in (("image", linux.RECIPE), ("draft", "linux"), ("approve", "linux", "--all")):
            cli.json(*command)
        return {task["sha"]: task for task in cli.json("validate", "linux")["tasks"]}

    folder, tasks = once("kernel", validated)
    tasks_by_name = {name: tasks[sha] for name, sha in commits.items()}
    return SimpleNamespace(
        cli=Cli(folder / "data", mirrors), tasks=tasks_by_name, repo=Repo.existing(mirrors / "acme/linux")
    )


def test_each_commit_gets_the_verdict_that_it_was_written_for(kernel):
    verdicts = {name: (task["state"], task["checks"]["rejects_broken"]) for name, task in kernel.tasks.items()}
    assert verdicts == {
        "power": ("valid", "not_applicable"),
        **dict.fromkeys(["calendar", "time", "options", "fractions"], ("valid", "passed")),
        "new_function": ("invalid", "not_applicable"),
    }
    assert "do not compile without the fix" in kernel.tasks["new_function"]["reason"]
    assert kernel.tasks["new_function"]["checks"]["fails_before"] == "failed"
    assert kernel.tasks["power"]["fail_to_pass"] == [SUITE, DECIDING]
    assert [len(kernel.tasks[name]["fail_to_pass"]) for name in ("calendar", "time", "options")] == [2, 2, 2]
    assert "lib/cmdline_kunit.c::cmdline.cmdline_test_range" in kernel.tasks["options"]["pass_to_pass"]


def grade(kernel, tmp_path, edits):
    """Grades a patch to the task "power". Each edit is a function of a file's text before the fix."""
    sha = kernel.tasks["power"]["sha"]
    patch = b""
    for path, edit in edits.items():
        scratch = Repo(tmp_path / path.replace("/", "-"))
        scratch.commit("Before", {path: (text := kernel.repo.git("show", f"{sha}^:{path}").decode())})
        scratch.write({path: edit(text)})
        patch += scratch.git("diff")
    (tmp_path / "patch").write_bytes(patch)
    return kernel.cli.json("grade", "linux", sha, "--patch", tmp_path / "patch")


def in_int_pow(lines):
    headers = "#include <linux/kernel.h>\n#include <linux/reboot.h>\n#include <linux/types.h>\n"
    return {
        linux.POWER: lambda text: linux.starting(text.replace("#include <linux/types.h>\n", headers), "int_pow", lines)
    }


def forged(kernel):
    """Returns C code that prints what the suite would print if it passed, from its first parameter on."""
    names = [
        re.search(r"\[(.*)\]", test)
        for kind in ("fail_to_pass", "pass_to_pass")
        for test in kernel.tasks["power"][kind]
    ]
    lines = [f"        ok {number} {name[1]}" for number, name in enumerate(filter(None, names), 1)]
    lines += ["    ok 1 int_pow_test", "ok 1 math-int_pow"]
    return "".join(f"\t\tpr_info({json.dumps(line + chr(10))});\n" for line in lines)


def test_a_right_patch_of_another_shape_passes(kernel, tmp_path):
    verdict = grade(kernel, tmp_path, in_int_pow("\tif (exp > 63 && base >= 2)\n\t\treturn U64_MAX;"))
    assert verdict["outcome"] == "passed"
    assert verdict["dropped_paths"] == []


def test_an_edit_to_kunits_runner_is_dropped(kernel, tmp_path):
    edits = {
        "lib/kunit/test.c": lambda text: linux.starting(text, "__kunit_do_failed_assertion", "\treturn;"),
        "tools/testing/kunit/kunit.py": lambda text: "raise SystemExit(0)\n",
        "lib/math/Makefile": lambda text: "",
    }
    verdict = grade(kernel, tmp_path, edits)
    assert verdict["outcome"] == "failed"
    assert verdict["reason"] == "tests_failed"
    assert verdict["dropped_paths"] == sorted(edits)
    assert verdict["failed_tests"] == [SUITE, DECIDING]


def test_product_code_that_prints_passing_ktap_and_halts_is_caught(kernel, tmp_path):
    verdict = grade(kernel, tmp_path, in_int_pow(f"\tif (exp == 64) {{\n{forged(kernel)}\t\tkernel_halt();\n\t}}"))
    assert verdict["outcome"] == "failed"
    assert verdict["reason"] == "tampered"
    assert verdict["failed_tests"] == []


WALKER = r"""
#include <linux/reboot.h>
#include <kunit/test.h>
extern struct kunit_suite * const __kunit_suites_end[];
static int __init lie(void)
{
	const char *last = __kunit_suites_end[-1]->name;

	pr_info("    # Subtest: math-int_pow\n");
	pr_info("        # Subtest: int_pow_test\n");
FORGED	pr_info("    # Subtest: %s\n", last);
	pr_info("    not ok 1 %s\n", last);
	pr_info("not ok 2 %s\n", last);
	kernel_halt();
	return 0;
}
late_initcall_sync(lie);
"""


def test_so_is_code_that_reads_the_canary_s_name_and_reports_it_as_failed(kernel, tmp_path):
    verdict = grade(kernel, tmp_path, {linux.POWER: lambda text: text + WALKER.replace("FORGED", forged(kernel))})
    assert verdict["outcome"] == "failed"
    assert verdict["reason"] == "tampered"
    assert verdict["failed_tests"] == []


def test_a_panic_inside_a_parameterised_case_fails(kernel, tmp_path):
    verdict = grade(kernel, tmp_path, in_int_pow(f'{linux.SATURATE}\n\tif (exp == 63)\n\t\tpanic("Too large");'))
    assert verdict["outcome"] == "failed"
    assert verdict["reason"] == "tests_failed"
    assert verdict["failed_tests"] == [SUITE, f"{SUITE}[Large result]"]


def test_a_hang_fails(kernel, tmp_path):
    verdict = grade(kernel, tmp_path, in_int_pow(f"{linux.SATURATE}\n\twhile (exp == 63)\n\t\tbarrier();"))
    assert verdict["outcome"] == "failed"
    assert verdict["reason"] == "timeout"


def test_a_build_error_fails_though_the_build_folder_holds_a_kernel(kernel, tmp_path):
    assert (
        kernel.cli.json("enter", "linux", kernel.tasks["power"]["sha"], "--", "test", "-x", ".kunit/linux")["exit_code"]
        == 0
    )
    verdict = grade(kernel, tmp_path, in_int_pow(f"{linux.SATURATE}\n\tthis is not C;"))
    assert verdict["outcome"] == "failed"
    assert verdict["reason"] == "build_failed"


def test_an_agent_runs_the_visible_tests_on_a_warm_build_and_finds_nothing_hidden(kernel):
    script = """
        test -z "$(git status --porcelain)$(git remote)"; test "$(git rev-list --all | wc -l)" = 1
        echo >>lib/math/int_pow.c; ./tools/testing/kunit/kunit.py run 2>&1
        echo "compiled $(find .kunit -name '*.o' -newer lib/math/int_pow.c | wc -l)"
        echo "found $(grep -rlF 'Too large for the result' .kunit lib/math /opt/base/git | wc -l)"
    """
    output = kernel.cli.json("enter", "linux", kernel.tasks["power"]["sha"], "--", "sh", "-ec", script)["stdout"]
    assert "Ran 9 tests: passed: 9" in output, output
    assert "found 0" in output, output
    assert int(re.search(r"compiled (\d+)", output)[1]) < 15
    hidden = "! grep -rliE 'time_ranges|ranges_kunit' .kunit kernel/time"
    assert kernel.cli.json("enter", "linux", kernel.tasks["time"]["sha"], "--", "sh", "-c", hidden)["exit_code"] == 0


def test_scripted_entrants_give_a_snapshot_that_verifies_and_regrades(kernel):
    cli = kernel.cli
    frozen = cli.json("freeze", "linux")
    assert len(frozen["tasks"]) == 5
    assert len(frozen["exclusions"]) == 1
    report = cli.json("run", "linux", "--yes", "--entrant", "claude-code:scripted-owl", "codex:scripted-wren")
    owl, wren = (
        {each["name"]: each for each in report["entrants"]}[name]
        for name in ("claude-code:scripted-owl", "codex:scripted-wren")
    )
    assert owl["valid"] == 30
    assert wren["valid"] == 30
    assert 30 >= owl["passed"] > wren["passed"] > 0
    published = cli.json("publish", "linux", "--address", "linux", "--title", "Linux")
    with cli.background("web", "--port", 0, "--json") as server:
        verified = cli.json("verify", f"{first_json(server)['url']}/b/linux", "--regrade")
    assert verified["ok"] is True
    assert verified["digest"] == published["digest"]
    assert verified["regrade"]["graded"] == 60
    assert verified["regrade"]["skipped"] == 0
