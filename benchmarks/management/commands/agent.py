"""`fullbench agent`, which adds a coding client from its manifest, and lists, checks or removes clients."""

import json
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import wait_for_jobs
from benchmarks.lifecycle import file_schemas
from benchmarks.runs.adding_clients import actions, job
from benchmarks.runs.adding_clients.actions import ClientSummary
from benchmarks.runs.models import AddedClient
from fullbench.cli import base, files
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import yaml_files
from fullbench.util.yaml_files import did_you_mean
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member
from sandboxes import agent_checks, backends
from sandboxes.clients import CLIENTS

_ACTIONS = {
    "add": "add a client from its manifest, or another release of a shipped one",
    "list": "list the clients that can be run",
    "check": "run a client on the scripted provider, at no cost, and say what went wrong",
    "remove": "remove a client that was added; its results are kept",
    "schema": "print the JSON Schema of a manifest",
}


class Command(base.Command):
    help = "Add a coding agent from its manifest, or list, check or remove agents."
    member: Member

    def add_arguments(self, parser: CommandParser) -> None:
        parsers = base.add_actions(parser, _ACTIONS)
        parsers["add"].add_argument("name", metavar="FILE", help="a manifest; or with --release, a shipped client")
        parsers["add"].add_argument("--release", metavar="VERSION", help="the version of the shipped client")
        for action in ("check", "remove"):
            parsers[action].add_argument("name", metavar="NAME")

    def act(self, **options: Any) -> JsonFields:
        self.member = local_member()
        fields: JsonFields = getattr(self, f"_do_{options['action']}")(options)
        return fields

    def _do_add(self, options: dict[str, Any]) -> JsonFields:
        backends.current_backend()
        name = options["name"]
        if options["release"]:
            row = actions.pin_version(self.member, name, options["release"])
        else:
            text = files.read_text(name, 4 * yaml_files.MAX_CHARACTERS)
            row = actions.add_client(self.member, text, name, Path(name).expanduser().parent)
        try:
            job.fetch_and_lock(row)
        except BaseException:
            actions.discard_unlocked(row)
            raise
        summary = self._wait_for(row)
        self.terminal.say(f"Added {row}.")
        if summary.problem:
            self.terminal.announce(f"It fails its check, so no run will start with it. {summary.problem}", "yellow")
            self.terminal.next(f"fullbench agent add {name}, once the manifest is mended")
            self.exit_status = 1
        else:
            self._show_passed(summary.name, summary.warnings)
        return summary.as_json() | {"ok": not summary.problem}

    def _do_list(self, options: dict[str, Any]) -> JsonFields:
        clients = actions.list_clients(self.member)
        rows = [
            (each.name, each.version, ", ".join(each.apis), each.origin, "" if each.state == "ready" else each.state)
            for each in clients
        ]
        self.terminal.table(["Agent", "Version", "APIs", "Origin", ""], rows)
        return {"agents": [each.as_json() for each in clients]}

    def _do_check(self, options: dict[str, Any]) -> JsonFields:
        backends.current_backend()
        name = options["name"].strip().lower()
        clients = actions.list_clients(self.member)
        summary = next((each for each in reversed(clients) if each.name == name), None)
        if not summary:
            known = dict.fromkeys(each.name for each in clients)
            raise Refusal(Code.NOT_FOUND, f"There is no agent named {name[:60]!r}.", did_you_mean(name, known))
        if summary.origin == "shipped":
            result = agent_checks.check_client(CLIENTS[name])
            summary = summary.model_copy(update={"problem": result.problem, "warnings": result.warnings})
        else:
            summary = self._wait_for(actions.queue_check(self.member, name))
        if summary.problem:
            step = "Mend its manifest, and add it again." if summary.origin == "own" else ""
            raise Refusal(Code.AGENT_FAILS_CHECK, f"{name} fails its check. {summary.problem}", step)
        self._show_passed(name, summary.warnings)
        return summary.as_json() | {"ok": True}

    def _do_remove(self, options: dict[str, Any]) -> JsonFields:
        actions.remove_client(self.member, options["name"])
        self.terminal.say(f"Removed {options['name']}. Its results are kept.")
        return {"name": options["name"]}

    def _do_schema(self, options: dict[str, Any]) -> JsonFields:
        schema = file_schemas.json_schema("agent")
        self.terminal.say(json.dumps(schema, indent=2))
        return schema

    def _wait_for(self, row: AddedClient) -> ClientSummary:
        wait_for_jobs(self.terminal, "Checking", actions.jobs_of(row))
        return actions.summarize_row(AddedClient.objects.get(pk=row.pk))

    def _show_passed(self, name: str, warnings: tuple[str, ...]) -> None:
        self.terminal.say(f"{name} starts, and reaches its model through the gateway.")
        for warning in warnings:
            self.terminal.say(warning, "yellow")
        self.terminal.next(f"fullbench evaluate --setup {name}:scripted-owl")
