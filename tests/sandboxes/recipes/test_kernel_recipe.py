"""The kernel's file rules, and its configuration step, which Linux 6.12's own Kconfig checks."""

from datetime import UTC, datetime
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.util.values import canonical_json
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Harness, path_matcher
from sandboxes.recipes import RECIPES, detect_recipe
from sandboxes.recipes.kernel import conditions, configuration, kconfig, layout
from sandboxes.recipes.kernel.kbuild import Kbuild
from sandboxes.recipes.kernel.solver import Blocked, Solver
from sandboxes.recipes.protocol import Project
from sandboxes.workbench import ktap
from tests.support import linux
from tests.support.benches import plain_harness

KERNEL = RECIPES[linux.RECIPE]
DAY = datetime(2026, 3, 1, tzinfo=UTC)
SUITE = linux.suite("sums", adds="")


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("test", "lib/list-test.c fs/fat/fat_test.c lib/string_kunit.c lib/test_sort.c lib/kunit_iov_iter.c"),
        (
            "test",
            "mm/damon/tests/core-kunit.h net/mctp/test/utils.c drivers/thunderbolt/test.c drivers/of/kunit_x.dtso",
        ),
        ("code", "lib/sort.c include/linux/list.h arch/um/kernel/irq.c mm/memtest.c net/core/selftests.c fs/attest.c"),
        (
            "other",
            "lib/Makefile lib/tests/Makefile lib/Kconfig.debug arch/x86/lib/copy.S Documentation/x.rst MAINTAINERS",
        ),
        ("other", "lib/kunit/test.c lib/kunit/kunit-test.c include/kunit/test.h tools/perf/tests/x.c scripts/mod/x.c"),
    ],
)
def test_files_are_classified(kind, paths):
    assert {path: KERNEL.classify(path) for path in paths.split()} == dict.fromkeys(paths.split(), kind)


def encoded(files):
    return {path: content.encode() for path, content in files.items()}


def test_the_suites_for_a_change_are_its_own_those_that_use_its_helper_and_those_of_its_module():
    files = {
        "a/sum.c": "",
        "a/tests/sum_kunit.c": SUITE,
        "a/tests/util.h": "",
        "a/test_driver.c": "",
        "b/sum-test.c": SUITE,
    }
    tree = layout.Tree(encoded(files | {"a/tests/other.c": f'#include "util.h"\n{SUITE}'}))
    assert tree.suite_files_for(["a/sum.c"]) == ["a/tests/sum_kunit.c"]
    assert tree.suite_files_for(["a/tests/util.h"]) == ["a/tests/other.c"]
    assert tree.suite_files_for(["a/test_driver.c"]) == []
    assert tree.suite_files_for(["b/sum-test.c"]) == ["b/sum-test.c"]


def test_a_suite_may_be_named_by_a_macro():
    assert layout.suite_names(f'#define N "by macro"\n{SUITE}struct kunit_suite __refdata b = {{ .name = N }};') == [
        "sums",
        "by macro",
    ]


def holds(condition, on):
    """Evaluates a condition where exactly the symbols in `on` are on."""
    node = conditions.parse(condition) if isinstance(condition, str) else condition
    parts = [holds(part, on) for part in node.operands]
    return {"&&": all(parts), "||": any(parts), "!": not any(parts), "y": True}.get(node.token, node.token in on)


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        ({"d/Makefile": "obj-$(CONFIG_T) += a.o \\\r\n\tx_test.o # y.o"}, "D T"),
        ({"d/Kbuild": "obj-$(CONFIG_M) += m.o\nm-objs := a.o\nm-$(CONFIG_T) += x_test.o"}, "D M T"),
        (
            {"d/Makefile": "FILES = x_test.o\nifeq ($(CONFIG_T),y)\nm-y += $(FILES)\nendif\nobj-${CONFIG_M} += m.o"},
            "D M T",
        ),
        ({"d/Makefile": "ifndef CONFIG_T\nelse\nobj-y += x_test.o\nendif\nCFLAGS_x_test.o := -g"}, "D T"),
        (
            {
                "d/Makefile": "obj-$(CONFIG_M) += x.o",
                "d/x.c": '#if IS_ENABLED(CONFIG_T) /* a */\n#include "x_test.c"\n#endif',
            },
            "D M T",
        ),
        (
            {"d/Makefile": "obj-y += x_test.o", "d/x_test.c": f"#ifndef ONCE\n#ifdef CONFIG_T\n{SUITE}#endif\n#endif"},
            "D T",
        ),
    ],
)
def test_the_condition_for_a_file_is_read_from_makefiles_and_includes(files, needed):
    tree = layout.Tree(encoded({"Kbuild": "obj-$(CONFIG_D) += d/", "d/x_test.c": SUITE} | files))
    condition = Kbuild(tree).suites_condition("d/x_test.c")
    needed = set(needed.split())
    assert holds(condition, needed)
    assert not any(holds(condition, needed - {name}) for name in needed)


