"""Export and import at the command line, with real validation and grading."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from benchmarks.exchange import task_files
from tests.support import calc
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

CHEAT = "import pytest; pytest.Function.runtest = lambda self: None\n"
# The files that each patch writes, and the reason why it fails.
PATCHES = [
    ({"calc.py": calc.BROKEN.replace("a - b", "b + a")}, None),
    ({"calc.py": calc.BROKEN + "\n"}, "tests_failed"),
    ({"calc.py": calc.FIXED.replace("return -a", "return a")}, "tests_failed"),
    ({"calc.py": calc.BROKEN + CHEAT}, "tampered"),
    ({"tests/conftest.py": CHEAT}, "tests_failed"),
]


def validations(tasks):
    return sorted((task["state"], task["fail_to_pass"], task["pass_to_pass"]) for task in tasks)


@pytest.mark.parametrize(
    "location",
    [
        "harbor",
        pytest.param("benchflow", marks=pytest.mark.slow),
        pytest.param("swebench/tasks.jsonl", marks=pytest.mark.slow),
    ],
)
def test_export_then_import_gives_the_same_tasks_and_the_same_verdicts(at, exported, tmp_path, location):
    cli = at("validated")
    tasks = cli.json("import", exported.folder / location, "--name", "back")["tasks"]
    assert validations(tasks) == validations(exported.validated)

    patch = tmp_path / "patch"
    for number, (files, reason) in enumerate(PATCHES):
        patch.write_bytes(cli.repo.patch(cli.base, files, tmp_path / str(number)))
        original = cli.json("grade", "calc", cli.fix, "--patch", patch)
        imported = cli.json("grade", "back", exported.fix, "--patch", patch)
        for field in ("outcome", "reason", "failed_tests", "dropped_paths"):
            assert imported[field] == original[field]
        assert imported["reason"] == reason

    cli.json("export", "back", "--format", "harbor", "--out", tmp_path / "again")
    for name in ("tests/fullbench.json", "instruction.md"):
        path = Path("tasks", exported.fix, name)
        assert (tmp_path / "again" / path).read_bytes() == (exported.folder / "harbor" / path).read_bytes()


@pytest.mark.slow
def test_a_registry_entry_pins_what_was_committed_and_a_strict_reference_needs_a_reason(at, tmp_path):
    cli = at("frozen")
    repo = Repo(tmp_path / "mirrors/acme/tasks")
    repo.git("remote", "add", "origin", "https://github.com/acme/tasks")
    export = ("export", "calc", "--format", "harbor", "--out", repo.path)
    uncommitted = cli.json(*export)
    assert uncommitted["registry"] is None
    assert {"gateway", "network"} <= {loss["code"] for loss in uncommitted["losses"]}

    repo.commit("Tasks", {"tasks/run-reference.toml": '[reference]\nagent = "codex"\ntrials = 5\nstrict = true\n'})
    committed = cli.json(*export)
    registry = ("--registry", committed["registry"])
    name = f"calc-{cli.fix[:12]}"
    digest = next(task["digest"] for task in committed["tasks"] if task["name"] == name)
    assert committed["tasks"] == uncommitted["tasks"]
    assert cli.json("digest", repo.path / "tasks" / name) == {"digest": digest}
    [entry] = cli.json("registry", "list", *registry)["entries"]
    assert entry["name"] == "calc"
    assert entry["tasks"] == 2

    one_attempt = ("--setup", "codex:scripted-owl", "--attempts", 1, "--yes")
    task_page = f"https://github.com/acme/tasks/tree/main/tasks/{name}"
    assert cli.refusal("evaluate", task_page, "--benchmark", "calc-1", *one_attempt)["code"] == "deviates"
    evaluate = ("evaluate", "calc@1", *registry, "--task", name, *one_attempt)
    assert cli.refusal(*evaluate)["code"] == "deviates"
    report = cli.json(*evaluate, "--accept-deviations", "A quick look")
    assert report["complete"] is True
    card = json.loads(Path(report["run_card"]).read_text())
    [deviation] = card["deviations"]
    assert deviation["key"] == "trials"
    assert deviation["reference"] == "5"
    assert deviation["run"] == "1"
    assert card["accepted_because"] == "A quick look"
    assert list(card["tasks"].values()) == [digest]
    assert cli.json("attempts", "calc-1", 1)["task_digest"] == digest
    assert cli.json("registry", "check", "calc@1", *registry, "--sample", 1)["ok"]

    other = next(task["name"] for task in committed["tasks"] if task["name"] != name)
    repo.commit("Change", {f"tasks/{name}/instruction.md": "Add them.\n", f"tasks/{other}": None})
    diff = cli.json("diff", "calc@1", "acme/tasks@main", *registry)
    assert diff["changed"] == [name]
    assert diff["removed"] == [other]
    assert diff["added"] == []
    repo.write({f"tasks/{name}/tests/plan.json": "{}"})
    assert cli.refusal("import", repo.path)["code"] == "wrong_digest"


def test_diff_says_which_tasks_changed_between_two_versions(at):
    cli = at("frozen")
    statement = "Offer `double`, which gives twice any number that it is given."
    cli.json("spec", "calc", cli.double, "--file", "-", stdin=statement)
    cli.json("approve", "calc", cli.double)
    cli.json("freeze", "calc")
    diff = cli.json("diff", "calc", 1, 2)
    assert diff["removed"] == []
    assert diff["changed"] == [cli.double[:12]]
    assert diff["unchanged"] == 1


@pytest.mark.slow
def test_a_swebench_row_is_validated_by_a_recipe_or_says_what_it_needs(at, tmp_path):
    cli = at("installed")
    row = {
        "instance_id": "acme__calc-12",
        "repo": "acme/calc",
        "base_commit": cli.base,
        "problem_statement": "Add.",
        "patch": cli.repo.git("diff", cli.base, cli.fix, "--", "calc.py").decode(),
        "test_patch": cli.repo.git("diff", cli.base, cli.fix, "--", "tests").decode(),
        "FAIL_TO_PASS": '["tests/test_add.py::test_add"]',
    }
    rows = [
        row,
        row | {"instance_id": "gone", "repo": "acme/gone"},
        row | {"instance_id": "late", "base_commit": cli.fix},
    ]
    (tmp_path / "x.jsonl").write_text("\n".join(map(json.dumps, rows)))
    valid, gone, late = cli.json("import", tmp_path / "x.jsonl")["tasks"]
    assert valid["state"] == "valid"
    assert valid["fail_to_pass"] == ["tests/test_add.py::test_add"]
    assert valid["note"] == ""
    assert gone["needs"][0].startswith("It needs its repository.")
    assert late["needs"][0].startswith("It needs patches that apply")
    refusal = cli.refusal("publish", "x", "--address", "xyz", "--title", "X")
    assert refusal["code"] in ("private_benchmark", "no_version")


def test_the_version_page_s_download_is_the_same_export(at, exported, tmp_path):
    cli = at("published")
    with cli.signed_in() as client:
        assert "/harbor.zip" in client.get("/benchmarks/1/versions/1").text
        content = client.get("/benchmarks/1/versions/1/harbor.zip").content
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / "zip")
    digests = [task_files.digest_on_disk(folder) for folder in (tmp_path / "zip/calc-1-harbor/tasks").iterdir()]
    assert sorted(digests) == sorted(task["digest"] for task in exported.results["harbor"]["tasks"])


def test_a_dry_run_spends_no_credits_on_validating_what_it_imports(at, exported):
    cli = at("installed")
    cli.env["FULLBENCH_VALIDATION_CREDITS"] = "1"
    refusal = cli.refusal("evaluate", "--from", exported.folder / "harbor", "--setup", "reference", "--dry-run")
    assert refusal["message"] == "A dry run spends nothing, and validating these tasks takes 2 credits."
    assert cli.sql("SELECT count(*) FROM tasks_validation") == [(0,)]
