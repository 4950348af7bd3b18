"""Export and import at the command line, with real validation and grading."""

import io
import json
import shutil
import zipfile

import pytest

from benchmarks.exchange import task_files
from tests.support import calc
from tests.support.repos import Repo

CHEAT = "import pytest; pytest.Function.runtest = lambda self: None\n"
PATCHES = [
    {"calc.py": calc.BROKEN.replace("a - b", "b + a")},
    {"calc.py": calc.BROKEN + "\n"},
    {"calc.py": calc.FIXED.replace("return -a", "return a")},
    {"calc.py": calc.BROKEN + CHEAT},
    {"tests/conftest.py": CHEAT},
]


def proofs(tasks):
    return sorted((each["state"], each["fail_to_pass"], each["pass_to_pass"]) for each in tasks)


@pytest.mark.parametrize(
    "place", ["harbor", *(pytest.param(each, marks=pytest.mark.slow) for each in ("benchflow", "swebench/tasks.jsonl"))]
)
def test_export_then_import_keeps_every_verdict_and_the_very_tasks(at, exported, tmp_path, place):
    cli = at("validated")
    tasks = cli.json("import", exported.folder / place, "--name", "back")["tasks"]
    assert proofs(tasks) == proofs(exported.validated)
    verdicts = []
    for number, files in enumerate(PATCHES):
        (tmp_path / "patch").write_bytes(cli.repo.patch(cli.base, files, tmp_path / str(number)))
        there, back = (
            cli.json("grade", *where, "--patch", tmp_path / "patch")
            for where in (("calc", cli.fix), ("back", exported.fix))
        )
        kept = ("outcome", "reason", "failed_tests", "dropped_paths")
        assert [back[name] for name in kept] == [there[name] for name in kept]
        verdicts.append(back["reason"])
    assert verdicts == [None, "tests_failed", "tests_failed", "tampered", "tests_failed"]
    cli.json("export", "back", "--format", "harbor", "--out", tmp_path / "again")
    for name in ("tests/fullbench.json", "instruction.md"):
        first, second = (
            each / "tasks" / exported.fix / name for each in (exported.folder / "harbor", tmp_path / "again")
        )
        assert first.read_bytes() == second.read_bytes()


@pytest.mark.slow
def test_a_registry_entry_pins_what_was_committed_and_a_strict_reference_needs_a_reason(at, tmp_path):
    cli, repo = at("frozen"), Repo(tmp_path / "mirrors/acme/tasks")
    repo.git("remote", "add", "origin", "https://github.com/acme/tasks")
    export = ("export", "calc", "--format", "harbor", "--out", repo.path)
    first = cli.json(*export)
    assert (first["registry"], {"gateway", "network"} <= {each["code"] for each in first["losses"]}) == (None, True)
    repo.commit("Tasks", {"tasks/run-reference.toml": '[reference]\nagent = "codex"\ntrials = 5\nstrict = true\n'})
    again = cli.json(*export)
    given, name = ("--registry", again["registry"]), f"calc-{cli.fix[:12]}"
    digest = next(each["digest"] for each in again["tasks"] if each["name"] == name)
    assert (again["tasks"], cli.json("digest", repo.path / "tasks" / name)) == (first["tasks"], {"digest": digest})
    assert [(each["name"], each["tasks"]) for each in cli.json("registry", "list", *given)["entries"]] == [("calc", 2)]

    run = ("evaluate", "calc@1", *given, "--task", name, "--setup", "codex:scripted-owl", "--attempts", 1, "--yes")
    alone = ("evaluate", f"https://github.com/acme/tasks/tree/main/tasks/{name}", "--benchmark", "calc-1", *run[6:])
    assert (cli.refusal(*alone)["code"], cli.refusal(*run)["code"]) == ("deviates", "deviates")
    report = cli.json(*run, "--accept-deviations", "A quick look")
    with open(report["run_card"]) as file:
        card = json.load(file)
    assert [(each["key"], each["reference"], each["run"]) for each in card["deviations"]] == [("trials", "5", "1")]
    assert (report["complete"], card["accepted_because"], list(card["tasks"].values())) == (
        True,
        "A quick look",
        [digest],
    )
    assert cli.json("attempts", "calc-1", 1)["task_digest"] == digest
    assert cli.json("registry", "check", "calc@1", *given, "--sample", 1)["ok"]

    other = next(each["name"] for each in first["tasks"] if each["name"] != name)
    repo.commit("Change", {f"tasks/{name}/instruction.md": "Add them.\n", f"tasks/{other}": None})
    found = cli.json("diff", "calc@1", "acme/tasks@main", *given)
    assert (found["changed"], found["removed"], found["added"]) == ([name], [other], [])
    repo.write({f"tasks/{name}/tests/plan.json": "{}"})
    assert cli.refusal("import", repo.path)["code"] == "wrong_digest"


