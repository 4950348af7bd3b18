"""Packs a few of a project's files as text, so that an environment's lock can hold them."""

import base64
import io
import tarfile
from collections.abc import Mapping

from sandboxes.protocol import FILES_DIR

FILE_NAME = "inputs.b64"
# Shell commands that unpack the bundle's files into the current folder, and remove them from it again.
UNPACK_SCRIPT = f"base64 -d {FILES_DIR}/{FILE_NAME} | tar -x"
REMOVE_SCRIPT = f"base64 -d {FILES_DIR}/{FILE_NAME} | tar -t --quoting-style=literal | xargs -r -d '\\n' rm -f --"


def pack_files(files: Mapping[str, bytes]) -> dict[str, str]:
    """Packs files for an environment's lock: returns a dict that maps FILE_NAME to their tar archive in base64."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in sorted(files.items()):
            member = tarfile.TarInfo(path)
            member.size = len(content)
            member.mode = 0o755 if content.startswith(b"#!") else 0o644
            archive.addfile(member, io.BytesIO(content))
    return {FILE_NAME: base64.b64encode(packed.getvalue()).decode()}
