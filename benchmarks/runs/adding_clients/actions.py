"""The actions that add a client to a workspace, check it again and remove it, and the list of its clients."""

from collections.abc import Iterator
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet

from benchmarks.runs.adding_clients import folders
from benchmarks.runs.models import AddedClient
from benchmarks.runs.setups.controls import CONTROLS
from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.values import Value
from fullbench.util.yaml_files import Document, did_you_mean
from fullbench.workspaces.models import Member, Role, Workspace
from sandboxes.clients import BUILT_IN_CLIENTS, CLIENTS
from sandboxes.clients.manifests.client import ManifestClient, PinnedManifest, build_package
from sandboxes.clients.manifests.packages import Archive
from sandboxes.clients.manifests.schema import Manifest
from sandboxes.clients.protocol import Client
from sandboxes.providers.protocol import WireFormat

MAX_ROWS = 200
_TAKEN_NAMES = (*CLIENTS, *CONTROLS, "claude", "copilot-cli", "github-copilot", "open-code")


class ClientSummary(Value):
    """A client that a workspace can run, or has tried to add."""

    name: str
    version: str
    title: str
    apis: tuple[str, ...]
    efforts: tuple[str, ...]
    # `shipped`, `own`, or `pinned` for another version of a shipped one.
    origin: str
    # `ready`, `installing`, or `failed` with the reason in `problem`.
    state: str = "ready"
    problem: str = ""
    warnings: tuple[str, ...] = ()


def add_client(member: Member, text: str, file_name: str, folder: Path | None = None) -> AddedClient:
    """Records a manifest, and queues the job that locks, installs and checks its client.

    `folder` is the manifest's own, which only the command line can give. Without it, `path` is refused.
    """
    member.require(Role.OWNER, member.workspace_id)
    document = Document(text, file_name)
    manifest = document.read(Manifest)
    is_already_own = member.workspace.added_clients.filter(name=manifest.name, is_own=True).exists()
    if manifest.name in _TAKEN_NAMES and not is_already_own:
        message = f"Fullbench already has {manifest.name}."
        raise document.refusal(("name",), message, Code.NAME_TAKEN, f"Choose another, such as our-{manifest.name}.")
    archive = None
    if manifest.install.path:
        if not folder:
            message = "Only the command line can add a folder."
            raise document.refusal(("install", "path"), message, Code.BAD_YAML, "Give a `url` with its `sha256`.")
        path = (folder / Path(manifest.install.path.replace("\\", "/")).expanduser()).resolve()
        archive = Archive(digest=storage.put(folders.pack_folder(path)), kind="tar")
        # The manifest may be published, and where the folder was is no part of the client.
        manifest = manifest.model_copy(update={"install": manifest.install.model_copy(update={"path": "."})})
    return _queue(member.workspace, manifest, archive, is_own=True)


def pin_version(member: Member, name: str, version: str) -> AddedClient:
    """Queues the job that locks, installs and checks another version of a shipped client."""
    member.require(Role.OWNER, member.workspace_id)
    client = CLIENTS.get(name.strip().lower())
    if not isinstance(client, ManifestClient):
        if name.strip().lower() in BUILT_IN_CLIENTS:
            raise Refusal(Code.USAGE, f"{name} needs no adding.", "Give its `version` in the evaluation's file.")
        raise Refusal(Code.NOT_FOUND, f"Fullbench ships no client named {name[:60]!r}.", did_you_mean(name, CLIENTS))
    try:
        manifest = Manifest.model_validate(client.manifest.as_json() | {"version": version})
    except ValueError:
        raise Refusal(
            Code.BAD_VALUE, f"{version[:60]!r} is not a version.", f"Give one like {client.version}."
        ) from None
    return _queue(member.workspace, manifest, None, is_own=False)


def queue_check(member: Member, name: str) -> AddedClient:
    """Queues another check of the client that was added last under a name."""
    member.require(Role.OWNER, member.workspace_id)
    row = _require_rows(member, name).latest("pk")
    leases.requeue(jobs_of(row).exclude(state=JobState.RUNNING))
    lanes.wake(Lane.SANDBOX)
    return row


