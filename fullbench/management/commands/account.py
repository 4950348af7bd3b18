"""`fullbench account`: lets the operator export or delete a person's data at their request."""

from typing import Any

from django.core.management.base import CommandParser

from fullbench.accounts import data_export, deletion
from fullbench.cli import base, files
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage
from fullbench.workspaces.models import User, Workspace


class Command(base.Command):
    help = "List a person's workspaces, save their data, or delete a workspace or the account at their request."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email", metavar="EMAIL", help="the account's primary address")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--export", metavar="FILE", help="save their data, as JSON")
        choice.add_argument(
            "--delete-workspace", metavar="ID", type=int, help="delete a workspace whose primary owner they are"
        )
        choice.add_argument("--delete", action="store_true", help="delete the account")
        parser.add_argument("--yes", action="store_true", help="delete without asking")

    def act(self, **options: Any) -> base.JsonFields:
        email = options["email"].strip().lower()
        user = User.objects.filter(email=email).first()
        if not user:
            raise Refusal(Code.NOT_FOUND, f"No account has the primary address {email[:80]!r}.")
        if options["export"]:
            storage.write_atomically(files.disk_path(options["export"]), data_export.account_as_json(user).encode())
            self.terminal.say(f"Saved the data of {email} in {options['export']}.")
        elif options["delete_workspace"] is not None:
            self._delete_workspace(user, options["delete_workspace"], options["yes"])
        elif options["delete"]:
            self._delete_account(user, options["yes"])
        rows = list(user.memberships.order_by("pk").values_list("workspace_id", "workspace__name", "role"))
        self.terminal.table(["Id", "Workspace", "Role"], rows)
        workspaces = [{"id": workspace_id, "name": name, "role": role} for workspace_id, name, role in rows]
        return {"email": email, "is_deleted": options["delete"], "workspaces": workspaces}

    def _delete_workspace(self, user: User, workspace_id: int, is_confirmed: bool) -> None:
        owners = {member.workspace_id: member for member in deletion.primary_memberships(user)}
        if workspace_id not in owners:
            step = NextStep("List their workspaces.", f"fullbench account {user.email}")
            raise Refusal(Code.NOT_FOUND, f"{user.email} is not the primary owner of workspace {workspace_id}.", step)
        owner = owners[workspace_id]
        self._warn_and_confirm(f"the workspace {owner.workspace}", [owner.workspace], is_confirmed)
        deletion.delete_workspace(owner, owner.workspace.name)
        self.terminal.say(f"Deleted {owner.workspace}.")

    def _delete_account(self, user: User, is_confirmed: bool) -> None:
        if obstacle := deletion.account_obstacle(user):
            raise Refusal(Code.STILL_PRIMARY_OWNER, obstacle)
        workspaces = [member.workspace for member in deletion.primary_memberships(user)]
        things = [f"the account {user.email}", *(f"the workspace {workspace}" for workspace in workspaces)]
        self._warn_and_confirm(", and ".join(things), workspaces, is_confirmed)
        deletion.delete_account(user, user.email)
        self.terminal.say("The account is deleted.")

    def _warn_and_confirm(self, subject: str, workspaces: list[Workspace], is_confirmed: bool) -> None:
        self.terminal.note(f"This deletes {subject}, for good.")
        self.terminal.note(deletion.WHAT_IS_ERASED)
        self.terminal.note(deletion.WHAT_IS_KEPT)
        for workspace in workspaces:
            if warning := deletion.lost_credits_warning(workspace):
                self.terminal.note(warning)
        if not is_confirmed:
            self.terminal.confirm("Go on?")