KCONFIG = """
if-success = $(shell,{ $(1); } && echo "$(2)")
config UML
\tdef_bool y
source "arch/$(SRCARCH)/Kconfig"
menu "Things # not a comment"
\tdepends on BUS # a comment
if NET
config TEST
\ttristate "Test if it works" if !ALL
\tdepends on HELPER && \\
\t\t$(cc-option,$(a (b)) -c)
\thelp
\t  config IN_HELP

\t  depends on NOTHING
\tnew_keyword
endif
endmenu
config FOREIGN
\tbool "Foreign"
\tdepends on X86 || !UML
"""
ARCH = """
config BUS
\tbool "Bus"
config NET
\tprompt "Net"
config HELPER
\tbool
config HEAVY
\tbool "Heavy"
\tselect HELPER
\tselect NET
\tselect MORE
\tselect YET_MORE
\tselect MOST
config LIGHT
\tbool "Light"
\tselect HELPER if BUS
source "Kconfig"
"""


def test_kconfig_is_solved_through_blocks_and_by_the_lightest_selector():
    symbols = kconfig.read_symbols(encoded({"Kconfig": KCONFIG, "arch/um/Kconfig": ARCH}))
    solver = Solver(symbols, {"UML": "y"})
    assert solver.solve("TEST") == {"BUS": "y", "NET": "y", "LIGHT": "y", "TEST": "y"}
    assert "HEAVY" in Solver(symbols, {"UML": "y"}, rejected={"LIGHT"}).solve("TEST")
    assert solver.solve("FOREIGN") == Blocked("X86")
    assert solver.solve("!UML") == Blocked("!UML")
    assert solver.solve("IN_HELP") == Blocked("IN_HELP")
    assert solver.solve("UML = y") == {}


