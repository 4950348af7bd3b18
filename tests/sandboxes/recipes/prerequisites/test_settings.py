"""How `services`, `packages`, `setup` and `variables` are read, and what they add to a harness."""

from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document
from sandboxes.harness import Environment, path_matcher
from sandboxes.recipes.prerequisites.harnesses import with_prerequisites
from sandboxes.recipes.prerequisites.settings import Prerequisites
from sandboxes.recipes.protocol import Project
from tests.support.benches import plain_harness


def read(text):
    return Document(text, "The settings").read(Prerequisites)


def harness_with(text, before=(), after=(), compiles_tests=False):
    project = Project(dict(before), dict(after), datetime(2026, 1, 1, tzinfo=UTC))
    return with_prerequisites(plain_harness(set_up="make"), read(text), project, compiles_tests)


@pytest.mark.parametrize(
    "text",
    [
        "services: [Postgres, redis]",
        "services: redis, postgresql",
        "services:\n  postgresql:\n  redis: {}",
        "services:\n  - postgres: 17\n  - redis",
        "services: {postgresql: {version: 17.10}, redis: 7}",
    ],
)
def test_each_way_to_name_services_gives_the_same_harness(text):
    harness = harness_with(text)

    assert harness.services.toolchains == ("postgresql=17.10", "redis-server=7.4.7")
    assert harness == harness_with("services: [postgresql, redis]")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("services:\n  postgress:", "line 2: `postgress`: There is no such service. Did you mean `postgresql`?"),
        ("services: [postgres, postgresql]", "Give each service once"),
        ("services: {mysql: 5.7}", "Choose from: 8.4.2"),
        ("services: {mysql: latest}", "Give a number"),
        ("services: {redis: {database: shop}}", "Redis takes only"),
        ("services: {redis: {port: 5432}, postgresql: }", "already uses port 5432"),
        ("services: {redis: {port: 8787}}", "already uses port 8787"),
        ('services: {postgresql: {database: a"b}}', "letters, digits"),
        ("packages: [--allow-unauthenticated]", "not the name of a Debian package"),
        ("packages: gettext=0.21", "Give no version"),
        ("variables: {PATH: /work}", "sets this variable itself"),
    ],
)
def test_a_mistake_is_named(text, complaint):
    with pytest.raises(Refusal) as refused:
        read(text)

    assert complaint in refused.value.message


def test_settings_are_the_same_after_they_are_stored():
    settings = read("services: [redis]\npackages: gettext, jq\nsetup: make gen\nvariables: {A: 1}")

    assert Prerequisites.model_validate(settings.as_json()) == settings


def test_a_harness_with_no_prerequisites_keeps_its_keys():
    harness = harness_with("")

    assert harness == plain_harness(set_up="make")
    assert "services" not in harness.as_json()
    assert "packages" not in harness.environment.as_json()


def test_the_projects_variables_replace_the_usual_ones():
    harness = harness_with("services: {postgresql: {password: a/b}}\nvariables: {PGHOST: localhost}")

    assert harness.variables["PGHOST"] == "localhost"
    assert harness.variables["DATABASE_URL"] == "postgresql://postgres:a%2Fb@127.0.0.1:5432/test"


def test_a_set_up_script_is_protected_unless_the_commit_changes_it():
    before = {"scripts/a.sh": b"1", "scripts/b.sh": b"1", "schema.sql": b""}

    harness = harness_with(
        "setup: [scripts/a.sh, sh scripts/b.sh, psql -f schema.sql]", before, before | {"scripts/b.sh": b"2"}
    )

    assert list(filter(path_matcher(harness.protected), before)) == ["scripts/a.sh"]


def test_the_set_up_step_comes_before_compiling_and_after_installing():
    assert harness_with("setup: generate").set_up == "sh -ec make\nbash -ec generate"
    assert harness_with("setup: generate", compiles_tests=True).set_up == "bash -ec generate\nsh -ec make"


def test_a_strangers_task_cannot_pass_options_to_apt():
    with pytest.raises(ValidationError):
        Environment.model_validate(plain_harness().environment.as_json() | {"packages": ["a,--hook=x"]})
