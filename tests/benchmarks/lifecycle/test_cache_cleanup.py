"""Deleting a private benchmark leaves none of its code in any cache."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings as test_settings
from django.utils import timezone

from benchmarks.lifecycle import cache_cleanup, delete
from benchmarks.models import Benchmark
from benchmarks.tasks import git_objects
from fullbench.host import cache_users, caches
from sandboxes import backends, images
from sandboxes.protocol import Command, SandboxPlan
from tests.support import calc, worlds
from tests.support.cli import Cli, eventually

pytestmark = pytest.mark.integration

MB = 2**20
DELETE_THE_BENCHMARK = """
import django
django.setup()
from benchmarks import models
from benchmarks.lifecycle import delete
from fullbench.workspaces.local import local_member
delete.delete_benchmark(local_member(), models.Benchmark.objects.get(name="secret"))
"""


@pytest.fixture
def two_benchmarks(people, mirrors, settings, tmp_path):
    """Two private benchmarks, with a cache of their own."""
    settings.CACHE_DIR = tmp_path / "cache"
    return [worlds.build(people.primary_owner, mirrors, name, private=True).benchmark for name in ("doomed", "kept")]


def entry_for(benchmark, kind, key):
    """Makes or finds a cache entry on behalf of a benchmark."""

    def build(folder):
        (folder / "code").write_text(f"The code of {key}")
        caches.deduplicate_files(folder)

    with cache_users.attributed_to(git_objects.cache_user(benchmark.source)):
        return caches.get_or_build(kind, key, build)


def files_holding(folder, text):
    return [path for path in Path(folder).rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_its_own_entries_go_and_shared_ones_stay_until_their_last_user_goes(two_benchmarks, people, settings):
    doomed, kept = two_benchmarks
    own_entries = [
        entry_for(doomed, kind, "own-secret") for kind in ("trees", "set-ups", "environments", "images", "builds")
    ]
    toolchain = entry_for(doomed, "toolchains", "python")
    shared = entry_for(doomed, "environments", "common")
    entry_for(kept, "environments", "common")
    delete.delete_benchmark(people.primary_owner, doomed)
    assert [entry for entry in own_entries if entry.exists()] == []
    assert files_holding(settings.CACHE_DIR, "The code of own-secret") == []
    assert (shared / "code").read_text() == "The code of common"
    delete.delete_benchmark(people.primary_owner, kept)
    assert not shared.exists()
    assert toolchain.exists()
    assert list(caches.folder("mirrors").glob("*/")) == []


def test_an_entry_that_is_in_use_or_comes_late_goes_afterwards(two_benchmarks, people):
    doomed, _ = two_benchmarks
    user = git_objects.cache_user(doomed.source)
    with caches.pin_entries():
        pinned = entry_for(doomed, "trees", "pinned")
        delete.delete_benchmark(people.primary_owner, doomed)
        assert pinned.exists()
    with cache_users.attributed_to(user):
        late = caches.get_or_build("set-ups", "late", lambda folder: None)
    cache_cleanup.erase_deleted()
    assert not pinned.exists()
    assert not late.exists()


def test_entries_of_an_earlier_release_go_with_a_benchmark_of_that_time(two_benchmarks, people):
    earlier, later = two_benchmarks
    Benchmark.objects.filter(pk=earlier.pk).update(created_at=timezone.now() - timedelta(days=400))
    unrecorded = entry_for(earlier, "set-ups", "old")
    base_image = entry_for(earlier, "images", "base-amd64-0")
    cache_users.remove_record(unrecorded)
    cache_users.remove_record(base_image)
    delete.delete_benchmark(people.primary_owner, later)
    assert unrecorded.exists()
    delete.delete_benchmark(people.primary_owner, Benchmark.objects.get(pk=earlier.pk))
    assert not unrecorded.exists()
    assert base_image.exists()


def borrow_tools(cache):
    """Makes a cache that has the tests' image and toolchains, and nothing else."""
    cache.mkdir(exist_ok=True)
    for kind in ("images", "toolchains"):
        if not (cache / kind).exists():
            (cache / kind).symlink_to(test_settings.CACHE_DIR / kind)


@pytest.mark.slow
def test_a_worker_that_was_away_clears_its_cache_when_it_comes_back(tmp_path):
    calc.make(tmp_path / "mirrors")
    cli = Cli(tmp_path / "data", tmp_path / "mirrors")
    away = tmp_path / "away"
    borrow_tools(away)
    cli.env["FULLBENCH_CACHE_DIR"] = str(away)
    cli.json("mine", tmp_path / "mirrors/acme/calc", "--name", "secret", "--since", "2026-01-01")
    cli.json("draft", "secret")
    cli.json("approve", "secret", "--all")
    cli.json("validate", "secret")
    cli.json("freeze", "secret")

    def entries():
        kinds = [kind for kind in (away / "used").iterdir() if kind.name not in ("images", "toolchains", "authorities")]
        return [entry for kind in kinds for entry in (away / kind.name).glob("*/")]

    assert {"mirrors", "objects", "set-ups", "environments"} <= {entry.parent.name for entry in entries()}
    elsewhere = {"FULLBENCH_CACHE_DIR": str(tmp_path / "site"), "DJANGO_SETTINGS_MODULE": "fullbench.settings"}
    subprocess.run([sys.executable, "-c", DELETE_THE_BENCHMARK], check=True, **cli.options(**elsewhere))
    assert entries()
    with cli.background("worker"):
        eventually(lambda: not entries() and not any((away / "shared").iterdir()))


@pytest.mark.slow
def test_docker_loses_its_copies_too(engine, people, mirrors, settings, tmp_path):
    docker = backends.get_backend("docker")
    base = images.root_folder(images.BASE_IMAGE, docker.architecture())
    # The engine has the base image already, so the new cache need not build it.
    docker.image_digest(images.BASE_IMAGE)
    settings.CACHE_DIR = tmp_path / "cache"
    benchmark = worlds.build(people.primary_owner, mirrors, "doomed", private=True).benchmark
    image = images.from_dockerfile(f"FROM debian # {tmp_path}", {})

    def build(image, architecture, folder):
        (folder / "root").mkdir()
        shutil.copy(base / "etc/passwd", folder / "root/code")

    with cache_users.attributed_to(git_objects.cache_user(benchmark.source)):
        layer = caches.get_or_build(
            "environments", "large", lambda folder: (folder / "code").write_bytes(os.urandom(5 * MB))
        )
        images.cache_entry(image, docker.architecture(), build)
    image_id = f"sha256:{docker.image_digest(image)}"
    with docker.open(SandboxPlan(layers={"/opt/env": layer})) as box:
        assert box.run(Command(["test", "-s", "/opt/env/code"])).ok
    with engine.client() as client:
        of_the_layer = {"label": f"fullbench.source={layer}"}
        assert len(client.volumes.list(filters=of_the_layer)) == 1
        delete.delete_benchmark(people.primary_owner, benchmark)
        assert client.volumes.list(filters=of_the_layer) == []
        assert image_id not in client.api.images(quiet=True)
