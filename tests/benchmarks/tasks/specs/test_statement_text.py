"""Turning a commit message into a statement, and telling when one says too little."""

import pytest

from benchmarks.tasks.specs import statement_text

SHA = "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"


@pytest.mark.parametrize(
    ("message", "draft"),
    [
        ("Sort the list (#12)\n\nFixes #3, #4.\nChange-Id: I0a1b2c3d", "Sort the list"),
        (f"Sort the list, closes #3\n\n(cherry picked from commit {SHA})", "Sort the list"),
        ("Sort the list. Thanks @someone\n\nhttps://github.com/a/b/issues/1", "Sort the list."),
        ("#1063: Refuse 1e100000000", "Refuse 1e100000000"),
        ("Sort the list\n\n<!-- What / Why -->\nIt was slow.\n\n---------\n", "Sort the list\n\nIt was slow."),
        (f"Mend what {SHA[:9]} broke", "Mend what [link removed] broke"),
        (
            "Let @property take 1234567, #fff and https://example.org/a",
            "Let @property take 1234567, #fff and https://example.org/a",
        ),
    ],
)
def test_references_to_commits_issues_and_people_are_stripped(message, draft):
    assert statement_text.strip_references(message) == draft


@pytest.mark.parametrize(
    ("text", "thin"),
    [
        ("fix bug", True),
        ("Fix the parser", True),
        ("Fix a bug in the tests", True),
        ("Strip all ANSI sequences", False),
        ("修复加法函数返回差值的问题", False),
    ],
)
def test_a_statement_is_thin_by_its_own_words_and_not_its_notes(text, thin):
    with_notes = statement_text.add_interface_notes(text, ["`a.py`: `def one(two, three, four)`"])
    assert statement_text.is_thin(with_notes) == thin


def test_punctuation_alone_is_no_word_however_long():
    assert statement_text.is_thin("!" * 49_500)
    assert statement_text.is_thin("Fix... the --- bug !!! ??? ***")
    assert not statement_text.is_thin(f"Sums come out wrong{'!' * 49_500}")
