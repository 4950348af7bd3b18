"""A data folder and a backup of each released format open whole, on SQLite and on PostgreSQL."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import calc, servers
from tests.support.cli import Cli, first_json
from tests.upgrade.sites import DUMP, EVALUATE, PROVIDER_KEY

pytestmark = pytest.mark.integration

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
# What is opened, the database that the release used, and the database that this release uses.
UPGRADES = [
    ("data", "sqlite", "sqlite"),
    ("data", "postgresql", "postgresql"),
    pytest.param("backup", "postgresql", "sqlite", marks=pytest.mark.slow),
    ("backup", "sqlite", "postgresql"),
    pytest.param("backup", "sqlite", "sqlite", marks=pytest.mark.slow),
    pytest.param("backup", "postgresql", "postgresql", marks=pytest.mark.slow),
]


@pytest.fixture
def cli(tmp_path, new_database):
    """The command line, on an empty data folder and an empty database."""
    calc.make(tmp_path / "mirrors")
    cli = Cli(tmp_path / "data", tmp_path / "mirrors")
    with ExitStack() as stack:
        if new_database == "postgresql":
            cli.env["DATABASE_URL"] = stack.enter_context(servers.postgres()).url
        yield cli


def unpack_data_folder(cli, archive):
    shutil.unpack_archive(archive, cli.data)
    if url := cli.env.get("DATABASE_URL"):
        load = ["psql", "--quiet", "--set=ON_ERROR_STOP=1", "--file", cli.data / DUMP, url]
        subprocess.run(load, check=True, stdout=subprocess.DEVNULL)


def assert_contains(actual, expected, path="report"):
    """Asserts that JSON has every value that the release gave. A later release may add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == expected, path


@pytest.mark.parametrize(("opened", "old_database", "new_database"), UPGRADES)
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_what_a_release_stored_opens_whole(cli, folder, opened, old_database):
    archive = folder / f"{old_database}-{opened}.zip"
    expected = json.loads((folder / f"{old_database}-expected.json").read_text())
    if opened == "data":
        unpack_data_folder(cli, archive)
    else:
        cli.json("restore", archive)

    # The leaderboard has the same figures. Its conclusion is a sentence, which may be reworded.
    del expected["report"]["conclusion"]
    assert_contains(cli.json("report", "calc"), expected["report"])

    kinds = dict(cli.sql("SELECT name, kind FROM benchmarks_benchmark"))
    assert kinds == {"calc": "public", "ours": "private", "imported": "imported"}

    # Rotating decrypts the stored provider key with the release's encryption key.
    [key] = cli.json("key", "--rotate")["keys"]
    assert key["last_four"] == PROVIDER_KEY[-4:]

    with cli.background("web", "--port", 0, "--json") as server:
        assert cli.json("verify", f"{first_json(server)['url']}/b/calc")["ok"]

    # The evaluation's cells are reused, so no agent runs and nothing is charged.
    tries_before = cli.sql("SELECT count(*) FROM runs_try")
    ledger_before = cli.sql("SELECT * FROM credits_entry ORDER BY id")
    evaluation = cli.json(*EVALUATE, "--yes")
    assert evaluation["reused"] == expected["evaluation"]["cells"]
    assert [setup["interval"] for setup in evaluation["setups"]] == [
        setup["interval"] for setup in expected["evaluation"]["setups"]
    ]
    assert cli.sql("SELECT count(*) FROM runs_try") == tries_before
    assert cli.sql("SELECT * FROM credits_entry ORDER BY id") == ledger_before


def test_every_released_format_has_been_recorded():
    assert [folder.name for folder in FORMATS] == ["format-1"]
