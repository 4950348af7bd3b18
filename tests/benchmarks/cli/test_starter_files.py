"""The settings file that `fullbench init` writes."""

import re

import pytest

from benchmarks.cli import checkouts, starter_files
from tests.support.repos import Repo

pytestmark = pytest.mark.integration
WORKFLOW = "jobs: {test: {services: {cache: {image: redis}}, steps: [{run: pytest}]}}"


@pytest.fixture
def initialized(people, tmp_path):
    """Returns a function that initialises a checkout of these files, and returns the path of its settings."""

    def initialize(files):
        repo = Repo(tmp_path / "project")
        repo.commit("Start", files)
        proposal = starter_files.propose_for_checkout(repo.path)
        return starter_files.initialize_checkout(people.owner, repo.path, proposal)[0]

    return initialize


def uncomment(path, key):
    block = re.search(rf"(?m)^# {key}:.*\n(#  .*\n)*", path.read_text())[0]
    settings = re.sub(r"(?m)^recipe:.*\n", "", path.read_text())
    path.write_text(settings + re.sub(r"(?m)^# ", "", block))


@pytest.mark.parametrize(
    ("files", "program"),
    [
        (["calc.py"], "pytest"),
        (["package.json", "calc.js"], "node --test"),
        (["go.mod", "calc.go"], "gotestsum"),
        (["Cargo.toml", "src/lib.rs"], "cargo nextest"),
        (["pom.xml", "src/main/java/Calc.java"], "mvn"),
        (["lib/calc.rb"], "rspec"),
        (["src/Calc.php"], "phpunit"),
        (["calc.c"], "ctest"),
        (["Calc.hs"], "./run-tests"),
    ],
)
def test_the_example_commands_are_in_the_repositorys_language_and_are_valid(initialized, people, files, program):
    path = initialized(dict.fromkeys(files, "{}"))

    uncomment(path, "commands")

    assert program in checkouts.read_settings(people.owner, path).commands.test


def test_the_example_index_is_that_of_the_repositorys_language(initialized):
    path = initialized({"Cargo.toml": "", "src/lib.rs": ""})

    assert "#   cargo: https://" in path.read_text()


def test_a_proposal_takes_effect_only_once_it_is_uncommented(initialized, people):
    path = initialized({"calc.py": "", ".github/workflows/ci.yml": WORKFLOW})
    as_written = checkouts.read_settings(people.owner, path)

    uncomment(path, "services")

    assert not as_written.services
    assert list(checkouts.read_settings(people.owner, path).services) == ["redis"]
