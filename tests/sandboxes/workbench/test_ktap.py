"""Parsing a kernel's console. The logs in ktap/ are from our own runs of User-Mode Linux 6.12 and 5.10."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.workbench import ktap

LOGS = Path(__file__).with_name("ktap")


def read(console, **files):
    """Returns the status of each test case on a console, by its id without the file."""
    console = console if isinstance(console, bytes) else console.encode()
    statuses = ktap.statuses(ktap.parse(console), files or {ktap.ANY_OTHER_SUITE: "f"})
    return {test.removeprefix("f::"): status for test, status in statuses.items() if "::" in test}


POWERS = "math-int_pow.int_pow_test"
CANARY = "canary_that_must_fail.canary_that_must_fail"


@pytest.mark.parametrize(
    ("log", "passed", "failed"),
    [
        ("6.12-passing", 11, {CANARY}),
        ("6.12-failing", 9, {CANARY, POWERS, f"{POWERS}[Too large for the result]"}),
        ("6.12-panic", 0, set()),
        ("5.10", 1, {"sums.subtracts"}),
    ],
)
def test_real_consoles_are_read(log, passed, failed):
    statuses = read((LOGS / f"{log}.log").read_bytes())
    assert {name for name, status in statuses.items() if status != "passed"} == failed
    assert list(statuses.values()).count("passed") == passed


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("ok 1 case", "passed"),
        ("ok 1 - case", "passed"),
        ("not ok 1 case", "failed"),
        ("ok 1 case # SKIP no device", "skipped"),
        ("ok 1 case # skip", "skipped"),
        ("ok 1 case # TODO later", "skipped"),
        ("ok 1 case # XFAIL", "skipped"),
        ("not ok 1 case # XFAIL", "failed"),
        ("not ok 1 case # TIMEOUT 30 seconds", "timeout"),
        ("ok 1 case # ERROR", "failed"),
        *((line, None) for line in ("okay 1 case", "ok case", "# ok 1 case", " ok 1 case", "it is ok 1 case")),
    ],
)
def test_only_a_plain_ok_passes(line, status):
    assert read(f"    # Subtest: s\n    {line}\nok 1 s\n").get("s.case") == status


def test_the_oldest_kernels_tabs_and_their_parameters_are_read():
    console = "TAP version 14\n\t# Subtest: s\n\t1..2\n\t# a: not ok 1 - p\n\t# a: ok 2 - q\n\tnot ok 1 - a\n\tok 2 - b\nnot ok 1 - s\n"
    assert read(console) == {"s.a[p]": "failed", "s.a[q]": "passed", "s.a": "failed", "s.b": "passed"}


def test_a_result_that_is_printed_twice_gets_the_worse_and_a_case_is_no_better_than_its_parameters():
    console = "    # Subtest: s\n    ok 1 a\n    not ok 1 a\n        # Subtest: b\n        not ok 1 p\n    ok 2 b\n"
    assert read(console) == {"s.a": "failed", "s.b[p]": "failed", "s.b": "failed"}


def test_a_suite_that_cannot_start_fails_its_file_and_one_that_never_ran_does_not():
    suites = ktap.parse(b"KTAP version 1\n1..3\n    # s: # failed to initialize (-12)\nnot ok 1 s\nok 2 other\n")
    assert ktap.statuses(suites, {"s": "a.c", "t": "b.c"}) == {"a.c": "failed", "b.c": "skipped"}


names = st.from_regex(r"[a-z][a-z0-9_:/() -]{0,8}[a-z]", fullmatch=True)
outcomes = st.sampled_from(["passed", "failed", "skipped"])
runs = st.dictionaries(
    names,
    st.dictionaries(names, outcomes | st.dictionaries(names, outcomes, min_size=1, max_size=3), max_size=4),
    max_size=3,
)
NOISE = [
    "",
    "------------[ cut here ]------------",
    "    # a: EXPECTATION FAILED",
    " [<6002>] ok+0x1",
    "\xff\0",
    "    1..9",
]


def print_run(run, indent, dash):
    """Returns the lines that a kernel would print for a run, and the statuses that they stand for."""
    lines = ["KTAP version 1", f"1..{len(run)}"]
    expected = {}

    def result(level, number, name, status):
        verdict = "not ok" if status == "failed" else "ok"
        directive = " # SKIP" if status == "skipped" else ""
        lines.append(f"{indent * level}{verdict} {number} {dash}{name}{directive}")

    for number, (suite, cases) in enumerate(run.items(), 1):
        lines.extend([f"{indent}KTAP version 1", f"{indent}# Subtest: {suite}", f"{indent}1..{len(cases)}"])
        for case_number, (case, status) in enumerate(cases.items(), 1):
            if isinstance(parameters := status, dict):
                lines.append(f"{indent * 2}# Subtest: {case}")
                for parameter_number, (parameter, outcome) in enumerate(parameters.items(), 1):
                    result(2, parameter_number, parameter, outcome)
                    expected[f"{suite}.{case}[{parameter}]"] = outcome
                status = next(outcome for outcome in ("failed", "passed", "skipped") if outcome in parameters.values())
            result(1, case_number, case, status)
            expected[f"{suite}.{case}"] = status
        result(0, number, suite, "passed")
    return lines, expected


@pytest.mark.integration
@given(
    runs,
    st.sampled_from(["    ", "\t"]),
    st.sampled_from(["", "- "]),
    st.sampled_from(["", "[    1.250000] ", "[   12.5][    T1] "]),
    st.sampled_from(["\n", "\r\n"]),
    st.randoms(),
)
def test_a_run_is_read_back_in_any_dialect_among_any_noise(run, indent, dash, stamp, ending, random):
    lines, expected = print_run(run, indent, dash)
    noisy = [text for line in lines for text in (random.choice(NOISE), line)]
    assert read("".join(f"{stamp}{line}{ending}" for line in noisy).encode("latin-1")) == expected


@pytest.mark.integration
@given(runs, st.data())
def test_a_run_that_is_cut_short_never_gains_a_result(run, data):
    lines, expected = print_run(run, "    ", "")
    kept = lines[: data.draw(st.integers(0, len(lines)))]
    statuses = read("\n".join(kept))
    assert statuses.items() <= expected.items()
    assert len(statuses) == sum(line.startswith(" ") and line.lstrip().startswith(("ok", "not ok")) for line in kept)


@given(
    st.lists(
        st.sampled_from([b"ok 1", b"not ", b" a", b"    ", b"\t", b"\n", b"# Subtest: ", b" # SKIP"])
        | st.binary(max_size=4)
    ).map(b"".join)
)
def test_any_bytes_give_names_that_can_be_stored(console):
    assert all("\0" not in name and name.encode() for name in read(console))
