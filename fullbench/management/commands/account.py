from typing import Any

from django.core.management.base import CommandParser

from fullbench.accounts import data_export, deletion
from fullbench.cli import base, files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.workspaces.models import User


class Command(base.Command):
    help = "List a person's workspaces, save their data, or delete a workspace or the account at their request."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email", metavar="EMAIL", help="the account's primary address")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--export", metavar="FILE", help="save their data, as JSON")
        choice.add_argument("--delete-workspace", metavar="ID", type=int, help="delete a workspace that they head")
        choice.add_argument("--delete", action="store_true", help="delete the account")
        parser.add_argument("--yes", action="store_true", help="delete without asking")

    def act(self, **options: Any) -> base.JsonFields:
        email = options["email"].strip().lower()
        if not (user := User.objects.filter(email=email).first()):
            raise Refusal(Code.NOT_FOUND, f"No account has the primary address {email[:80]!r}.")
        if options["export"]:
            storage.write_atomically(files.disk_path(options["export"]), data_export.account_as_json(user).encode())
            self.terminal.say(f"Saved the data of {email} in {options['export']}.")
        elif options["delete_workspace"] is not None:
            self._delete_workspace(user, options["delete_workspace"], options["yes"])
        elif options["delete"]:
            self._delete_account(user, options["yes"])
        rows = list(user.memberships.order_by("pk").values_list("workspace_id", "workspace__name", "role"))
        self.terminal.table(["Id", "Workspace", "Role"], [(str(number), name, role) for number, name, role in rows])
        listed = [{"id": number, "name": name, "role": role} for number, name, role in rows]
        return {"email": email, "is_deleted": options["delete"], "workspaces": listed}

    def _delete_workspace(self, user: User, number: int, is_confirmed: bool) -> None:
        if not (owner := next((each for each in deletion.headed_by(user) if each.workspace_id == number), None)):
            step = f"`fullbench account {user.email}` lists their workspaces."
            raise Refusal(Code.NOT_FOUND, f"{user.email} is not the primary owner of workspace {number}.", step)
        self._confirm(f"the workspace {owner.workspace}", [deletion.lost_credits(owner.workspace)], is_confirmed)
        deletion.delete_workspace(owner, owner.workspace.name)
        self.terminal.say(f"Deleted {owner.workspace}.")

    def _delete_account(self, user: User, is_confirmed: bool) -> None:
        if why := deletion.account_obstacle(user):
            raise Refusal(Code.STILL_PRIMARY_OWNER, why)
        headed = [owner.workspace for owner in deletion.headed_by(user)]
        what = ", and ".join([f"the account {user.email}", *(f"the workspace {workspace}" for workspace in headed)])
        self._confirm(what, list(map(deletion.lost_credits, headed)), is_confirmed)
        deletion.delete_account(user, user.email)
        self.terminal.say("The account is deleted.")

    def _confirm(self, what: str, warnings: list[str], is_confirmed: bool) -> None:
        self.terminal.note(f"This deletes {what}, for good.")
        for sentence in filter(None, [deletion.WHAT_GOES_OF_A_WORKSPACE, deletion.WHAT_STAYS, *warnings]):
            self.terminal.note(sentence)
        if not is_confirmed:
            self.terminal.confirm("Go on?")
