"""A small repository that looks like a kernel, and a function that mines it."""

from datetime import date

import pytest

from fullbench.jobs import foreground
from fullbench.jobs.models import JobQuerySet
from mining import sources
from mining.models import MiningRun
from tests.support.repos import Repo

URL = "https://github.com/acme/linux"


@pytest.fixture
def repo(mirrors, settings, tmp_path):
    settings.CACHE_DIR = tmp_path / "cache"
    repo = Repo(mirrors / "acme/linux")
    files = dict.fromkeys(["Kconfig", "arch/um/Makefile", "lib/kunit/Makefile", "tools/setup.py", "setup.py"], "\n")
    repo.root = repo.commit("Start", files, committed="2020-01-01T00:00Z")
    return repo


@pytest.fixture
def mine(people):
    """Returns a function that mines the repository, and returns its commits by id. It keeps one source, as `source`."""

    def run(since=date(2026, 1, 1), repository=URL):
        if not hasattr(run, "source"):
            run.source = sources.build_source(
                people.owner, repository, sources.choose_recipe(repository, ""), since, None
            )
            run.source.save()
        sources.move_window(people.owner, run.source, since, None)
        sources.queue_mining(people.owner, run.source)
        foreground.run_until_done(JobQuerySet(MiningRun))
        run.source.refresh_from_db()
        assert run.source.state == "idle", run.source.latest_run().error
        return {commit.sha: commit for commit in run.source.commits.all()}

    return run
