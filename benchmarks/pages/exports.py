"""The download of a version's tasks as a zip file, which is streamed while it is being made."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse

from benchmarks.exchange.exports import exporter
from benchmarks.pages.base import VersionPage

# Every file has this time, so that the same version always gives the same zip file.
_FILE_TIME = (2000, 1, 1, 0, 0, 0)


class _StreamBuffer(io.RawIOBase):
    """A buffer that cannot seek, which makes `zipfile` write its archive strictly from start to end."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def write(self, data: Any) -> int:
        self._pending += data
        return len(data)

    def drain(self) -> bytes:
        """Returns what has been written since the last call."""
        content = bytes(self._pending)
        self._pending.clear()
        return content


class VersionDownload(VersionPage):
    def find(self, **address: Any) -> None:
        super().find(**address)
        self.export = exporter.create_export(self.member, self.benchmark, self.version.number, address["format"])

    def get(self, request: HttpRequest) -> StreamingHttpResponse:  # type: ignore[override]
        name = f"{self.benchmark}-{self.version.number}-{self.export.format}"
        headers = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
        return StreamingHttpResponse(self._zip_chunks(name), "application/zip", headers=headers)

    def _zip_chunks(self, folder: str) -> Iterator[bytes]:
        buffer = _StreamBuffer()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, file in self.export.files():
                entry = zipfile.ZipInfo(f"{folder}/{path}", _FILE_TIME)
                entry.external_attr = int(file.mode, 8) << 16
                compression = zipfile.ZIP_STORED if path.endswith(".gz") else zipfile.ZIP_DEFLATED
                archive.writestr(entry, file.content, compression)
                yield buffer.drain()
        yield buffer.drain()