def remove_client(member: Member, name: str) -> None:
    """Removes every version that was added under a name, with its files. Results that it has earned are kept."""
    member.require(Role.OWNER, member.workspace_id)
    _delete(_require_rows(member, name))


def erase_workspace(owner: Member) -> None:
    _delete(owner.workspace.added_clients.all())


def list_clients(member: Member) -> list[ClientSummary]:
    """Returns the shipped clients, and then each version that the workspace has added, as it was added last."""
    latest = {(row.name, row.version): row for row in member.workspace.added_clients.all()}
    return [*(_summarize(client, "shipped") for client in CLIENTS.values()), *map(summarize_row, latest.values())]


def summarize_row(row: AddedClient) -> ClientSummary:
    summary = _summarize(row.client, "own" if row.is_own else "pinned")
    if row.state in (JobState.QUEUED, JobState.RUNNING):
        return summary.model_copy(update={"state": "installing"})
    problem = row.result.problem if row.result and row.state == JobState.DONE else row.error or "It was stopped."
    warnings = row.result.warnings if row.result else ()
    return summary.model_copy(
        update={"state": "failed" if problem else "ready", "problem": problem, "warnings": warnings}
    )


def jobs_of(row: AddedClient) -> JobQuerySet[AddedClient]:
    return JobQuerySet[AddedClient](AddedClient).filter(pk=row.pk)


def stored_archives() -> Iterator[str]:
    yield from AddedClient.objects.exclude(archive="").values_list("archive", flat=True)


def discard_unlocked(row: AddedClient) -> None:
    """Deletes a client that could not be locked, for a caller that has reported why."""
    _delete(jobs_of(row).filter(digest=""))


@transaction.atomic
def _queue(workspace: Workspace, manifest: Manifest, archive: Archive | None, is_own: bool) -> AddedClient:
    workspace.lock()
    rows = workspace.added_clients.filter(name=manifest.name)
    rows.filter(digest="", archive="", state=JobState.FAILED).delete()
    if workspace.added_clients.count() >= MAX_ROWS:
        message = f"The workspace has added {MAX_ROWS} manifests, which is the limit."
        raise Refusal(Code.BAD_VALUE, message, "Remove a client, which removes all its versions.")
    package = build_package(manifest, archive)
    # The same version keeps its lock, so that adding it again makes no new setup for a dependency's sake.
    for row in rows.filter(version=manifest.version).exclude(digest=""):
        earlier = row.client.pinned.package
        if (earlier.pypi, earlier.npm) == (package.pypi, package.npm):
            package = package.model_copy(update={"pypi_lock": earlier.pypi_lock, "npm_lock": earlier.npm_lock})
    lanes.wake(Lane.SANDBOX)
    return workspace.added_clients.create(
        name=manifest.name,
        version=manifest.version,
        is_own=is_own,
        pinned=PinnedManifest(manifest=manifest, package=package).as_json(),
        archive=archive.digest if archive else "",
    )


def _require_rows(member: Member, name: str) -> QuerySet[AddedClient]:
    rows = member.workspace.added_clients.filter(name=name.strip().lower())
    if not rows.exists():
        if name.strip().lower() in CLIENTS:
            raise Refusal(Code.NOT_FOUND, f"{name} comes with Fullbench, and the workspace has added no version of it.")
        step = NextStep("See its list of agents.", "fullbench agent list")
        raise Refusal(Code.NOT_FOUND, f"The workspace has added no agent named {name[:60]!r}.", step)
    return rows


def _delete(rows: QuerySet[AddedClient]) -> None:
    archives = set(rows.values_list("archive", flat=True)) - {""}
    rows.delete()
    for digest in archives and archives - hooks.referenced_digests():
        storage.delete(digest)


def _summarize(client: Client, origin: str) -> ClientSummary:
    apis = tuple(wire for wire in client.wires if wire != WireFormat.OPENROUTER)
    return ClientSummary(
        name=client.name,
        version=client.version,
        title=client.title,
        apis=apis,
        efforts=tuple(client.efforts),
        origin=origin,
    )
