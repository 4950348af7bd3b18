"""`fullbench doctor`: runs every app's checks, or with --deploy those for a public site."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from fullbench import hooks
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.hooks import Finding
from fullbench.operations import install
from fullbench.operations.doctor import basics, deployment, integrity
from fullbench.web import proxies

_DEPLOY_CHECKS = (
    basics.check_basics,
    integrity.check_integrity,
    proxies.check_for_untrusted_proxy,
    deployment.check_deployment,
)


class Command(base.Command):
    help = "Check the sandboxes, egress, toolchains and settings, and say how to fix each."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--deploy", action="store_true", help="check the settings for a public site, and no sandbox"
        )
        parser.add_argument(
            "--provider",
            metavar="NAME",
            help="spend about a cent on your key, to try streaming, a tool call and metering",
        )
        parser.add_argument("--model", default="", help="with --provider; default: its cheapest in the catalogue")

    def act(self, **options: Any) -> base.JsonFields:
        checks: Sequence[Callable[[], Iterable[Finding]]] = _DEPLOY_CHECKS if options["deploy"] else hooks.doctor_checks
        if options["provider"]:
            install.install()
            checks = [partial(check, options["provider"], options["model"]) for check in hooks.provider_checks]
        elif options["model"]:
            raise Refusal(Code.USAGE, "--model goes with --provider.")
        findings = []
        for check in checks:
            for finding in check():
                findings.append(finding)
                self._print(finding)
        ok = all(finding.ok for finding in findings if finding.needed)
        self.exit_status = 0 if ok else 1
        return {
            "ok": ok,
            "backends": {finding.name: finding.ok for finding in findings if finding.group == "backends"},
            "recipes": {finding.name: finding.ok for finding in findings if finding.group == "recipes"},
            "findings": [_as_json(finding) for finding in findings],
        }

    def _print(self, finding: Finding) -> None:
        line = f"{finding.name:<20}{finding.detail}"
        if finding.ok:
            self.terminal.say(f"ok    {line}")
            return
        if finding.needed:
            self.terminal.say(f"FAIL  {line}", "red")
        else:
            self.terminal.say(f"--    {line}", "dim")
        if finding.fix:
            self.terminal.say(f"{'':<26}{finding.fix}")


def _as_json(finding: Finding) -> base.JsonFields:
    return {
        "group": finding.group,
        "name": finding.name,
        "ok": finding.ok,
        "detail": finding.detail,
        # Scripts know the fix by this key.
        "cure": finding.fix,
        "needed": finding.needed,
    }
