"""The forms that create a benchmark."""

import pytest

from benchmarks.models import Benchmark
from fullbench.workspaces.models import Workspace
from tests.support import calc

VALID_FORM = {"do": "create", "repository": "acme/calc", "since": "1 Jan 2026", "team": "Mine"}


@pytest.mark.parametrize(
    ("mistake", "field", "error"),
    [
        ({"repository": "/etc"}, "repository", "not the address"),
        ({"repository": "acme/none"}, "repository", "private, or does not exist"),
        ({"since": "03/01/2026"}, "since", "ambiguous"),
        ({"until": "2025-01-01"}, "since", "before it starts"),
        ({"name": "a b"}, "name", "cannot be a benchmark's name"),
    ],
)
def test_a_wrong_field_is_named_the_form_keeps_its_values_and_nothing_is_made(browse, mirrors, mistake, field, error):
    calc.make(mirrors)
    form = VALID_FORM | mistake
    response = browse("member").post("/benchmarks/new", form)
    assert error in response.context["refused"].errors[field][0]
    for value in form.values():
        assert f'value="{value}"' in response.text
    assert not Benchmark.objects.exists()
    assert Workspace.objects.count() == 2
