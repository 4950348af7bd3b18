"""The file that holds a backup's keys. It is separate, so that a copy of the backup alone gives no key away."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from django.conf import settings
from pydantic import BaseModel, ConfigDict, ValidationError

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage

_MAX_BYTES = 2**20


class _KeysFile(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    fullbench_keys: Literal[1]
    # The content of each file in the data folder's `secrets/`, by its name.
    secrets: dict[str, bytes]


def default_path(backup: Path) -> Path:
    """Returns the default path of the file that holds a backup's secret keys: the backup's path with `.keys` added."""
    return backup.with_name(f"{backup.name}.keys")


def keys_in_data_folder() -> dict[str, bytes]:
    """Returns the content of each key file in the data folder's `secrets/`, by file name.

    Temporary files and the files of replaced keys are left out.
    """
    files = Path(settings.DATA_DIR).glob("secrets/[!.]*")
    return {file.name: file.read_bytes() for file in files if file.is_file() and ".replaced-" not in file.name}


def digests(keys: Mapping[str, bytes]) -> dict[str, str]:
    """Returns the SHA-256 of each key file's content, by name. A backup records these to recognise its keys later."""
    return {name: hashlib.sha256(content).hexdigest() for name, content in keys.items()}


def write(path: Path, keys: dict[str, bytes]) -> None:
    """Writes the site's secret keys into a backup's separate keys file, which only the file's owner can read."""
    storage.write_atomically(path, _KeysFile(fullbench_keys=1, secrets=keys).model_dump_json(indent=2).encode())


def read(path: Path) -> dict[str, bytes]:
    """Reads a backup's keys file, and returns a dictionary from the name of each of the site's keys to its content."""
    if not path.is_file():
        raise Refusal(Code.NOT_FOUND, f"There is no file {path}.", "Check the path.")
    with path.open("rb") as file:
        content = file.read(_MAX_BYTES)
    try:
        return _KeysFile.model_validate_json(content).secrets
    except ValidationError:
        # The error would repeat what the file holds.
        raise Refusal(Code.BAD_BACKUP, f"{path} is not a whole file of a backup's keys.", "Copy it again.") from None


def require_replaceable(path: Path) -> None:
    """Refuses a path for a backup's keys file if its folder is missing, or if writing there would destroy other data.

    The path may be unused, an empty file, or an earlier keys file.
    """
    if not path.parent.is_dir():
        raise Refusal(Code.NOT_FOUND, f"There is no folder {path.parent}.", "Make it first.")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        read(path)
    except Refusal:
        message = f"{path} exists, and does not hold a backup's keys."
        raise Refusal(Code.ALREADY_EXISTS, message, "Name another file with --keys.") from None
