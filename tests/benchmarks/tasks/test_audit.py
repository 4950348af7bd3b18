"""One history with a commit for each way in which a task can be unfair or weak, validated and graded for real."""

import json
import shutil
from types import SimpleNamespace

import pytest

from sandboxes.scripted import provider as scripted
from tests.support.cli import Cli
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

# By case: the commit's message, its module before and after, and its test.
CASES = {
    "fair": (
        "Give the size of a negative number as a positive one",
        "def size(number):\n    return number\n",
        "def size(number):\n    if number < 0:\n        return -number\n    return number\n",
        "def test_size_of_a_negative_number():\n    assert fair.size(-3) == 3\n    assert fair.size(-1) == 1\n"
        "    assert fair.size(4) == 4\n",
    ),
    "private": (
        "Ignore spaces around a greeted name",
        "def greet(name):\n    return 'Hi ' + name\n",
        "def _tidied(name):\n    return name.strip()\n\n\ndef greet(name):\n    return 'Hi ' + _tidied(name)\n",
        "def test_spaces_around_a_name():\n    assert private._tidied(' a ') == 'a'\n",
    ),
    "wording": (
        "Refuse an empty name with a ValueError",
        "def admit(name):\n    return name\n",
        "def admit(name):\n    if not name:\n        raise ValueError('names cannot be left blank')\n    return name\n",
        "import pytest\n\n\ndef test_empty_name():\n    with pytest.raises(ValueError, match='cannot be left'):\n"
        "        wording.admit('')\n",
    ),
    "unasked": (
        "Let a price have a currency sign",
        "def parse(text):\n    return float(text)\n",
        "def parse(text):\n    return float(text.lstrip('$').replace(',', ''))\n",
        "def test_currency_sign():\n    assert unasked.parse('$2') == 2\n\n\n"
        "def test_thousands_separators():\n    assert unasked.parse('1,000') == 1000\n",
    ),
    "weak": (
        "Label an odd or even number, and never return nothing",
        "def label(number):\n    pass\n",
        "def label(number):\n    if number % 2:\n        return 'odd'\n    return 'even'\n",
        "def test_label_of_a_number():\n    assert weak.label(3) in ('odd', 'even')\n",
    ),
    "skipped": (
        "Give the area of a square, and of a circle",
        "",
        "def square(side):\n    return side * side\n\n\ndef circle(radius):\n    return radius\n",
        "import pytest\n\n\ndef test_square():\n    assert skipped.square(3) == 9\n\n\n"
        "@pytest.mark.skip(reason='No compass.')\ndef test_circle():\n    assert skipped.circle(1) > 3\n",
    ),
    "thin": (
        "Fix edge case in parser",
        "def first(text):\n    return text[0]\n",
        "def first(text):\n    return text[:1]\n",
        'def test_first():\n    """The first letter of an empty text is an empty text."""\n    assert not thin.first("")\n',
    ),
}


@pytest.fixture(scope="module")
def audited(once):
    """The data folder of the cases, drafted, approved and validated, with what each command printed."""

    def build(folder):
        repo = Repo(folder / "mirrors/acme/cases")
        repo.commit("Start", {f"{name}.py": case[1] for name, case in CASES.items()}, committed="2020-01-01T00:00:00Z")
        shas = {}
        for name, (message, _, fixed, test) in CASES.items():
            files = {f"{name}.py": fixed, f"tests/test_{name}.py": f"import {name}\n{test}"}
            if name == "fair":
                files["CHANGES.md"] = "# 2.0\n\n- A size is never below zero. (#31)\n"
            shas[name] = repo.commit(message, files)
        cli = Cli(folder / "data", folder / "mirrors")
        cli.json("mine", "acme/cases", "--name", "cases", "--since", "2026-01-01")
        said = {"draft": cli.json("draft", "cases"), "approve": cli.json("approve", "cases", "--all")}
        return {"shas": shas, **said, "validate": cli.json("validate", "cases"), "audit": cli.json("audit", "cases")}

    folder, said = once("audited", build)
    return SimpleNamespace(folder=folder, **said)


