"""Clients are fetched on first use. The host only unpacks them."""

import base64
import hashlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import quote

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import caches, http
from fullbench.util.notices import notice
from sandboxes.backends import architecture
from sandboxes.clients.protocol import PLACE, Client


def client_layers(client: Client, version: str = "", place: str = PLACE) -> dict[str, Path]:
    version = version or client.version
    return {
        place: caches.get_or_build("clients", _key(client, version), lambda folder: _install(client, version, folder))
    }


def require_version(client: Client, version: str) -> None:
    """Refuses a version that its makers have not published."""
    if not (caches.folder("clients") / _key(client, version)).is_dir():
        _hash(client, version)


def _key(client: Client, version: str) -> str:
    return f"{client.name}-{version}-{architecture()}"


def _hash(client: Client, version: str) -> str:
    """Our pin, or for another version the registry's word."""
    download = client.downloads[architecture()]
    if version == client.version:
        return download.sha512
    url = f"{settings.NPM_URL}/{quote(download.package, safe='@')}/{version}{download.suffix}"
    try:
        return str(json.loads(b"".join(http.download(url)))["dist"]["integrity"]).removeprefix("sha512-")
    except http.BadStatus as error:
        if error.status != 404:
            raise
        step = f"Give one in full, or leave it out for {client.version}."
        raise Refusal(Code.UNKNOWN_VERSION, f"{client.title} has no version {version} for Linux.", step) from error
    except (ValueError, LookupError, TypeError) as error:
        raise Fault(f"The registry gives no hash for {client.title} {version}.") from error


def _install(client: Client, version: str, folder: Path) -> None:
    notice(f"Fetching {client.title} {version}. This happens once.")
    download, digest, expected = client.downloads[architecture()], hashlib.sha512(), _hash(client, version)
    path = f"{download.package}/-/{download.package.rpartition('/')[2]}-{version}{download.suffix}.tgz"
    with tempfile.TemporaryFile(dir=folder) as file:
        for chunk in http.download(f"{settings.NPM_URL}/{path}"):
            digest.update(chunk)
            file.write(chunk)
        if base64.b64encode(digest.digest()).decode() != expected:
            raise Fault(f"The download of {client.title} {version} does not match its pinned hash.")
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r|gz") as archive:
            for member in archive:
                name = client.unpacked_name(member.name) if member.isfile() else None
                if name and ".." not in name.split("/") and (content := archive.extractfile(member)):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / name).open("wb") as target:
                        shutil.copyfileobj(content, target)
                    (folder / name).chmod(member.mode & 0o755)
