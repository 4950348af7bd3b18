"""The `fullbench` command: Django's management commands, narrowed to the product's own."""

import difflib
import gc
import json
import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import get_commands, load_command_class

from fullbench.error_codes import Code
from fullbench.util import env_vars

# In the order in which `fullbench --help` lists them.
SECTIONS = {
    "Start": ["quickstart", "status", "doctor"],
    "Make tasks": ["mine", "draft", "spec", "approve", "validate", "grade", "enter", "exclude", "rename", "delete"],
    "Measure": ["freeze", "pilot", "run", "cancel", "attempts", "unrank", "report"],
    "Evaluate in private": ["init", "evaluation", "evaluate", "login", "sync"],
    "Exchange": ["export", "import", "digest", "diff", "registry"],
    "Publish": ["publish", "withdraw", "site", "verify"],
    "Contribute": ["fork", "contribute", "contributions"],
    "Pay": ["key", "credits"],
    "Agents": ["token", "mcp", "skill"],
    "Serve": ["serve", "web", "worker"],
    "Operate": ["admin", "account", "backup", "restore", "prune", "rotate-key", "reset-key", "image"],
}
COMMANDS = [name for names in SECTIONS.values() for name in names]


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    if arguments in (["--version"], ["-V"]):
        print(f"fullbench {version('fullbench')}")
        return
    # Set outright: a variable left by another Django project must not pick our settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    try:
        _load()
        if arguments[:1] in (["--help"], ["-h"]):
            print(_help())
            return
        if arguments[:1] == ["--json"] and len(arguments) > 1:
            arguments = [arguments[1], "--json", *arguments[2:]]
        name, *rest = ["status", *arguments] if arguments in ([], ["--json"]) else arguments
        if name not in COMMANDS:
            close = ["doctor"] if name == "check" else difflib.get_close_matches(name, COMMANDS, 1)
            nearest = "".join(f" Did you mean `{near}`?" for near in close)
            _refuse(Code.USAGE, f"There is no command {name!r}.{nearest}", "See `fullbench --help`.", 2)
        load_command_class(get_commands()[name], name).run_from_argv(["fullbench", name, *rest])
    except ImproperlyConfigured as error:
        refusal = env_vars.as_refusal(error)
        _refuse(refusal.code, refusal.message, refusal.terminal_advice, 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _load() -> None:
    """What Django loads stays for good, so the collector need not go through it, now or later."""
    gc.disable()
    django.setup()
    gc.freeze()
    gc.enable()


def _refuse(code: Code, message: str, step: str, status: int) -> None:
    if "--json" in sys.argv:
        print(json.dumps({"error": {"code": code, "message": message, "next": step}}))
    print(message, step, file=sys.stderr)
    sys.exit(status)


def _help() -> str:
    lines = [
        "usage: fullbench COMMAND [options]",
        "",
        "Turns a git repository into a signed, verifiable benchmark for coding agents.",
        "With no command, it shows where things stand. Commands take --help and --json.",
    ]
    for section, names in SECTIONS.items():
        lines += ["", f"{section}:"]
        lines += [f"  {name:<15}{load_command_class(get_commands()[name], name).help}" for name in names]
    return "\n".join(lines)
