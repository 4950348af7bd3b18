"""A version's tasks as a zip file, sent as it is made."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse

from benchmarks.exchange.exports import exporter
from benchmarks.pages.base import VersionPage


class _Outlet(io.RawIOBase):
    """It cannot seek, so a zip file is written to it from start to end."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self.waiting = bytes(self.waiting), bytearray()
        return taken


class VersionDownload(VersionPage):
    def find(self, **address: Any) -> None:
        super().find(**address)
        self.export = exporter.create_export(self.member, self.benchmark, self.version.number, address["format"])

    def get(self, request: HttpRequest) -> StreamingHttpResponse:  # type: ignore[override]
        name = f"{self.benchmark}-{self.version.number}-{self.export.format}"
        headers = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
        return StreamingHttpResponse(self._zipped(name), "application/zip", headers=headers)

    def _zipped(self, folder: str) -> Iterator[bytes]:
        with zipfile.ZipFile(outlet := _Outlet(), "w") as archive:
            for path, file in self.export.files():
                member = zipfile.ZipInfo(f"{folder}/{path}", (2000, 1, 1, 0, 0, 0))
                member.external_attr = int(file.mode, 8) << 16
                archive.writestr(
                    member, file.content, zipfile.ZIP_STORED if path.endswith(".gz") else zipfile.ZIP_DEFLATED
                )
                yield outlet.take()
        yield outlet.take()
