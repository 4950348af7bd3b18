"""Downloads a built-in client from npm, checks its hash, and caches it as a layer. The host never runs it."""

import base64
import hashlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import IO
from urllib.parse import quote

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import caches, http
from fullbench.util.notices import notice
from sandboxes.backends import architecture
from sandboxes.clients.protocol import CLIENT_DIR, BuiltInClient


def client_layers(client: BuiltInClient, version: str = "", mount_point: str = CLIENT_DIR) -> dict[str, Path]:
    """Returns the layer that holds a client, by its mount point, and installs the client first if it is not cached.

    An empty `version` means the version that Fullbench pins.
    """
    version = version or client.version
    return {
        mount_point: caches.get_or_build(
            "clients", _cache_key(client, version), lambda folder: _install(client, version, folder)
        )
    }


def require_version(client: BuiltInClient, version: str) -> None:
    """Raises a Refusal if the npm registry has no such version of a client for Linux.

    The registry is not asked if the version is already cached, or is the version that Fullbench pins.
    """
    if not (caches.folder("clients") / _cache_key(client, version)).is_dir():
        _expected_hash(client, version)


def _cache_key(client: BuiltInClient, version: str) -> str:
    return f"{client.name}-{version}-{architecture()}"


def _expected_hash(client: BuiltInClient, version: str) -> str:
    """Returns, in base64, the SHA-512 hash that the npm package of this version of the client must have.

    The pinned version's hash is in Fullbench's code. Any other version's hash is asked of the npm registry, and a
    Refusal is raised if the registry has no such version.
    """
    download = client.downloads[architecture()]
    if version == client.version:
        return download.sha512
    url = f"{settings.NPM_URL}/{quote(download.package, safe='@')}/{version}{download.suffix}"
    try:
        return str(json.loads(b"".join(http.download(url)))["dist"]["integrity"]).removeprefix("sha512-")
    except http.BadStatus as error:
        if error.status != 404:
            raise
        advice = f"Give one in full, or leave it out for {client.version}."
        raise Refusal(Code.UNKNOWN_VERSION, f"{client.title} has no version {version} for Linux.", advice) from error
    except (ValueError, LookupError, TypeError) as error:
        raise Fault(f"The registry gives no hash for {client.title} {version}.") from error


def _install(client: BuiltInClient, version: str, folder: Path) -> None:
    notice(f"Fetching {client.title} {version}. This happens once.")
    with tempfile.TemporaryFile(dir=folder) as tarball:
        _download(client, version, tarball)
        tarball.seek(0)
        _unpack(client, tarball, folder)


def _download(client: BuiltInClient, version: str, tarball: IO[bytes]) -> None:
    download = client.downloads[architecture()]
    expected = _expected_hash(client, version)
    file_name = f"{download.package.rpartition('/')[2]}-{version}{download.suffix}.tgz"
    digest = hashlib.sha512()
    for chunk in http.download(f"{settings.NPM_URL}/{download.package}/-/{file_name}"):
        digest.update(chunk)
        tarball.write(chunk)
    if base64.b64encode(digest.digest()).decode() != expected:
        raise Fault(f"The download of {client.title} {version} does not match its pinned hash.")


def _unpack(client: BuiltInClient, tarball: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=tarball, mode="r|gz") as archive:
        for member in archive:
            name = client.install_path(member.name) if member.isfile() else None
            if not name or ".." in name.split("/"):
                continue
            if content := archive.extractfile(member):
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as target:
                    shutil.copyfileobj(content, target)
                path.chmod(member.mode & 0o755)
