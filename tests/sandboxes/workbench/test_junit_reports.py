"""Reading JUnit reports."""

from hypothesis import given
from hypothesis import strategies as st

from sandboxes.workbench import reports

MARKS = {
    "passed": ["", "<system-out>failure</system-out>", "<flakyFailure/>"],
    "failed": ["<failure/>", "<error>x</error>"],
    "skipped": ["<skipped/>"],
}


@given(
    st.dictionaries(st.text('ab<&"é:', min_size=1, max_size=4), st.sampled_from(list(MARKS)), max_size=6),
    st.booleans(),
    st.randoms(),
)
def test_junit_reports_are_read_back_however_they_are_nested_and_split(tests, has_namespace, random):
    def suite(name, status):
        name = name.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")
        inner = f'<testsuite name="s"><testcase name="{name}">{random.choice(MARKS[status])}</testcase></testsuite>'
        return f'\n<?xml version="1.0"?><testsuites{" xmlns=" + repr("urn:x") if has_namespace else ""}>{inner}</testsuites>'.encode()

    written = [
        *(suite(name, status) for name, status in tests.items()),
        b"<cut",
        b'<!DOCTYPE a [<!ENTITY e "x">]><a><testcase name="&e;"/></a>',
    ]
    random.shuffle(written)
    assert reports.read_junit(b"\0".join(written)) == {f"s::{name}": status for name, status in tests.items()}


def test_a_junit_report_gives_the_reason_for_a_skip():
    report = b"<s name='s'><testcase name='a'><skipped message='no GPU'/></testcase><testcase name='b'/></s>"
    assert reports.read_junit_skip_reasons(report) == {"s::a": "no GPU"}
