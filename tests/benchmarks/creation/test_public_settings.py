"""A public benchmark's settings, from the page and the tools to its snapshot and its forks."""

import pytest

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from mining import miner
from publishing.actions import publications
from publishing.community import forks
from publishing.signing import documents
from tests.support import calc, published
from tests.support.repos import Repo

WORKFLOW = """
jobs:
  test:
    services: {cache: {image: redis}}
    steps: [{run: sudo apt install gettext}, {run: pytest}]
"""
COMMANDS = "tests: t/\ncommands:\n  test: sh run.sh\n  canary: {file: t/NAME.sh, content: 'false'}\n"


def mine(benchmark_id):
    miner.run_mining(Benchmark.objects.get(pk=benchmark_id).source.latest_run())()
    return Benchmark.objects.get(pk=benchmark_id).source


@pytest.fixture
def greeter(mirrors):
    """The address of a shell project, which no recipe suits."""
    repo = Repo(mirrors / "acme/greeter")
    repo.commit("Start", {"greet.sh": "echo\n"})
    repo.commit("Greet", {"greet.sh": "echo hello\n", "t/new.sh": "sh greet.sh | grep hello\n"})
    return "acme/greeter"


def test_own_commands_make_a_public_benchmark_of_any_language(browse, people, greeter):
    form = {"do": "create", "repository": greeter, "since": "2026-01-01", "settings": COMMANDS}

    browse("owner").post("/benchmarks/new", form | {"workspace": people.owner.workspace_id})

    benchmark = Benchmark.objects.get()
    assert benchmark.kind == "public"
    assert benchmark.source.recipe == "commands"
    assert [commit.test_files for commit in mine(benchmark.pk).commits.eligible()] == [["t/new.sh"]]


def test_commits_are_selected_again_when_the_settings_change(call, greeter):
    wrong = COMMANDS.replace("tests: t/", "tests: checks/")
    created = call("create_public_benchmark", repository=greeter, since="2026-01-01", settings=wrong)
    eligible_at_first = mine(created["benchmark_id"]).commits.eligible().count()

    call("configure_public_benchmark", benchmark_id=created["benchmark_id"], settings=COMMANDS)

    assert eligible_at_first == 0
    assert mine(created["benchmark_id"]).commits.eligible().count() == 1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("setup: make\npaths: src/", "line 2: `paths`: Only a private benchmark"),
        ("index: {pypi: 'https://packages.example.org'}", "`index`: Only a private benchmark"),
        ("tests: t/", "only with `commands`"),
        ("commands: {test: sh run.sh}", "Without a canary"),
        (f"{COMMANDS}  dockerfile: FROM debian", "`dockerfile`: Others must be able to rebuild"),
        ("recipe: linux-kernel-kunit\nservices: redis", "takes no `services`"),
    ],
)
def test_a_setting_that_a_public_benchmark_cannot_have_is_refused(call, greeter, text, complaint):
    error = call("create_public_benchmark", repository=greeter, settings=text)["error"]

    assert complaint in error["message"]
    assert not Benchmark.objects.exists()


def test_a_proposal_is_shown_and_never_applied_and_omits_what_is_set(call, browse, mirrors):
    calc.make(mirrors, {".github/workflows/ci.yml": WORKFLOW})
    created = call("create_public_benchmark", repository="acme/calc", since="2026-01-01", settings="packages: jq")

    source = mine(created["benchmark_id"])

    assert source.settings == {"packages": ["jq"]}
    assert source.proposed_settings == "services:\n  redis: {}\n"
    assert "redis" in str(call("get_public_settings", benchmark_id=created["benchmark_id"])["proposed_settings"])
    assert source.proposed_settings in browse("member").get(f"/benchmarks/{created['benchmark_id']}/settings").text


def test_new_settings_send_tasks_back_to_validation_and_leave_a_version_alone(world, browse):
    browse("owner").post(f"/benchmarks/{world.benchmark.pk}/settings", {"do": "save", "settings": "services: redis"})

    assert Benchmark.objects.get().source.settings == {"services": {"redis": {}}}
    assert not world.benchmark.tasks.exclude(validation=None).exists()
    assert Version.objects.get(pk=world.version.pk).settings == {}


def test_which_commits_are_eligible_cannot_change_once_there_is_a_version(world, call):
    error = call("configure_public_benchmark", benchmark_id=world.benchmark.pk, settings=COMMANDS)["error"]

    assert "has a version" in error["message"]
    assert Benchmark.objects.get().source.recipe == "python"


def test_a_private_benchmarks_tool_does_not_change_a_public_one(world, call):
    error = call("configure_private_benchmark", benchmark_id=world.benchmark.pk, settings="setup: make")["error"]

    assert error["code"] == "public_benchmark"


def test_a_snapshot_with_no_settings_has_no_key_for_them(publication):
    assert "settings" not in documents.load_snapshot(publication).source.as_json()


def test_a_versions_settings_are_signed_shown_as_text_and_given_to_its_forks(world, creator, people, client, call):
    settings = {"services": {"redis": {"port": 6380}}, "setup": ["echo '<script>'"]}
    world.version.settings = settings
    world.version.save()
    published.profile(people.outsider, "guest", "A guest")

    publication = publications.publish(creator, world.version, "calc", "Calc")
    fork = forks.fork_page(people.outsider, publication)

    assert documents.load_snapshot(publication).source.settings == settings
    assert "echo &#x27;&lt;script&gt;&#x27;" in client.get("/b/calc", follow=True).text
    assert Benchmark.objects.get(pk=fork.pk).source.settings == settings
    refused = call("configure_public_benchmark", who="outsider", benchmark_id=fork.pk, settings="")
    assert "is a fork" in refused["error"]["message"]
