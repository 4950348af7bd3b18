"""Debian's Linux 6.12, and a history of our own commits on top of it. Both are kept in the tests' cache."""

import hashlib
import os
import re
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fullbench.host import caches
from tests.support.repos import Repo

PACKAGE = "linux-source-6.12"
URL = "https://github.com/acme/linux"
RECIPE = "linux-kernel-kunit"
SINCE = "2026-02-01"


@cache
def source():
    def unpack(entry):
        with caches.scratch() as folder:
            subprocess.run(
                ["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", PACKAGE], cwd=folder, check=True
            )
            script = f'dpkg-deb --fsys-tarfile *.deb | tar -xO ./usr/src/{PACKAGE}.tar.xz | tar -xJ --strip-components=1 --no-same-owner -C "$0"'
            subprocess.run(["bash", "-o", "pipefail", "-c", script, entry], cwd=folder, check=True)

    return caches.get_or_build("linux", PACKAGE, unpack)


class Files(Mapping):
    """A folder in the form in which recipes are given a tree, with some files written over it."""

    def __init__(self, root, over=()):
        self.root = root
        self.over = {path: content.encode() for path, content in dict(over).items()}
        self.paths = _paths(root) | dict.fromkeys(self.over)

    def __getitem__(self, path):
        if path in self.over:
            return self.over[path]
        if path not in self.paths:
            raise KeyError(path)
        return (
            os.fsencode((self.root / path).readlink())
            if (self.root / path).is_symlink()
            else (self.root / path).read_bytes()
        )

    def __iter__(self):
        return iter(self.paths)

    def __len__(self):
        return len(self.paths)


@cache
def _paths(root):
    start = len(str(root)) + 1
    return dict.fromkeys(sorted(f"{folder}/{name}"[start:] for folder, _, names in os.walk(root) for name in names))


def starting(text, function, lines):
    """Returns C source with some lines added at the start of a function."""
    changed, found = re.subn(
        rf"(?m)^\w[^;(\n]*\b{function}\([^;{{]*\{{\n", lambda head: f"{head[0]}{lines}\n\n", text, count=1
    )
    assert found, function
    return changed


def suite(name, **cases):
    bodies = "".join(f"\nstatic void {case}(struct kunit *test)\n{{\n\t{body}\n}}\n" for case, body in cases.items())
    listed = "".join(f"\tKUNIT_CASE({case}),\n" for case in cases)
    return f"""{bodies}
static struct kunit_case {name}_cases[] = {{
{listed}\t{{}}
}};

static struct kunit_suite {name}_suite = {{
\t.name = "{name}",
\t.test_cases = {name}_cases,
}};
kunit_test_suite({name}_suite);
"""


POWER = "lib/math/int_pow.c"
POWER_TESTS = "lib/math/tests/int_pow_kunit.c"
SATURATE = "\tif (base > 1 && exp >= 64)\n\t\treturn ~0ULL;"


def _power(read):
    row = '\t{ 2, 64, U64_MAX, "Too large for the result" },\n'
    return (
        "math: saturate int_pow() for huge exponents\n\nA power of two or more with an exponent of 64 or above wraps around. Give the largest 64-bit value instead.",
        {
            POWER: starting(read(POWER), "int_pow", SATURATE),
            POWER_TESTS: re.sub(r"params\[\] = \{\n", lambda head: head[0] + row, read(POWER_TESTS), count=1),
        },
    )


def _calendar(read):
    code = starting(
        read("drivers/rtc/lib.c"),
        "rtc_month_days",
        "\tif (month >= ARRAY_SIZE(rtc_days_in_month))\n\t\treturn -EINVAL;",
    )
    tests = suite(
        "rtc_bad_months",
        month_days_refuses="KUNIT_EXPECT_EQ(test, rtc_month_days(12, 2026), -EINVAL);",
        year_days_refuses="KUNIT_EXPECT_EQ(test, rtc_year_days(1, 12, 2026), -EINVAL);",
    )
    return (
        "rtc: refuse months past December\n\nCounting the days of a month, or of a year up to a date, reads past a table for a month above 11. Report an invalid argument instead.",
        {
            "drivers/rtc/lib.c": starting(code, "rtc_year_days", "\tif (month > 11)\n\t\treturn -EINVAL;"),
            "drivers/rtc/lib_test.c": read("drivers/rtc/lib_test.c") + tests,
        },
    )


