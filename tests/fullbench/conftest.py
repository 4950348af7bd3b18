"""Fixtures for the base app's tests."""

import pytest

from tests.support.cli import Cli


@pytest.fixture
def fresh(tmp_path):
    """The command line, with a data folder that does not exist yet."""
    (tmp_path / "fresh").mkdir()
    return Cli(tmp_path / "fresh/data", tmp_path / "no-mirrors")
