"""A large layer is sent to the engine once, into a volume that every later sandbox mounts read-only."""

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

_SOURCE = "fullbench.source"
# A volume cannot be renamed once it is whole. So it is labelled with a random word, and a file of that name says so.
_FILLING = "fullbench.filling"
_PLACE = "/opt/layer"
_FEW_FILES = 200


def is_worth_keeping(folder: Path) -> bool:
    if folder.is_relative_to(caches.folder("scratch")):
        return False
    paths = list(islice(folder.rglob("*"), _FEW_FILES))
    return len(paths) == _FEW_FILES or sum(path.lstat().st_size for path in paths) > 4 * MB


def holding(api: engine.Api, image: str, folder: Path) -> str:
    """The name of the volume with that cache entry in it."""
    name = _name(folder)
    if not is_whole(api, name):
        with caches.locked(caches.folder("volumes") / name):
            if not is_whole(api, name):
                _fill(api, image, folder, name)
    return name


def is_whole(api: engine.Api, name: str) -> bool:
    with suppress(NotFound):
        return is_current(name, api.inspect_volume(name)["Labels"] or {})
    return False


def is_current(name: str, labels: Mapping[str, str]) -> bool:
    """Whether it was filled to the end, from a cache entry that is still there."""
    with suppress(KeyError, FileNotFoundError):
        return (caches.folder("volumes") / labels[_FILLING]).exists() and _name(Path(labels[_SOURCE])) == name
    return False


def forget(labels: Mapping[str, str]) -> None:
    """Removes the file that said that a volume was whole."""
    if _FILLING in labels:
        (caches.folder("volumes") / labels[_FILLING]).unlink(missing_ok=True)


def _name(folder: Path) -> str:
    # An entry that is built again has the same path, and not always the same bytes.
    return f"fullbench-{digest_of([engine.owner(), str(folder), str(folder.stat().st_mtime_ns)])[:32]}"


def _fill(api: engine.Api, image: str, folder: Path, name: str) -> None:
    with suppress(NotFound):
        api.remove_volume(name)
    labels = {_SOURCE: str(folder), _FILLING: secrets.token_hex(16)}
    with containers.started(api, image, Limits(), [containers.volume(_PLACE, name, labels)]) as container:
        container.put(lambda archive: archive.add_tree(_PLACE, folder))
        if not container.run(Command(["sync", "--file-system", _PLACE])).ok:
            raise SandboxFault("The Docker engine could not write a layer to its disk.")
        (caches.folder("volumes") / labels[_FILLING]).touch()
