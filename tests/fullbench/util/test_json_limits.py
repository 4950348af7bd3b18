"""JSON's values are counted exactly, without parsing it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Refusal
from fullbench.util import json_limits

STRINGS_OF_PUNCTUATION = st.text('",[]{}:\\ aé')
DOCUMENTS = st.recursive(
    st.integers() | STRINGS_OF_PUNCTUATION,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(STRINGS_OF_PUNCTUATION, inner, min_size=1),
    max_leaves=20,
)


def count_values(data):
    if isinstance(data, dict):
        return count_values(list(data.values()))
    return sum(1 + count_values(item) for item in data) if isinstance(data, list) else 0


@pytest.mark.integration
@given(DOCUMENTS, st.sampled_from(["utf-8", "utf-16", "utf-32"]))
def test_values_are_counted_exactly_whatever_their_strings_hold(data, encoding):
    document = json.dumps([data], ensure_ascii=False).encode(encoding)
    json_limits.require_at_most(document, count_values([data]))
    with pytest.raises(Refusal):
        json_limits.require_at_most(document, count_values([data]) - 1)
