"""Programs depend on the commands and their options, so these are pinned here, and each must be documented."""

import re

import pytest
from django.core.management import get_commands, load_command_class

from fullbench.cli.main import COMMANDS
from tests.support.users import ROOT

OPTIONS = {
    "quickstart": "--since --until --budget --scripted --port --no-serve --yes",
    "mine": "--name --recipe --since --until --private --public --settings-file",
    "init": "--ci",
    "evaluation": "--setup --benchmark --run --markdown --html",
    "evaluate": "--benchmark --task --budget --dry-run --yes --from --setup --attempts --accept-deviations --registry --any-runner --markdown --html",
    "compare": "--base --budget --markdown --html --dry-run --yes",
    "export": "--format --out --transcripts --as --registry",
    "import": "--name --registry --any-runner",
    "registry": "--sample --registry --any-runner",
    "diff": "--registry",
    "digest": "",
    "login": "--out",
    "sync": "--all",
    "audit": "--commit",
    "draft": "--model --endpoint --again --budget --dry-run --yes",
    "spec": "--file",
    "approve": "--all",
    "validate": "--commit --limit",
    "grade": "--patch",
    "exclude": "--reason --undo",
    "freeze": "--minutes --again --ready",
    "pilot": "--entrant --repetitions --budget --limit --dry-run --yes",
    "run": "--entrant --repetitions --budget --limit --pilot --dry-run --yes",
    "attempts": "--show --try --csv",
    "refresh": "--entrant --budget --every --dry-run --yes",
    "models": "--update --dry-run",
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
    "doctor": "--deploy --provider --model",
    "prune": "--to --dry-run",
    "admin": "",
    "account": "--export --delete-workspace --delete --yes",
    "cancel": "--work",
    "delete": "--yes",
    "backup": "--keys",
    "restore": "--allow-incomplete --keys --without-keys --repair",
    "reset-key": "",
    **dict.fromkeys(["suite", "agent", "status", "enter", "report", "rename", "credits", "worker", "rotate-key"], ""),
}


def test_no_command_is_added_or_removed_unnoticed():
    assert set(COMMANDS) == set(OPTIONS)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_command_keeps_its_options(name):
    command = load_command_class(get_commands()[name], name)
    usage = command.create_parser("fullbench", name).format_help()
    assert set(re.findall(r"(?m)^  (--[\w-]+)", usage)) == {*OPTIONS[name].split(), "--json"}


@pytest.mark.parametrize("name", OPTIONS)
def test_a_command_is_documented_with_its_options(name):
    lines = (ROOT / "docs/reference/commands.md").read_text().splitlines()
    rows = "".join(line for line in lines if re.match(rf"\|[^|]*`{name}\b", line))
    assert rows
    assert [option for option in OPTIONS[name].split() if option not in rows] == []
