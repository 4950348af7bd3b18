"""The settings that are proposed from a repository's CI files."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fullbench.util.yaml_files import Document
from mining.proposals import propose_settings
from mining.source_settings import SourceSettings

WORKFLOW = ".github/workflows/test.yml"
WITH_DATABASES = """
on: push
env: {FORCE_COLOR: 1}
jobs:
  docs:
    services: {mysql: {image: mysql}}
    steps: [{run: sudo apt-get install -y graphviz}]
  test:
    runs-on: ubuntu-latest
    services:
      db:
        image: postgres:16.2-alpine
        env: {POSTGRES_USER: shop, POSTGRES_PASSWORD: made-up}
        ports: ["5433:5432"]
      cache: {image: "redis:${{ matrix.redis }}", ports: [6379]}
    steps:
      - run: |
          sudo apt-get update && sudo apt-get -qq install -y --no-install-recommends \\
            gettext libpq-dev=15.1 gcc ${{ matrix.extra }}
          pip install pytest tox
      - {if: runner.os == 'macOS', run: scripts/mac.sh}
      - run: scripts/lint.sh
      - run: scripts/translations.sh
      - {run: uv run python manage.py migrate, working-directory: the site}
      - run: pytest
        env:
          DATABASE_URL: postgres://shop:made-up@db:5433/shop
          REDIS_PORT: ${{ job.services.cache.ports[6379] }}
          DB_TOKEN: ${{ secrets.TOKEN }}
          SENTRY_URL: https://errors.example.org/1
      - run: scripts/after.sh
"""
SCRIPTS = {f"scripts/{name}.sh": b"" for name in ("mac", "lint", "translations", "after")}


def proposed(path, text, **options):
    return yaml.safe_load(propose_settings({path: text.encode(), **SCRIPTS}, **options))


def one_job(*steps):
    return yaml.safe_dump({"jobs": {"test": {"steps": [*steps, {"run": "go test ./..."}]}}})


def test_a_workflow_gives_what_its_test_job_needs():
    proposal = proposed(WORKFLOW, WITH_DATABASES)

    postgresql = {"version": "16", "user": "shop", "password": "made-up", "database": "shop", "port": "5433"}
    assert proposal["services"] == {"postgresql": postgresql, "redis": {}}
    assert proposal["variables"] == {
        "DATABASE_URL": "postgres://shop:made-up@127.0.0.1:5433/shop",
        "REDIS_PORT": "6379",
    }
    assert proposal["packages"] == ["gettext", "libpq-dev"]
    assert proposal["setup"] == ["scripts/translations.sh", "(cd 'the site' && python manage.py migrate)"]


def test_keys_that_are_set_already_are_left_out():
    assert list(proposed(WORKFLOW, WITH_DATABASES, without=["services", "variables", "setup"])) == ["packages"]


def test_a_gitlab_job_inherits_its_services_and_variables():
    pipeline = """
variables: {MYSQL_DATABASE: shop, MYSQL_ROOT_PASSWORD: made-up, DB_HOST: mysql}
.base: &base
  before_script: [apt-get install -y libxml2-dev, mysql -h mysql shop < schema.sql]
.databases:
  services: [mysql:8.0, {name: "redis:5", alias: cache}]
test:
  <<: *base
  extends: .databases
  script: [!reference [.other, script], mvn -B verify]
"""

    proposal = proposed(".gitlab-ci.yml", pipeline)

    assert proposal["services"] == {"mysql": {"version": "8.0", "password": "made-up", "database": "shop"}, "redis": {}}
    assert proposal["variables"]["DB_HOST"] == "127.0.0.1"
    assert proposal["packages"] == ["libxml2-dev"]
    assert proposal["setup"] == ["mysql -h 127.0.0.1 shop < schema.sql"]


def test_tox_gives_the_commands_before_its_tests():
    tox = "[testenv]\ncommands_pre = {envpython} setup.py compile_catalog\ncommands =\n  pytest {posargs}\n  make gen\n"

    assert proposed("tox.ini", tox) == {"setup": ["python setup.py compile_catalog"]}


@pytest.mark.parametrize(
    ("step", "services"),
    [
        ({"uses": "someone/redis-action@v1", "with": {"redis-version": 6}}, {"redis": {"version": "6"}}),
        ({"uses": "someone/setup-postgres@v7", "with": {"username": "ci"}}, {"postgresql": {"user": "ci"}}),
        ({"run": "sudo systemctl start mysql.service"}, {"mysql": {"password": "root"}}),
        ({"run": "docker run -d -p 6379:6379 redis:7.2"}, {"redis": {"version": "7.2"}}),
        ({"run": "sudo apt install redis-server"}, {"redis": {}}),
    ],
)
def test_a_server_may_be_started_by_a_step(step, services):
    assert proposed(WORKFLOW, one_job(step)) == {"services": services}


def test_commands_are_taken_from_around_a_loop_and_not_from_inside_it():
    script = "until false\ndo\n  psql -l && break\ndone\ncp scripts/mac.sh run.sh\ncd docs\nmake generate"

    assert proposed(WORKFLOW, one_job({"run": script})) == {"setup": ["cp scripts/mac.sh run.sh"]}


@pytest.mark.parametrize(
    "text",
    [
        one_job(),
        one_job({"run": "if true; then\n  scripts/translations.sh\nfi"}),
        one_job({"run": "scripts/translations.sh \x1b[2J"}),
        "jobs: [",
        "- " * 5000,
        "a: &a [*a]",
        'a: "\\UFFFFFFFF"',
    ],
    ids=range(7),
)
def test_nothing_is_proposed_from_a_plain_or_a_broken_workflow(text):
    assert proposed(WORKFLOW, text) is None


WORDS = st.sampled_from(
    [
        *("pytest", "postgres:16", "redis", "mysql:8.0.1", "apt install a-b c", "psql -c 'x: #1'", "8787:5432", "null"),
        *("POSTGRES_USER", "MYSQL_PASSWORD", "DB_URL", "x://db/y", "<<", "run", "env", "image", "ports", "uses"),
    ]
) | st.text(max_size=6)
VALUES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3))


@given(VALUES, VALUES, VALUES, WORDS)
def test_whatever_a_ci_file_holds_its_proposal_can_be_pasted(services, variables, step, command):
    container = {"image": "postgres", "env": variables, "ports": services}
    steps = [step, {"run": command}, {"run": "pytest", "env": variables}]
    workflow = {"jobs": {"a": {"services": {"db": container}, "steps": steps}, "b": step}}
    pipeline = {"a": {"services": services, "variables": variables, "script": [step, command, "pytest"]}, "b": step}
    files = {WORKFLOW: yaml.safe_dump(workflow).encode(), ".gitlab-ci.yml": yaml.safe_dump(pipeline).encode()}

    settings = Document(propose_settings(files), "The proposal").read(SourceSettings)

    assert "postgresql" in settings.services
