"""The fixtures that any test can use, and the order in which tests run."""

import gc
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.test import Client
from filelock import FileLock
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from fullbench.agent_api import dispatch
from fullbench.workspaces import api_tokens
from fullbench.workspaces.models import Member, Role, User, Workspace
from publishing.actions import publications
from sandboxes import backends
from tests.support import calc as calc_project
from tests.support import engines, published, worlds
from tests.support.cli import Cli
from tests.support.repos import Repo

# A test that uses one of these starts a sandbox, a server or a browser.
INTEGRATION_FIXTURES = {"once", "engine", "page", "live_server"}

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # What collecting loads lives to the end, so searching it for garbage only takes time.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that run on PostgreSQL too and those that are not quick, and starts the longest first."""
    for item in items:
        uses_database = {"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker("django_db")
        if uses_database and "page" not in item.fixturenames:
            item.add_marker("database")
        if INTEGRATION_FIXTURES & set(item.fixturenames):
            item.add_marker("integration")
    # It is the longest, and would end the run with one core idle.
    items.sort(key=lambda item: not item.name.startswith("test_the_database_tests_pass"))


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A folder that all of pytest's workers share, including a pytest that one of them starts."""
    base_temp = tmp_path_factory.getbasetemp()
    return Path(
        os.environ.get("TEST_SHARED_DIR") or (base_temp.parent if os.environ.get("PYTEST_XDIST_WORKER") else base_temp)
    )


@pytest.fixture(scope="session")
def once(shared_folder):
    """A function that builds a named folder once for all workers, and returns it with the JSON that its builder gave."""

    def build(name, builder):
        folder = shared_folder / f"once-{name}"
        with FileLock(f"{folder}.lock"):
            if not (folder / "facts.json").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                (folder / "facts.json").write_text(json.dumps(builder(folder)))
        return folder, json.loads((folder / "facts.json").read_text())

    return build


@pytest.fixture(scope="session")
def stages(once):
    """A function that returns the calc benchmark's data folder at a stage: installed, validated, frozen or published."""

    def installed(folder):
        commits = calc_project.make(folder / "mirrors")
        Cli(folder / "data", folder / "mirrors").refusal("report", "none")
        return commits

    def stage(name):
        first, commits = once("installed", installed)
        steps = {
            "validated": (
                "installed",
                [
                    ("mine", calc_project.URL, "--name", "calc", "--since", "2026-01-01"),
                    ("draft", "calc"),
                    ("approve", "calc", "--all"),
                    ("validate", "calc"),
                ],
            ),
            "frozen": ("validated", [("freeze", "calc")]),
            "published": (
                "frozen",
                [
                    ("run", "calc", "--yes", "--entrant", "claude-code:scripted-owl", "codex:scripted-wren", "nothing"),
                    ("publish", "calc", "--address", "calc", "--title", "Calc <script>alert(1)</script> × é"),
                ],
            ),
        }

        def advance(folder):
            earlier, commands = steps[name]
            shutil.copytree(stage(earlier).data, folder / "data")
            return {command[0]: Cli(folder / "data", first / "mirrors").json(*command) for command in commands}

        folder, said = (first, {}) if name == "installed" else once(name, advance)
        return SimpleNamespace(data=folder / "data", mirrors=first / "mirrors", said=said, **commits)

    return stage


@pytest.fixture
def at(stages, tmp_path):
    """A function that returns the command line on a private copy of the calc benchmark, at one of `stages`."""

    def copy(name):
        stage = stages(name)
        shutil.copytree(stage.data, tmp_path / "data")
        shutil.copytree(stage.mirrors, tmp_path / "mirrors")
        cli = Cli(tmp_path / "data", tmp_path / "mirrors")
        cli.base = stage.base
        cli.fix = stage.fix
        cli.double = stage.double
        cli.said = stage.said
        cli.repo = Repo.existing(tmp_path / "mirrors/acme/calc")
        return cli

    return copy


@pytest.fixture
def engine(monkeypatch):
    """A Docker engine, for this process and those that it starts."""
    with engines.engine().in_use() as found:
        monkeypatch.setenv("DOCKER_HOST", found.host)
        yield found


@pytest.fixture
def on_docker(engine, settings):
    """Makes this process open its sandboxes with the Docker backend."""
    settings.SANDBOX = "docker"
    backends.current_backend.cache_clear()
    yield
    backends.current_backend.cache_clear()


@pytest.fixture
def people(db):
    """A member of each role in a team workspace, and an outsider who is the primary owner of another."""
    team, other = (Workspace.objects.create(name=name, kind="team") for name in ("Team", "Other"))
    places = {role.value: (team, role) for role in Role} | {"outsider": (other, Role.PRIMARY_OWNER)}
    return SimpleNamespace(
        **{
            name: Member.objects.create(
                workspace=place, role=role, user=User.objects.create_user(f"{name}@example.org")
            )
            for name, (place, role) in places.items()
        }
    )


@pytest.fixture
def admin_user(db):
    return User.objects.create_superuser("admin@example.org")


@pytest.fixture
def mirrors(tmp_path, settings):
    """The local folder from which repositories on github.com are read."""
    settings.GIT_MIRRORS = [f"https://github.com/={tmp_path.as_uri()}/mirrors/"]
    return tmp_path / "mirrors"


@pytest.fixture
def page(monkeypatch):
    """A page in real Chromium. Its `problems` lists console errors, such as Content-Security-Policy violations."""
    # Playwright keeps an event loop in this thread, which Django would take for asynchronous use.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        opened = browser.new_page()
        opened.problems = []
        opened.on("console", lambda message: message.type == "error" and opened.problems.append(message.text))
        opened.on("dialog", lambda dialog: opened.problems.append("A script ran."))
        yield opened
        browser.close()


@pytest.fixture
def own_secrets(settings, tmp_path):
    """Gives the test a data folder of its own, so that the keys that it makes are seen by no other test."""
    settings.DATA_DIR = tmp_path


@pytest.fixture
def world(own_secrets, people, mirrors):
    """A benchmark with a frozen version and a finished run, written straight into the test database."""
    built = worlds.build(people.primary_owner, mirrors)
    built.urls = worlds.urls(built)
    return built


@pytest.fixture
def browse(own_secrets, people):
    """A function that returns a Django test client, signed in as one of `people` or as "anonymous"."""

    def client_of(who):
        client = Client()
        if who != "anonymous":
            client.force_login(getattr(people, who).user)
        return client

    return client_of


@pytest.fixture
def call(own_secrets, people):
    """A function that calls an agent tool in this process, by default as the primary owner with every scope."""

    def call_tool(tool, /, who="primary_owner", with_scopes=tuple(api_tokens.SCOPES), **arguments):
        caller = api_tokens.Caller(getattr(people, who), tuple(with_scopes))
        return dispatch.call_tool(lambda: caller, tool, arguments)

    return call_tool


@pytest.fixture
def creator(own_secrets, people, settings):
    """The primary owner, with a creator profile, on a site that publishes benchmarks of two tasks."""
    settings.MINIMUM_TASKS = 2
    published.profile(people.primary_owner, name=worlds.MARKUP, link='https://example.org/"><b>')
    return people.primary_owner


@pytest.fixture
def publication(world, creator):
    """The version of `world`, published at the address "calc" with markup in its title and description."""
    return publications.publish(creator, world.version, "calc", published.TITLE, worlds.MARKUP)
