"""Sends each large layer to the engine once, into a volume that every later sandbox mounts read-only."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from docker.errors import NotFound

from fullbench.host import caches
from fullbench.util.values import digest_of
from sandboxes.backends.docker import containers, engine
from sandboxes.protocol import MB, Command, Limits, SandboxFault

_SOURCE_LABEL = "fullbench.source"
# A volume cannot be renamed once it is full. So its label holds a random word, and a file of that name marks it full.
_MARKER_LABEL = "fullbench.filling"
_MOUNT_POINT = "/opt/layer"
_LARGE_FILE_COUNT = 200


def deserves_volume(folder: Path) -> bool:
    """Says whether a layer's folder should be put in a Docker volume instead of being copied into each container.

    That is so if the folder is not a temporary one, and is large enough that copying it would be slow.
    """
    if folder.is_relative_to(caches.folder("scratch")):
        return False
    paths = list(islice(folder.rglob("*"), _LARGE_FILE_COUNT))
    return len(paths) == _LARGE_FILE_COUNT or sum(path.lstat().st_size for path in paths) > 4 * MB


def ensure_volume(api: engine.Api, image: str, folder: Path) -> str:
    """Returns the name of the Docker volume that holds a copy of a cached folder, and creates it first if needed.

    `image` is the Docker image of the temporary container through which the volume is filled.
    """
    name = _volume_name(folder)
    if not is_ready(api, name):
        with caches.locked(caches.folder("volumes") / name):
            if not is_ready(api, name):
                _fill(api, image, folder, name)
    return name


def is_ready(api: engine.Api, name: str) -> bool:
    """Says whether the named Docker volume exists, was completely filled, and still matches its cached folder."""
    with suppress(NotFound):
        return is_current(name, api.inspect_volume(name)["Labels"] or {})
    return False


def is_current(name: str, labels: Mapping[str, str]) -> bool:
    """Says whether a Docker volume was completely filled, from a cached folder that is still there and unchanged."""
    with suppress(KeyError, FileNotFoundError):
        return (caches.folder("volumes") / labels[_MARKER_LABEL]).exists() and _volume_name(
            Path(labels[_SOURCE_LABEL])
        ) == name
    return False


def remove_marker(labels: Mapping[str, str]) -> None:
    """Deletes the file in the host's cache that marks the Docker volume with these labels as completely filled."""
    if _MARKER_LABEL in labels:
        (caches.folder("volumes") / labels[_MARKER_LABEL]).unlink(missing_ok=True)


def _volume_name(folder: Path) -> str:
    # An entry that is built again has the same path, and not always the same bytes.
    return f"fullbench-{digest_of([engine.owner_id(), str(folder), str(folder.stat().st_mtime_ns)])[:32]}"


def _fill(api: engine.Api, image: str, folder: Path, name: str) -> None:
    with suppress(NotFound):
        api.remove_volume(name)
    labels = {_SOURCE_LABEL: str(folder), _MARKER_LABEL: secrets.token_hex(16)}
    with containers.start_container(
        api, image, Limits(), [containers.volume_mount(_MOUNT_POINT, name, labels)]
    ) as container:
        container.upload(lambda archive: archive.add_tree(_MOUNT_POINT, folder))
        if not container.run(Command(["sync", "--file-system", _MOUNT_POINT])).ok:
            raise SandboxFault("The Docker engine could not write a layer to its disk.")
        (caches.folder("volumes") / labels[_MARKER_LABEL]).touch()
