"""`fullbench skill`: writes the SKILL.md that teaches a coding agent to use Fullbench."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from fullbench.agent_api import reference
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal


class Command(base.Command):
    help = "Write a skill that walks a coding agent through set-up and a first run."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--out", metavar="DIR", default=".claude/skills/fullbench", help="default: %(default)s; - prints it"
        )
        parser.add_argument("--force", action="store_true", help="replace a SKILL.md that differs")

    def act(self, **options: Any) -> base.JsonFields:
        text = reference.render_document("SKILL.md")
        if options["out"] == "-":
            self.terminal.say(text.rstrip())
            return {"path": None, "text": text}
        path = Path(options["out"]).expanduser().resolve()
        if path.name != "SKILL.md":
            path /= "SKILL.md"
        if path.exists() and path.read_bytes() != text.encode() and not options["force"]:
            raise Refusal(Code.FILE_EXISTS, f"{path} is there already, and differs.", "Add --force to replace it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        self.terminal.say(f"Wrote {path}. For Codex, use --out .agents/skills/fullbench.")
        return {"path": str(path), "text": text}
