"""What is offered to other programs is pinned here, and the docs agree with the code."""

import pkgutil
import re

from django.core.management import get_commands, load_command_class

from fullbench.cli.main import COMMANDS
from tests.support.users import ROOT

NAMES = ["fullbench.asgi.application", "fullbench.cli.main.main"]
OPTIONS = {
    "quickstart": "--since --until --budget --scripted --port --no-serve --yes",
    "mine": "--name --recipe --since --until --private --settings-file",
    "init": "",
    "evaluation": "--setup --benchmark --run",
    "evaluate": "--benchmark --task --budget --dry-run --yes --from --setup --attempts --accept-deviations --registry --any-runner",
    "export": "--format --out --transcripts --as --registry",
    "import": "--name --registry --any-runner",
    "registry": "--sample --registry --any-runner",
    "diff": "--registry",
    "digest": "",
    "login": "--out",
    "sync": "--all",
    "draft": "--budget --dry-run --yes",
    "spec": "--file",
    "approve": "--all",
    "validate": "--commit --limit",
    "grade": "--patch",
    "exclude": "--reason --undo",
    "freeze": "--minutes --again",
    "pilot": "--entrant --repetitions --budget --limit --dry-run --yes",
    "run": "--entrant --repetitions --budget --limit --pilot --dry-run --yes",
    "attempts": "--show --try",
    "unrank": "--reason --undo",
    "key": "--limit --no-limit --revoke --rotate --anthropic-workspace",
    "publish": "--address --title --description",
    "withdraw": "--undo",
    "site": "--out --base-url",
    "fork": "--name",
    "contribute": "--withdraw",
    "contributions": "--rank --unrank",
    "verify": "--keys --regrade",
    "token": "--scope --name",
    "mcp": "--no-workers",
    "skill": "--out --force",
    "serve": "--port --host",
    "web": "--port --host",
    "image": "",
    "doctor": "--deploy",
    "prune": "--to --dry-run",
    "admin": "",
    "account": "--export --delete-workspace --delete --yes",
    "cancel": "--work",
    "delete": "--yes",
    "backup": "--keys",
    "restore": "--allow-incomplete --keys --without-keys --repair",
    "reset-key": "",
    **dict.fromkeys(["status", "enter", "report", "rename", "credits", "worker", "rotate-key"], ""),
}


def doc(name):
    return (ROOT / "docs" / name).read_text()


def test_the_python_names_on_offer():
    assert re.findall(r"(?m)^\| `([\w.]+)`", doc("compatibility.md")) == NAMES
    assert all(callable(pkgutil.resolve_name(name)) for name in NAMES)


def test_every_command_keeps_its_options_and_each_is_documented():
    assert set(COMMANDS) == set(OPTIONS)
    for name, options in OPTIONS.items():
        usage = load_command_class(get_commands()[name], name).create_parser("fullbench", name).format_help()
        offered = set(re.findall(r"(?m)^  (--[\w-]+)", usage))
        assert offered == {*options.split(), "--json"}, name
        [row] = [line for line in doc("commands.md").splitlines() if re.match(rf"\|[^|]*`{name}\b", line)]
        assert [option for option in options.split() if option not in row] == []


def test_every_setting_is_documented():
    read = set(re.findall(r"FULLBENCH_\w+", (ROOT / "fullbench/settings.py").read_text()))
    assert len(read) > 15
    rows = [line.split("|") for line in doc("settings.md").splitlines() if line.startswith("| `FULLBENCH_")]
    assert {name for row in rows for name in re.findall(r"FULLBENCH_\w+", row[1])} == read | {"FULLBENCH_TOKEN"}
    assert set(re.findall(r"FULLBENCH_\w+", (ROOT / "deploy/fullbench.env.example").read_text())) <= read


def test_each_documented_default_that_is_a_number_is_the_code_s():
    defaults = dict(re.findall(r'number\("(\w+)", (\d+)[,)]', (ROOT / "fullbench/settings.py").read_text()))
    said = {}
    for row in (line.split("|") for line in doc("settings.md").splitlines() if line.startswith("| `FULLBENCH_")):
        said |= dict(zip(re.findall(r"FULLBENCH_\w+", row[1]), row[2].strip().split(", "), strict=False))
    assert len(defaults) >= 14
    assert {name: said[name] for name in defaults} == defaults


def test_every_command_is_run_by_some_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    assert [
        name
        for name in COMMANDS
        if not re.search(rf'((json|run|refusal|background|[=,] )\(\s*|program, )"{name}"', tests)
    ] == []


def test_every_link_between_the_docs_leads_somewhere():
    def anchors(path):
        return {
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-")
            for each in re.findall(r"(?m)^#+ (.*)", path.read_text())
        }

    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page.parent / (name or page.name), anchor)
        for page in pages
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert len(links) > 100
    assert (
        [(path.name, anchor) for path, anchor in links if not path.exists() or (anchor and anchor not in anchors(path))]
    ) == []
