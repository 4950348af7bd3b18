"""The path patterns in a harness."""

from hypothesis import given
from hypothesis import strategies as st

from sandboxes.harness import literal_patterns, path_matcher


@given(st.text("ab*?[]!# \\é", min_size=1))
def test_a_literal_pattern_matches_its_own_path_and_no_other(name):
    matches = path_matcher(literal_patterns([f"d/{name}x"]))
    assert matches(f"d/{name}x")
    assert not matches("d/cx")
