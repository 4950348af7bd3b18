"""`fullbench admin`: makes a new or existing account a superuser, and sets its password."""

from typing import Any

from django.core.management.base import CommandParser

from fullbench.accounts import admins
from fullbench.cli import base, files
from fullbench.host import site


class Command(base.Command):
    help = "Make an account that can do everything in the admin, and set its password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email", metavar="EMAIL")

    def act(self, **options: Any) -> base.JsonFields:
        password = files.read_secret("Password (not shown): ")
        user = admins.make_admin(options["email"], password.rstrip("\r\n"))
        self.terminal.say(f"{user.email} can sign in at {site.origin()}/admin/")
        return {"email": user.email}
