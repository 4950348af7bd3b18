"""Dockerfiles that Fullbench cannot follow."""

import pytest

from fullbench.errors import Refusal
from sandboxes.builds import dockerfiles


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("FROM a\nFROM b", "Line 2 .* only one stage"),
        ("FROM a\n\nCOPY --from=b /x /x", "Line 3 .* --from is not supported"),
        ("FROM a\nRUN <<EOF\nx\nEOF", "Line 2 .* here-documents"),
        ("FROM a\nADD https://a.invalid/x /x", "Line 2 .* with RUN"),
        ("FROM a\nCOPY 'x", "Line 2 "),
        ("RUN true", "FROM must come first"),
        ("# Nothing", "no FROM"),
    ],
)
def test_a_dockerfile_that_cannot_be_followed_is_refused_by_its_line(text, expected_text):
    with pytest.raises(Refusal, match=expected_text):
        dockerfiles.parse_dockerfile(text)
