"""Removing people's names from commit messages."""

import pytest

from mining.git.history import anonymize


@pytest.mark.parametrize(
    ("message", "anonymized"),
    [
        ("Thanks to Jane Doe for the report.", "Thanks to a contributor for the report."),
        ("Patch by Ann Author (ann@example.org).", "Patch by a contributor."),
        ("Reported by Jane Doe <jane@example.org> on the list.", "Reported by a contributor on the list."),
        ("Sort by Name, and pin a@1.2", "Sort by Name, and pin a@1.2"),
    ],
)
def test_people_are_taken_out_of_a_message_and_the_sentence_stands(message, anonymized):
    assert anonymize(message, ["Ann Author"]) == anonymized