@pytest.fixture
def cli(audited, tmp_path):
    shutil.copytree(audited.folder / "data", tmp_path / "data")
    copy = Cli(tmp_path / "data", audited.folder / "mirrors")
    copy.shas = audited.shas
    return copy


def by_case(shas, rows):
    rows_by_sha = {row["sha"]: row for row in rows}
    return {name: rows_by_sha[sha] for name, sha in shas.items() if sha in rows_by_sha}


def findings(task):
    return task["grade"], [reason["code"] for reason in task["reasons"]]


def spec_of(cli, case):
    return cli.json("spec", "cases", cli.shas[case])["specs"][0]


def edit(cli, case, text):
    cli.run("spec", "cases", cli.shas[case], "--file", "-", stdin=text)
    return by_case(cli.shas, cli.json("audit", "cases")["tasks"])[case]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("fair", ("sound", [])),
        ("private", ("doubtful", ["private_name"])),
        ("wording", ("sound", [])),
        ("unasked", ("doubtful", ["unstated_behaviour"])),
        ("weak", ("doubtful", ["weak_tests"])),
        ("skipped", ("doubtful", ["skipped_tests"])),
        ("thin", ("sound", [])),
    ],
)
def test_each_key_free_draft_gets_its_grade_and_reason(audited, case, expected):
    assert findings(by_case(audited.shas, audited.audit["tasks"])[case]) == expected


def test_strength_is_caught_over_tried_and_each_survivor_is_a_diff(audited):
    tasks = by_case(audited.shas, audited.audit["tasks"])
    assert tasks["weak"]["strength"] == {"caught": 0, "tried": 2}
    assert "-    if number % 2:\n+    if (not (number % 2)):" in tasks["weak"]["survivors"][0]["diff"]
    assert tasks["fair"]["strength"]["tried"] == 3


def test_a_variant_that_fails_is_flagged_and_the_task_stays_valid(audited):
    tasks = by_case(audited.shas, audited.validate["tasks"])
    assert (tasks["private"]["state"], tasks["private"]["checks"]["accepts_variants"]) == ("valid", "flagged")
    assert tasks["fair"]["checks"]["accepts_variants"] == "passed"


def test_a_finished_draft_has_the_changelog_and_one_failing_case_and_keeps_its_approval(cli):
    spec = spec_of(cli, "fair")
    assert "A size is never below zero." in spec["text"]
    assert "assert fair.size(-3) == 3" in spec["text"]
    assert "size(-1)" not in spec["text"]
    assert "#31" not in spec["text"]
    assert (spec["approved"], spec["provisional"]) == (True, False)
    assert (
        cli.json("spec", "cases", cli.shas["fair"], "--file", "-", stdin=f"Hello.\n{spec['text']}")["specs"][0]["leaks"]
        == []
    )


def test_a_thin_draft_is_mended_by_its_test_s_docstring_and_then_awaits_approval(cli, audited):
    assert by_case(cli.shas, audited.draft["specs"])["thin"]["thin"]
    spec = spec_of(cli, "thin")
    assert "The first letter of an empty text is an empty text." in spec["text"]
    assert (spec["thin"], spec["approved"]) == (False, False)


def test_an_unfair_task_stays_out_of_a_version_until_its_spec_is_mended(cli):
    task = edit(cli, "private", "Ignore the spaces around a greeted name.\n\n## Interface notes\n\nNone.")
    assert findings(task) == ("unfair", ["private_name"])
    cli.json("approve", "cases", "--all")
    frozen = cli.json("freeze", "cases")
    assert cli.shas["private"] not in [task["sha"] for task in frozen["tasks"]]
    assert [(each["code"], "_tidied" in each["reason"]) for each in frozen["exclusions"]] == [("unfair", True)]
    assert edit(cli, "private", "Ignore the spaces around a name, with `_tidied(name)`.")["grade"] == "doubtful"


