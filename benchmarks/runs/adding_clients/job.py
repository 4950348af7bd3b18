"""The job that fetches and locks what an added client's manifest names, installs it, and checks it."""

import hashlib
from urllib.parse import urlsplit

import httpx

from benchmarks.runs.adding_clients.folders import MAX_BYTES
from benchmarks.runs.models import AddedClient
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import http, remote_hosts, storage
from fullbench.jobs.kinds import RecordResult
from fullbench.util.text import tail
from sandboxes import agent_checks
from sandboxes.builds.errors import BuildFailed
from sandboxes.clients.manifests import packages
from sandboxes.clients.manifests.client import ManifestClient, PinnedManifest
from sandboxes.clients.manifests.packages import Archive
from sandboxes.clients.manifests.schema import Manifest

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz")


def install_and_check(row: AddedClient) -> RecordResult:
    """Locks a client if it has no lock yet, installs it and checks it."""
    result = agent_checks.check_client(fetch_and_lock(row))
    return lambda: AddedClient.objects.filter(pk=row.pk).update(check_result=result.as_json())


def fetch_and_lock(row: AddedClient) -> ManifestClient:
    """Returns a row's client with its lock and its files, which it saves first if it has none.

    Refuses if what the manifest names cannot be had. If a command and a worker both do this, the first lock holds.
    """
    if not row.digest:
        client = _pin(row)
        archive = client.pinned.package.archive
        AddedClient.objects.filter(pk=row.pk, digest="").update(
            pinned=client.pinned.as_json(), digest=client.digest, archive=archive.digest if archive else ""
        )
    return AddedClient.objects.get(pk=row.pk).client


def _pin(row: AddedClient) -> ManifestClient:
    manifest = row.client.manifest
    try:
        package = packages.lock(row.client.pinned.package)
    except BuildFailed as failure:
        raise Refusal(Code.NOT_INSTALLED, f"{row} could not be installed: {tail(str(failure), 1000)}") from None
    if manifest.install.url:
        package = package.model_copy(update={"archive": _download(manifest, row.workspace.is_local)})
    return ManifestClient(PinnedManifest(manifest=manifest, package=package), row.is_own)


def _download(manifest: Manifest, is_local: bool) -> Archive:
    url = manifest.install.url
    only_public = not remote_hosts.may_be_private(urlsplit(url).hostname or "", is_local)
    content = bytearray()
    try:
        with (
            http.create_client(url, follow_redirects=True, only_public=only_public) as client,
            client.stream("GET", url) as response,
        ):
            if response.status_code != 200:
                raise Refusal(
                    Code.NOT_INSTALLED, f"{url} answered {response.status_code}.", "Check the manifest's `url`."
                )
            for chunk in http.iter_chunks(response):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise Refusal(Code.FILE_TOO_LARGE, f"{url} is over the limit of {MAX_BYTES // 2**20} MiB.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Refusal(
            Code.NOT_INSTALLED, f"{url} could not be fetched: {error}.", "Check the manifest's `url`."
        ) from None
    found = hashlib.sha256(content).hexdigest()
    if found != manifest.install.sha256:
        message = f"The file at {url} has the hash {found}, and the manifest's `sha256` is {manifest.install.sha256}."
        raise Refusal(Code.WRONG_HASH, message, "If you trust the file, put its hash in the manifest.")
    digest = storage.put(bytes(content))
    path = urlsplit(url).path.lower()
    if path.endswith((*_TAR_SUFFIXES, ".zip")):
        return Archive(digest=digest, kind="zip" if path.endswith(".zip") else "tar")
    # One file takes the name that the command calls it by, unless an interpreter comes first.
    is_interpreted = manifest.command[0] in ("python", "python3", "node", "sh", "bash")
    name = (urlsplit(url).path if is_interpreted else manifest.command[0]).rpartition("/")[2]
    return Archive(digest=digest, kind="program", name=name or manifest.name)