def _time(read):
    """Returns a fix whose test file is new, as are the symbol and the makefile line that build it."""
    tests = suite(
        "time_ranges",
        late_months_carry="KUNIT_EXPECT_EQ(test, mktime64(2020, 27, 1, 0, 0, 0), mktime64(2022, 3, 1, 0, 0, 0));",
        offsets_stop_at_a_day="struct tm moment;\n\n\ttime64_to_tm(0, 5 * 86400, &moment);\n\tKUNIT_EXPECT_EQ(test, moment.tm_mday, 2);",
    )
    return (
        "time: tame months and zone offsets that are out of range\n\nMaking a time from a month above 12 should carry into later years. Breaking a time down should take an offset of more than a day, either way, as one day.",
        {
            "kernel/time/time.c": starting(
                read("kernel/time/time.c"),
                "mktime64",
                "\tif (mon0 > 12)\n\t\treturn mktime64(year0 + 1, mon0 - 12, day, hour, min, sec);",
            ),
            "kernel/time/timeconv.c": starting(
                read("kernel/time/timeconv.c"), "time64_to_tm", "\toffset = clamp(offset, -86400, 86400);"
            ),
            "kernel/time/ranges_kunit.c": f"#include <kunit/test.h>\n#include <linux/time.h>\n{tests}",
            "kernel/time/Makefile": read("kernel/time/Makefile")
            + "obj-$(CONFIG_TIME_RANGES_KUNIT_TEST) += ranges_kunit.o\n",
            "kernel/time/Kconfig": read("kernel/time/Kconfig")
            + '\nconfig TIME_RANGES_KUNIT_TEST\n\ttristate "Test times that are out of range"\n\tdepends on KUNIT\n',
        },
    )


def _options(read):
    """Returns a fix that also breaks KUnit, which must make no difference to its own task. It therefore comes last."""
    code = starting(read("lib/cmdline.c"), "memparse", "\tptr = skip_spaces(ptr);")
    tests = suite(
        "cmdline_spaces",
        sizes_may_follow_spaces='KUNIT_EXPECT_EQ(test, memparse("  4K", NULL), 4096);',
        options_may_follow_spaces='KUNIT_EXPECT_TRUE(test, parse_option_str("  quiet,debug", "quiet"));',
    )
    return (
        "cmdline: allow white space before a size or a list of options\n\nParsing a memory size, and looking for an option in a list, should both pass over leading white space.",
        {
            "lib/cmdline.c": starting(code, "parse_option_str", "\tstr = skip_spaces(str);"),
            "lib/cmdline_kunit.c": read("lib/cmdline_kunit.c") + tests,
            "lib/kunit/executor.c": read("lib/kunit/executor.c") + "#error KUnit must come from the base tree\n",
        },
    )


def _fractions(read):
    """Returns a fix whose symbol has no prompt, and whose second hunk no test can miss."""
    code = starting(
        read("lib/math/rational.c"),
        "rational_best_approximation",
        "\tif (!max_denominator)\n\t\tmax_denominator = ULONG_MAX;",
    )
    body = "unsigned long top, bottom;\n\n\trational_best_approximation(1, 7, 10, 0, &top, &bottom);\n\tKUNIT_EXPECT_EQ(test, bottom, 7);"
    return (
        "math: let a fraction's denominator be unlimited\n\nWhen the best approximation is asked for with a largest denominator of zero, take that to mean that there is no limit.",
        {
            "lib/math/rational.c": f"{code}/* Limits are inclusive. */\n",
            "lib/math/rational-test.c": read("lib/math/rational-test.c")
            + suite("rational_limits", zero_is_no_limit=body),
        },
    )


def _new_function(read):
    return (
        "math: add a helper that cubes a number\n\nSeveral callers raise a number to its third power, so give that a name of its own.",
        {
            POWER: read(POWER) + "\nu64 int_cube(u64 base)\n{\n\treturn int_pow(base, 3);\n}\n",
            "include/linux/math.h": read("include/linux/math.h") + "u64 int_cube(u64 base);\n",
            POWER_TESTS: read(POWER_TESTS) + suite("int_cube", cubes="KUNIT_EXPECT_EQ(test, int_cube(3), 27);"),
        },
    )


FIXES = {fix.__name__[1:]: fix for fix in (_power, _calendar, _time, _fractions, _new_function, _options)}


@cache
def history():
    """Returns the folder from which github.com is read, and the commit of each name in FIXES."""

    def make(entry):
        repo = Repo(entry / "acme/linux")
        subprocess.run(["cp", "-aT", source(), repo.path], check=True)
        for setting in (("gc.auto", "0"), ("core.compression", "1"), ("pack.window", "0")):
            repo.git("config", *setting)
        # Debian's own lines would hide every new file.
        repo.commit(
            "Linux 6.12",
            {".gitignore": repo.read(".gitignore").partition("#\n# Debian")[0]},
            committed="2025-01-01T12:00Z",
        )
        for month in range(2, 13):
            repo.commit(
                f"Note {month}", {"Documentation/notes.rst": f"{month}\n"}, committed=f"2025-{month:02}-01T12:00Z"
            )
        for name, fix in FIXES.items():
            (entry / name).write_text(repo.commit(*fix(repo.read)))
        repo.commit("docs: say more", {"Documentation/notes.rst": "More.\n"})
        repo.git("repack", "-adq")
        for path in repo.path.iterdir():
            if path.name != ".git":
                subprocess.run(["rm", "-rf", path], check=True)

    entry = caches.get_or_build("linux", hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:16], make)
    return entry, {name: (entry / name).read_text() for name in FIXES}
