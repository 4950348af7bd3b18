"""Which patches are stored."""

import pytest

from benchmarks.runs.execution.patch_retention import reason_to_discard


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        (b"+x = 'task-runner-with-a-long-name'\n", ""),
        (b"+key = sk-ant-" + b"a" * 30, "withheld"),
        (b"+the-token", "withheld"),
        (b"+" + b"x" * 2**20, "too_large"),
    ],
    ids=["plain", "key", "token", "huge"],
)
def test_a_patch_is_stored_unless_it_holds_a_secret_or_is_too_large(patch, reason):
    assert reason_to_discard(patch, ["the-token"]) == reason