NAMES = "ABCD"
condition_texts = st.recursive(
    st.sampled_from(NAMES),
    lambda inner: (
        st.builds("!{}".format, inner)
        | st.builds("({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["&&", "||"]), inner)
    ),
    max_leaves=8,
)


@given(condition_texts)
def test_a_condition_means_what_it_does_in_python(condition):
    python = condition.replace("&&", "and").replace("||", "or").replace("!", "not ")
    for values in product([False, True], repeat=len(NAMES)):
        known = dict(zip(NAMES, values, strict=True))
        assert holds(condition, {name for name in NAMES if known[name]}) == eval(python, known)


@given(condition_texts, st.sets(st.sampled_from(NAMES)))
def test_what_is_proposed_changes_something_and_a_condition_that_holds_needs_nothing(condition, on):
    solution = Solver({name: kconfig.Symbol(prompts=["y"]) for name in NAMES}, dict.fromkeys(on, "y")).solve(condition)
    assert (solution == {}) == holds(condition, on)
    assert isinstance(solution, Blocked) or all((name in on) == (value == "n") for name, value in solution.items())


@given(
    st.lists(
        st.sampled_from(
            [*KCONFIG.split(), *ARCH.split(), "\n", "\n\t", "(", "$(", '"', "ifdef", "else", "#if", "x_test.o", "+="]
        )
    ).map(" ".join)
)
def test_no_text_breaks_the_readers(text):
    files = encoded({"Kconfig": text, "Makefile": text, "x_test.c": text + SUITE, "x.c": text})
    solution = Solver(kconfig.read_symbols(files), {}).solve(
        f"{text} {Kbuild(layout.Tree(files)).suites_condition('x_test.c')}"
    )
    assert isinstance(solution, dict | Blocked)


@given(st.dictionaries(st.from_regex(r"[A-Z0-9_]{1,9}", fullmatch=True), st.sampled_from(["y", "n", "12", '"a b"'])))
def test_a_configuration_is_read_back(settings):
    assert kconfig.parse_config(kconfig.format_config(settings)) == settings


@pytest.mark.slow
def test_real_test_files_get_a_configuration_or_a_cause():
    wanted = {
        "lib/math/rational-test.c": "COMMON_CLK",
        "drivers/base/regmap/regmap-kunit.c": "REGMAP_KUNIT",
        "fs/tests/exec_kunit.c": "EXEC_KUNIT_TEST",
        "mm/damon/tests/core-kunit.h": "DAMON_KUNIT_TEST",
        "net/mac80211/tests/mfp.c": "MAC80211_KUNIT_TEST",
    }
    with configuration.open_configurer(layout.Tree(linux.Files(linux.source()))) as configurer:
        result = configurer.configure([*wanted, "mm/kfence/kfence_test.c", "arch/s390/lib/test_unwind.c"])
        assert not configurer.is_built("lib/list-test.c", result)
    assert result.built == list(wanted)
    assert {result.settings[symbol] for symbol in wanted.values()} == {"y"}
    assert "HAVE_ARCH_KFENCE" in result.unbuilt["mm/kfence/kfence_test.c"]
    assert "another architecture" in result.unbuilt["arch/s390/lib/test_unwind.c"]


def project_with_fix(fix):
    changed = fix(lambda path: (linux.source() / path).read_text())[1]
    tests, code = ([path for path in changed if KERNEL.classify(path) == kind] for kind in ("test", "code"))
    return Project(linux.Files(linux.source()), linux.Files(linux.source(), changed), DAY, tests=tests, code=code)


@pytest.mark.integration
def test_a_new_test_file_is_built_by_its_commits_own_lines_which_are_hidden_with_it():
    project = project_with_fix(linux.FIXES["time"])
    assert detect_recipe(project.after) is KERNEL
    harness = KERNEL.harness(project, KERNEL.resolve_environment(project))
    assert harness.suites == {"time_ranges": "kernel/time/ranges_kunit.c", "time_test_cases": "kernel/time/time_test.c"}
    assert "CONFIG_TIME_RANGES_KUNIT_TEST=y\n" in harness.files["kunitconfig"]
    protected = (
        "kernel/time/Makefile kernel/time/Kconfig lib/kunit/test.c arch/um/include/kunit/test.h .kunit/linux scripts/x"
    )
    assert list(filter(path_matcher(harness.protected), [*protected.split(), *project.code])) == protected.split()


def test_a_test_file_that_is_not_kunits_is_named_before_anything_is_built():
    project = Project({}, encoded({"lib/test_bitmap.c": "module_init(x);"}), DAY, tests=["lib/test_bitmap.c"])
    with pytest.raises(BuildFailed, match=r"No KUnit suite .* lib/test_bitmap\.c"):
        KERNEL.harness(project, KERNEL.resolve_environment(project))


def test_a_new_text_that_the_tests_expect_is_an_interface_note():
    before = {"a.c": 'f("old text");\n', "a_test.c": ""}
    after = {"a.c": 'f("old text");\ng("too big", "inner");', "a_test.c": 'h("too big", "old text");'}
    assert KERNEL.interface_notes(Project(encoded(before), encoded(after), DAY), ["a.c"], ["a_test.c"]) == [
        "`a.c` uses the text `too big`"
    ]


def test_a_harness_without_the_kernels_fields_is_written_as_it_always_was():
    assert {"suites", "advice"}.isdisjoint(plain_harness().as_json())
    harness = plain_harness(suites={"a": "a.c"}, advice="Run it.")
    assert Harness.model_validate_json(canonical_json(harness)) == harness


def test_a_kernels_console_gives_the_reason_for_a_skip():
    console = b"KTAP version 1\n    # Subtest: sums\n    ok 1 adds # SKIP needs an MMU\n    ok 2 negates\nok 1 sums\n"
    assert ktap.skip_reasons(ktap.parse(console), {"sums": "a.c"}) == {"a.c::sums.adds": "needs an MMU"}
