from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from fullbench import hooks
from fullbench.cli import base
from fullbench.operations.doctor import basics, deployment, integrity
from fullbench.web import proxies


class Command(base.Command):
    help = "Check the sandboxes, egress, toolchains and settings, and say how to mend each."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--deploy", action="store_true", help="check the settings for a public site, and no sandbox"
        )

    def act(self, **options: Any) -> base.JsonFields:
        findings = []
        for_a_site = (basics.examine, integrity.examine, proxies.examine, deployment.examine)
        for check in for_a_site if options["deploy"] else hooks.doctor_checks:
            for finding in check():
                findings.append(finding)
                mark, style = ("ok  ", "") if finding.ok else ("FAIL", "red") if finding.needed else ("--  ", "dim")
                self.terminal.say(f"{mark}  {finding.name:<20}{finding.detail}", style)
                if not finding.ok and finding.fix:
                    self.terminal.say(f"{'':<26}{finding.fix}")
        backends, recipes = (
            {finding.name: finding.ok for finding in findings if finding.group == group}
            for group in ("backends", "recipes")
        )
        ok = all(finding.ok for finding in findings if finding.needed)
        self.exit_status = 0 if ok else 1
        return {"ok": ok, "backends": backends, "recipes": recipes, "findings": list(map(asdict, findings))}
