"""Finds the client that a name means in a workspace: one that Fullbench ships, or one that the workspace has added."""

from collections.abc import Iterable

from benchmarks.runs.setup_facts import StepFacts
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.yaml_files import dump_yaml
from fullbench.workspaces.models import Workspace
from sandboxes.clients import BUILT_IN_CLIENTS, CLIENTS
from sandboxes.clients.manifests.client import ManifestClient
from sandboxes.clients.protocol import Client
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import PROVIDERS


class WorkspaceClients:
    """The clients that a workspace can run, as they stood when this was made."""

    def __init__(self, workspace: Workspace) -> None:
        self._added = list(workspace.added_clients.exclude(digest="").reverse())

    def names(self) -> list[str]:
        return list(dict.fromkeys([*CLIENTS, *(row.name for row in self._added)]))

    def own(self) -> list[Client]:
        """Returns the latest version of each of the workspace's own clients."""
        return list({row.name: row.client for row in reversed(self._added) if row.is_own}.values())

    def find(self, name: str, version: str = "") -> Client | None:
        """Returns the client of that name, or None. Refuses a version of it that the workspace has not added.

        With no version, it is the shipped one, or the one that was added last. A built-in client can run any version.
        """
        rows = [row for row in self._added if row.name == name]
        if not any(row.is_own for row in rows):
            shipped = CLIENTS.get(name)
            if not shipped or name in BUILT_IN_CLIENTS or version in ("", shipped.version):
                return shipped
        if row := next((row for row in rows if version in ("", row.version)), None):
            return row.client
        command = (
            "fullbench agent add FILE" if name not in CLIENTS else f"fullbench agent add {name} --release {version}"
        )
        raise Refusal(Code.UNKNOWN_VERSION, f"{name} {version} has not been added.", NextStep("Add it.", command))


def client_facts(client: Client, provider: Provider) -> dict[str, str]:
    """Returns the fields of AgentFacts that say which manifest a client has, and which API it speaks."""
    usual = PROVIDERS.get(provider.name, provider)
    # Copilot's format is in the step's `api`.
    facts = {"wire": "" if provider.wire == usual.wire or provider.name == "copilot" else provider.wire.value}
    if isinstance(client, ManifestClient):
        facts["manifest_digest"] = client.digest
        facts["own_manifest"] = dump_yaml(client.manifest.as_json()) if client.is_own else ""
    return facts


def load_client(workspace: Workspace, step: StepFacts) -> Client:
    """Returns the very client that a stored step names. Refuses if this worker or the workspace no longer has it."""
    if not step.manifest_digest:
        return BUILT_IN_CLIENTS[step.client]
    shipped = CLIENTS.get(step.client)
    if isinstance(shipped, ManifestClient) and shipped.digest == step.manifest_digest:
        return shipped
    if row := workspace.added_clients.filter(digest=step.manifest_digest).first():
        return row.client
    reason = "has been removed" if step.own_manifest else "is not the one that this worker has"
    raise Refusal(Code.SETUP_CHANGED, f"The run's {step.client} {step.client_version} {reason}.")


def require_checked(workspace: Workspace, steps: Iterable[StepFacts]) -> None:
    """Refuses if a step has an added client that failed its latest check, or that has not finished its first."""
    digests = {step.manifest_digest for step in steps} - {""}
    rows = workspace.added_clients.filter(digest__in=digests) if digests else ()
    for row in {row.digest: row for row in rows}.values():
        if not row.result or row.result.problem:
            problem = f"fails its check. {row.result.problem}" if row.result else "has not been checked."
            step = NextStep(
                "Mend its manifest and add it again, or check it again.", f"fullbench agent check {row.name}"
            )
            raise Refusal(Code.AGENT_FAILS_CHECK, f"{row} {problem}", step)