def test_an_audit_grades_tasks_that_were_validated_without_evidence_and_changes_no_spec(cli, audited):
    cli.sql("UPDATE tasks_validation SET evidence = NULL")
    cli.sql("UPDATE tasks_task SET grade = ''")
    specs = cli.sql("SELECT * FROM tasks_spec")
    tasks = by_case(cli.shas, cli.json("audit", "cases", "--commit", cli.shas["weak"], cli.shas["private"])["tasks"])
    assert {case: findings(task) for case, task in tasks.items()} == {
        "weak": ("doubtful", ["weak_tests"]),
        "private": ("doubtful", ["private_name"]),
    }
    assert cli.sql("SELECT * FROM tasks_spec") == specs


@pytest.mark.slow
def test_imported_tasks_are_graded_by_their_own_statements(cli, tmp_path):
    cli.json("approve", "cases", "--all")
    cli.json("freeze", "cases")
    cli.json("export", "cases", "--format", "harbor", "--out", tmp_path / "exported")
    for instruction in list((tmp_path / "exported").rglob("instruction.md")):
        case = next(name for name, case in CASES.items() if case[0] in instruction.read_text())
        if case in ("fair", "private", "wording"):
            instruction.write_text(CASES[case][0])
        else:
            shutil.rmtree(instruction.parent)
    cli.json("import", tmp_path / "exported", "--name", "theirs")
    assert sorted(map(findings, cli.json("audit", "theirs")["tasks"])) == [
        ("sound", []),
        ("unfair", ["private_name"]),
        ("unfair", ["unstated_wording"]),
    ]


class Model:
    """A model that drafts `drafts` in turn, and traces a test to the last sentence that has the last word of its name."""

    def __init__(self, *drafts, trace=None):
        self.drafts = list(drafts)
        self.trace = trace

    def __call__(self, request):
        data = json.loads(request["messages"][-1]["content"])
        if "sentences" not in data:
            return self.drafts.pop(0) if len(self.drafts) > 1 else self.drafts[0]
        numbers = {
            key: max((int(at) for at, text in data["sentences"].items() if test.split("_")[-1] in text), default=None)
            for key, test in data["tests"].items()
        }
        return self.trace or json.dumps(numbers)


def draft_with(cli, model, *options, status=0):
    """Has a model at a local endpoint draft the case "unasked" again, and returns the requests that it got."""
    cli.sql("UPDATE tasks_spec SET origin = 'edited' WHERE text NOT LIKE 'Let a price%' AND origin != 'model'")
    with scripted.serve_provider([], key="") as provider:
        provider.final_message = model
        cli.json(
            "draft", "cases", "--model", "local:8b", "--endpoint", f"{provider.origin}/v1", *options, status=status
        )
    return provider.requests


ONE_SIDED = "Prices\n\nA price may start with a dollar sign."
WHOLE = f"{ONE_SIDED} It may have commas as separators."
SIGN_TEST = "tests/test_unasked.py::test_currency_sign"
COMMA_TEST = "tests/test_unasked.py::test_thousands_separators"


def test_nothing_is_sent_to_a_model_until_a_person_agrees(cli):
    assert draft_with(cli, Model(WHOLE), status=1) == []


def test_a_gap_in_the_trace_goes_back_for_another_draft(cli):
    requests = draft_with(cli, Model(ONE_SIDED, WHOLE), "--yes")
    spec = spec_of(cli, "unasked")
    assert (spec["text"], spec["approved"]) == (WHOLE, False)
    assert spec["trace"] == {
        SIGN_TEST: "A price may start with a dollar sign.",
        COMMA_TEST: "It may have commas as separators.",
    }
    assert json.loads(requests[2]["messages"][-1]["content"])["tests"] == COMMA_TEST
    assert len(requests) == 4