def test_diff_says_which_tasks_changed_between_two_versions(at):
    cli = at("frozen")
    cli.json(
        "spec",
        "calc",
        cli.double,
        "--file",
        "-",
        stdin="Offer `double`, which gives twice any number that it is given.",
    )
    cli.json("approve", "calc", cli.double)
    cli.json("freeze", "calc")
    found = cli.json("diff", "calc", 1, 2)
    assert (found["removed"], found["changed"], found["unchanged"]) == ([], [cli.double[:12]], 1)


def test_a_swebench_line_is_validated_by_a_recipe_or_says_what_it_needs(at, tmp_path):
    cli = at("installed")
    patch, tests = (cli.repo.git("diff", cli.base, cli.fix, "--", path).decode() for path in ("calc.py", "tests"))
    row = {"instance_id": "acme__calc-12", "repo": "acme/calc", "base_commit": cli.base, "problem_statement": "Add."}
    row |= {"patch": patch, "test_patch": tests, "FAIL_TO_PASS": '["tests/test_add.py::test_add"]'}
    rows = [
        row,
        row | {"instance_id": "gone", "repo": "acme/gone"},
        row | {"instance_id": "late", "base_commit": cli.fix},
    ]
    (tmp_path / "x.jsonl").write_text("\n".join(map(json.dumps, rows)))
    valid, gone, late = cli.json("import", tmp_path / "x.jsonl")["tasks"]
    assert (valid["state"], valid["fail_to_pass"], valid["note"]) == ("valid", ["tests/test_add.py::test_add"], "")
    assert gone["needs"][0].startswith("It needs its repository.")
    assert late["needs"][0].startswith("It needs patches that apply")
    assert cli.refusal("publish", "x", "--address", "xyz", "--title", "X")["code"] in (
        "private_benchmark",
        "no_version",
    )


def test_an_export_replaces_only_what_an_export_wrote(at, tmp_path):
    cli, out = at("frozen"), Repo(tmp_path / "out")
    export, ours = ("export", "calc", "--out", out.path, "--format"), f"tasks/calc-{cli.fix[:12]}"
    out.write({f"{ours}/mine": "Mine", "tasks/README.md": "Mine", "tasks/own/task.toml": ""})
    assert cli.refusal(*export, "harbor")["code"] == "folder_in_use"
    out.write({ours: None})
    assert cli.json(*export, "harbor") == cli.json(*export, "harbor")
    assert (len(list(out.path.glob("tasks/*"))), cli.refusal(*export, "swebench")["code"]) == (4, "folder_in_use")


def test_an_edited_export_is_refused_and_can_be_compared_and_litter_is_no_edit(at, exported, tmp_path):
    cli, copy = at("installed"), shutil.copytree(exported.folder / "swebench", tmp_path / "copy")
    (copy / "tasks" / exported.fix / "tests/.DS_Store").touch()
    first, second = map(json.loads, (copy / "tasks.jsonl").read_text().splitlines())
    (copy / "tasks.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second | {'patch': ''})}\n")
    assert "line 2 has changed since it was exported" in cli.refusal("import", copy / "tasks.jsonl")["message"]
    assert len(cli.json("diff", exported.folder / "swebench/tasks.jsonl", copy / "tasks.jsonl")["changed"]) == 2


def test_the_version_page_s_download_is_the_same_export(at, exported, tmp_path):
    cli = at("published")
    with cli.signed_in() as client:
        assert "/harbor.zip" in client.get("/benchmarks/1/versions/1").text
        content = client.get("/benchmarks/1/versions/1/harbor.zip").content
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / "zip")
    digests = [task_files.digest_on_disk(each) for each in (tmp_path / "zip/calc-1-harbor/tasks").iterdir()]
    assert sorted(digests) == sorted(each["digest"] for each in exported.said["harbor"]["tasks"])


def test_a_dry_run_spends_no_credits_on_validating_what_it_imports(at, exported):
    cli = at("installed")
    cli.env["FULLBENCH_VALIDATION_CREDITS"] = "1"
    refusal = cli.refusal("evaluate", "--from", exported.folder / "harbor", "--setup", "reference", "--dry-run")
    assert refusal["message"] == "A dry run spends nothing, and validating these tasks takes 2 credits."
    assert cli.sql("SELECT count(*) FROM tasks_validation") == [(0,)]
