"""An SQLite file that is lost, or whose disk is full, is named as the cause."""

import os
import sqlite3
import subprocess
from pathlib import Path

import httpx
import pytest
from django.db import OperationalError

from fullbench.host import sqlite_file
from tests.support.cli import Cli, eventually, first_json

# Each is a function that damages the file, and what the refusal must then say.
MISHAPS = {
    "emptied": (lambda file: os.truncate(file, 0), "is empty"),
    "removed": (lambda file: file.unlink(), "is missing"),
    "cut in half": (lambda file: os.truncate(file, file.stat().st_size // 2), "cut short"),
    "cut in its last page": (lambda file: os.truncate(file, file.stat().st_size - 512), "cut short"),
    "cut in its header": (lambda file: os.truncate(file, 50), "cut short"),
    "overwritten": (lambda file: file.write_bytes(b"Not a database. " * 1024), "is damaged"),
}


@pytest.fixture
def file(settings, tmp_path, monkeypatch):
    """A file that stands in for the database's, in a data folder that has been used."""
    settings.DATA_DIR = tmp_path
    (tmp_path / sqlite_file.INSTALLED_MARKER).touch()
    path = tmp_path / "fullbench.sqlite3"
    path.write_bytes(b"Some pages")
    monkeypatch.setattr(sqlite_file, "path", lambda: path)
    monkeypatch.setattr(sqlite_file, "_reconnect_if_replaced", lambda path: None)
    return path


@pytest.mark.parametrize("mishap", ["emptied", "removed"])
def test_a_vanished_file_is_not_taken_for_a_new_database(file, mishap):
    damage, cause = MISHAPS[mishap]
    damage(file)
    with pytest.raises(sqlite_file.DatabaseLost, match=cause):
        sqlite_file.require_present()


@pytest.mark.parametrize(
    ("sqlite_code", "code"),
    [
        (sqlite3.SQLITE_FULL, "disk_full"),
        (sqlite3.SQLITE_CORRUPT, "database_lost"),
        (sqlite3.SQLITE_NOTADB, "database_lost"),
        (sqlite3.SQLITE_BUSY, "database_error"),
    ],
)
def test_an_error_of_sqlite_is_explained_with_the_name_of_the_file(file, sqlite_code, code):
    error = OperationalError("It failed.")
    error.__cause__ = sqlite3.OperationalError()
    error.__cause__.sqlite_errorcode = sqlite_code
    refusal = sqlite_file.explain(error)
    assert refusal.code == code
    assert str(file) in refusal.message


@pytest.mark.integration
@pytest.mark.parametrize(
    "mishap", [name if name == "cut in half" else pytest.param(name, marks=pytest.mark.slow) for name in MISHAPS]
)
def test_a_lost_file_is_named_and_a_restore_brings_it_back(at, tmp_path, mishap):
    cli = at("frozen")
    cli.json("backup", tmp_path / "site.zip")
    file = cli.data / "fullbench.sqlite3"
    damage, cause = MISHAPS[mishap]
    damage(file)
    for command in (["status"], ["worker"], ["backup", tmp_path / "site.zip"]):
        refusal = cli.refusal(*command)
        assert str(file) in refusal["message"]
        assert cause in refusal["message"]
        assert "fullbench restore" in refusal["next"]

    remains = file.read_bytes() if file.exists() else b""
    restored = cli.json("restore", tmp_path / "site.zip")
    assert [Path(path).read_bytes() for path in restored["set_aside"]] == ([remains] if remains else [])
    assert [benchmark["name"] for benchmark in cli.json("status")["benchmarks"]] == ["calc"]


@pytest.mark.slow
@pytest.mark.integration
def test_doctor_finds_damage_in_the_middle_and_a_restore_keeps_a_newer_key(at, tmp_path):
    cli = at("published")
    cli.json("backup", tmp_path / "site.zip")
    cli.json("rotate-key")
    [(page,)] = cli.sql("SELECT rootpage FROM sqlite_master WHERE name = 'runs_attempt'")
    with (cli.data / "fullbench.sqlite3").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert cli.refusal("report", "calc")["code"] == "database_lost"
    findings = {finding["name"]: finding for finding in cli.json("doctor", "--deploy", status=1)["findings"]}
    assert "is damaged" in findings["database"]["detail"]

    set_aside = cli.json("restore", tmp_path / "site.zip")["set_aside"]
    old_names = [os.path.basename(path).partition(".replaced-")[0] for path in set_aside]
    assert old_names == ["fullbench.sqlite3", "signing.key"]
    cli.json("withdraw", "calc")


@pytest.mark.slow
@pytest.mark.integration
def test_a_running_site_and_worker_say_that_the_file_has_gone(at, tmp_path):
    cli = at("installed")
    file = cli.data / "fullbench.sqlite3"
    with (
        (tmp_path / "log").open("w") as log,
        cli.background("web", "--port", 0, "--json", stderr=log) as site,
        cli.background("worker", stderr=subprocess.PIPE) as worker,
    ):
        url = first_json(site)["url"]
        eventually(lambda: cli.sql("SELECT 1 FROM operations_worker"))
        file.unlink()
        page = httpx.get(f"{url}/b", trust_env=False)
        assert worker.wait(60) == 1
        assert f"The database {file} is" in worker.stderr.read()
    assert page.status_code == 503
    assert f"The database {file} is" in page.text
    assert f"The database {file} is" in (tmp_path / "log").read_text()


@pytest.mark.slow
@pytest.mark.integration
def test_a_full_disk_is_named_and_loses_nothing(at, tmp_path):
    if os.geteuid():
        pytest.skip("Mounting a small disk needs root.")
    source = at("frozen")
    disk = tmp_path / "small"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    try:
        subprocess.run(["cp", "-a", source.data, disk / "data"], check=True)
        cli = Cli(disk / "data", source.mirrors)
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        refusal = cli.refusal("rotate-key")
        assert refusal["message"] == f"The disk that holds the database {cli.data}/fullbench.sqlite3 is full."
        assert "restore" not in refusal["next"]
        (disk / "filler").unlink()
        assert [benchmark["name"] for benchmark in cli.json("status")["benchmarks"]] == ["calc"]
    finally:
        subprocess.run(["umount", disk], check=True)
