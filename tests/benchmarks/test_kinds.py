"""A benchmark's kind decides what it may do."""

from datetime import date
from importlib import import_module

import pytest
from django.apps import apps
from django.db import IntegrityError

from benchmarks.kinds import CAPABILITIES, PRIVATE_KINDS, Kind
from benchmarks.models import Benchmark
from mining.models import Source


def make_benchmark(workspace, name, kind, fork_of="", recipe="python", is_private=False):
    source = Source.objects.create(
        workspace=workspace, repository=name, recipe=recipe, is_private=is_private, since=date(2026, 1, 1)
    )
    return Benchmark.objects.create(workspace=workspace, name=name, kind=kind, source=source, fork_of=fork_of)


@pytest.mark.parametrize("kind", PRIVATE_KINDS)
def test_a_private_kind_never_reaches_a_page(kind):
    assert not CAPABILITIES[kind].be_published
    assert not CAPABILITIES[kind].be_contributed


@pytest.mark.parametrize("kind", [kind for kind in Kind if kind not in PRIVATE_KINDS])
def test_a_public_kind_can_neither_hide_its_runs_nor_choose_its_endpoint(kind):
    assert not CAPABILITIES[kind].be_deleted_with_runs
    assert not CAPABILITIES[kind].use_any_model


def test_the_database_refuses_a_benchmark_without_a_kind(people):
    with pytest.raises(IntegrityError):
        make_benchmark(people.owner.workspace, "calc", kind="")


def test_the_migration_derives_each_kind_from_format_1(people):
    workspace = people.owner.workspace
    make_benchmark(workspace, "public", Kind.PUBLIC)
    make_benchmark(workspace, "fork", Kind.PUBLIC, fork_of="calc")
    make_benchmark(workspace, "private", Kind.PUBLIC, is_private=True)
    make_benchmark(workspace, "imported", Kind.PUBLIC, recipe="imported", is_private=True)

    import_module("benchmarks.migrations.0002_benchmark_kind").set_kinds(apps, None)

    assert dict(Benchmark.objects.values_list("name", "kind")) == {kind.value: kind for kind in Kind}
