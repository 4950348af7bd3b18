"""The settings reference lists every variable that Fullbench reads, with its real default."""

import os
import re
import runpy

import pytest

from fullbench.util import env_vars
from tests.support.users import ROOT

# With these set, the settings also read the variables that only a bucket or a GitHub app needs.
EVERY_FEATURE = {
    "FULLBENCH_S3_URL": "https://s3.example.org/bucket",
    "FULLBENCH_S3_KEY_ID": "made-up",
    "FULLBENCH_S3_SECRET": "made-up",
    "FULLBENCH_GITHUB_CLIENT_ID": "made-up",
    "FULLBENCH_GITHUB_CLIENT_SECRET": "made-up",
    "FULLBENCH_SECRET_KEY": "made-up-" * 8,
    "FULLBENCH_SIGNING_KEY": "A" * 43 + "=",
    "FULLBENCH_ENCRYPTION_KEYS": "A" * 43 + "=",
    "DATABASE_URL": "postgres://made-up@db.example.org/made-up",
}


def documented_rows():
    """Returns the variables and the text of the Default column, for each row of the reference's table."""
    lines = (ROOT / "docs/reference/settings.md").read_text().splitlines()
    rows = [line.split("|") for line in lines if line.startswith("| `FULLBENCH_")]
    return [(re.findall(r"FULLBENCH_\w+", row[1]), row[2].strip()) for row in rows]


def numeric_defaults():
    defaults = {}
    for names, default in documented_rows():
        if re.fullmatch(r"\d+(, \d+)*", default):
            defaults |= dict(zip(names, default.split(", "), strict=True))
    return defaults


@pytest.fixture
def load_settings(monkeypatch):
    """A function that evaluates the settings module again with some variables, and returns its values."""
    # Other tests rely on the record of the variables that the real settings read.
    monkeypatch.setattr(env_vars, "_known_variables", set())

    def load(**variables):
        monkeypatch.setattr(os, "environ", EVERY_FEATURE | variables)
        values = runpy.run_path(ROOT / "fullbench/settings.py")
        return {name: value for name, value in values.items() if name.isupper() and not name.startswith("_")}

    return load


@pytest.fixture
def variables_read(load_settings):
    load_settings()
    return {name for name in env_vars._known_variables if name.startswith("FULLBENCH_") and not name.endswith("_FILE")}


def test_every_variable_is_documented(variables_read):
    documented = {name for names, _ in documented_rows() for name in names}
    # Only `fullbench mcp` reads FULLBENCH_TOKEN.
    assert documented == variables_read | {"FULLBENCH_TOKEN"}


def test_the_example_file_names_only_variables_that_are_read(variables_read):
    example = (ROOT / "deploy/fullbench.env.example").read_text()
    assert set(re.findall(r"FULLBENCH_\w+", example)) <= variables_read


def test_setting_a_variable_to_its_documented_default_changes_nothing(load_settings):
    defaults = numeric_defaults()
    assert len(defaults) >= 14
    assert load_settings(**defaults) == load_settings()
