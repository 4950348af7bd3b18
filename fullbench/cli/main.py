"""The entry point of the `fullbench` command, which offers only the product's own management commands."""

import difflib
import gc
import json
import os
import sys
from importlib.metadata import version
from typing import NoReturn

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, get_commands, load_command_class

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import env_vars

# Every command, in the order in which `fullbench --help` lists them.
SECTIONS = {
    "Start": ["quickstart", "status", "doctor"],
    "Make tasks": [
        "mine",
        "draft",
        "spec",
        "approve",
        "validate",
        "audit",
        "grade",
        "enter",
        "exclude",
        "rename",
        "delete",
    ],
    "Measure": ["freeze", "pilot", "run", "cancel", "attempts", "unrank", "report"],
    "Several repositories, kept fresh": ["suite", "refresh"],
    "Clients and models": ["agent", "models"],
    "Evaluate in private": ["init", "evaluation", "evaluate", "compare", "login", "sync"],
    "Exchange": ["export", "import", "digest", "diff", "registry"],
    "Publish": ["publish", "withdraw", "site", "verify"],
    "Contribute": ["fork", "contribute", "contributions"],
    "Pay": ["key", "credits"],
    "Drive it from an agent": ["token", "mcp", "skill"],
    "Serve": ["serve", "web", "worker"],
    "Operate": ["admin", "account", "backup", "restore", "prune", "rotate-key", "reset-key", "image"],
}
COMMANDS = [name for names in SECTIONS.values() for name in names]


def main() -> None:
    """Runs the command that `sys.argv` names, or `status` if it names none."""
    arguments = _normalize(sys.argv[1:])
    if arguments in (["--version"], ["-V"]):
        print(f"fullbench {version('fullbench')}")
        return
    # This is set outright, since a variable that another Django project left must not pick our settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    try:
        _set_up_django()
        name = arguments[0]
        if name in ("--help", "-h"):
            print(_help_text())
        elif name in COMMANDS:
            _load_command(name).run_from_argv(["fullbench", *arguments])
        else:
            _exit_with(_unknown_command(name), 2)
    except ImproperlyConfigured as error:
        _exit_with(env_vars.as_refusal(error), 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _normalize(arguments: list[str]) -> list[str]:
    """Returns the command line's arguments, rewritten so that the command's name comes first.

    `help NAME` becomes `NAME --help`, a leading `--json` moves behind the name, and no command means `status`.
    """
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    if arguments in ([], ["--json"]):
        return ["status", *arguments]
    if arguments[0] == "--json":
        return [arguments[1], "--json", *arguments[2:]]
    return arguments


def _set_up_django() -> None:
    """Loads Django with the garbage collector off, since the loaded objects live until the process ends."""
    gc.disable()
    django.setup()
    gc.freeze()
    gc.enable()


def _load_command(name: str) -> BaseCommand:
    return load_command_class(get_commands()[name], name)


def _unknown_command(name: str) -> Refusal:
    # People who know Django type `check`.
    closest = ["doctor"] if name == "check" else difflib.get_close_matches(name, COMMANDS, 1)
    suggestion = f" Did you mean `{closest[0]}`?" if closest else ""
    return Refusal(Code.USAGE, f"There is no command {name!r}.{suggestion}", "See `fullbench --help`.")


def _exit_with(refusal: Refusal, status: int) -> NoReturn:
    if "--json" in sys.argv:
        error = {"code": refusal.code, "message": refusal.message, "next": refusal.terminal_advice}
        print(json.dumps({"error": error}))
    print(refusal.message, refusal.terminal_advice, file=sys.stderr)
    sys.exit(status)


def _help_text() -> str:
    lines = [
        "usage: fullbench COMMAND [options]",
        "",
        "Turns a git repository into a signed, verifiable benchmark for coding agents.",
        "With no command, it shows where things stand. Commands take --help and --json.",
    ]
    for section, names in SECTIONS.items():
        lines += ["", f"{section}:"]
        lines += [f"  {name:<15}{_load_command(name).help}" for name in names]
    return "\n".join(lines)
