"""Finding the lines that a commit adds to a file."""

from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks.specs import added_code


@given(st.lists(st.sampled_from(["a", "b", "}", ""]), max_size=8), st.data())
def test_a_line_that_the_parent_lacks_is_always_among_the_added(old, data):
    position = data.draw(st.integers(0, len(old)))
    added = added_code.added_lines(
        "notes.txt", "\n".join([*old, "end"]), "\n".join([*old[:position], "new", *old[position:], "end"])
    )
    assert [line.tokens for line in added] == [("new",)]