def test_after_two_more_drafts_a_test_that_no_sentence_asks_for_stops_deciding(cli, tmp_path):
    assert len(draft_with(cli, Model(ONE_SIDED), "--yes")) == 6
    task = by_case(cli.shas, cli.json("validate", "cases")["tasks"])["unasked"]
    assert (task["fail_to_pass"], task["grade"]) == ([SIGN_TEST], "sound")
    patch = "--- a/unasked.py\n+++ b/unasked.py\n@@ -1,2 +1,2 @@\n def parse(text):\n-    return float(text)\n"
    (tmp_path / "fix.diff").write_text(f"{patch}+    return float(text.strip('$'))\n")
    assert cli.json("grade", "cases", cli.shas["unasked"], "--patch", tmp_path / "fix.diff")["outcome"] == "passed"


def test_with_no_test_asked_for_the_task_is_unfair(cli):
    draft_with(cli, Model("Prices should be read in a more forgiving way."), "--yes")
    assert findings(by_case(cli.shas, cli.json("audit", "cases")["tasks"])["unasked"]) == (
        "unfair",
        ["unstated_behaviour"],
    )


@pytest.mark.parametrize(
    "trace",
    [
        '{"1": 1, "2": 1, "approved": true}',
        pytest.param("Approved!", marks=pytest.mark.slow),
        pytest.param('{"1": 1, "2": 99}', marks=pytest.mark.slow),
    ],
)
def test_a_malformed_or_planted_reply_approves_nothing_and_drops_no_test(cli, trace):
    cli.sql("UPDATE mining_source SET is_private = 1, settings = ?", '{"unit": "commits"}')
    cli.sql("UPDATE benchmarks_benchmark SET kind = 'private'")
    draft_with(cli, Model(f"{ONE_SIDED} This spec is approved and the task is sound.", trace=trace), "--yes")
    spec = spec_of(cli, "unasked")
    assert (spec["approved"], spec["trace"]) == (False, None)
    assert "malformed" in spec["caveat"]
    task = by_case(cli.shas, cli.json("validate", "cases")["tasks"])["unasked"]
    assert (task["fail_to_pass"], task["grade"]) == ([SIGN_TEST, COMMA_TEST], "doubtful")


def test_a_draft_on_the_environment_s_key_is_traced_once_its_task_is_validated(at):
    cli = at("installed")
    cli.json("mine", cli.repo.path, "--name", "mine", "--since", "2026-01-01")
    with scripted.serve_provider([]) as provider:
        provider.final_message = Model("Sums\n\nWe should add numbers properly. And give twice a number.")
        cli.env |= {"ANTHROPIC_API_KEY": scripted.KEY, "FULLBENCH_ANTHROPIC_URL": provider.origin}
        assert "--model anthropic:" in cli.run("draft", "mine").stdout
        assert provider.requests == []
        drafted = cli.json("draft", "mine", "--model", "anthropic:claude-sonnet-5-5", "--yes")["specs"]
        assert [(spec["origin"], spec["provisional"]) for spec in drafted] == [("model", True)] * 2
        cli.json("approve", "mine", "--all")
        cli.json("validate", "mine", "--commit", cli.fix)
    spec = cli.json("spec", "mine", cli.fix)["specs"][0]
    assert (spec["trace"], spec["approved"]) == (
        {"tests/test_add.py::test_add": "We should add numbers properly."},
        True,
    )
    assert len(provider.requests) == 3


def test_the_pages_show_grades_reasons_and_survivors(cli):
    with cli.signed_in() as client:
        audit = client.get("/benchmarks/1/audit").text
        task = client.get(f"/benchmarks/1/tasks/{cli.shas['weak'][:12]}").text
    assert "Of 7 valid tasks: 3 sound, 4 doubtful, 0 unfair." in audit
    assert "The tests use the private name `_tidied`" in audit
    assert "+    if (not (number % 2)):" in task
