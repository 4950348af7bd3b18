"""The Django storage for an S3-compatible bucket."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError
from django.core.files.base import File
from storages.backends.s3 import S3Storage

from fullbench.errors import Fault
from fullbench.host.outages import Outage
from fullbench.util.text import one_line


class Bucket(S3Storage):  # type: ignore[misc]
    """An S3 storage that raises `Outage` if the server is down, and `Fault` if it rejects a request."""

    def __init__(self, addressing_style: str, **options: Any) -> None:
        config = Config(
            s3={"addressing_style": addressing_style},
            connect_timeout=5,
            read_timeout=30,
            retries={"total_max_attempts": 2, "mode": "standard"},
            # Not every server knows the newer checksums, and each file is checked against its name anyway.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        super().__init__(client_config=config, transfer_config=TransferConfig(use_threads=False), **options)

    def _open(self, name: str, mode: str = "rb") -> Any:
        with _translate_errors():
            # Opening it fetches it now, and not on the first read, when its errors would escape this block.
            return super()._open(name, mode).open()

    def _save(self, name: str, content: File[Any]) -> str:
        with _translate_errors():
            return str(super()._save(name, content))

    def exists(self, name: str) -> bool:
        with _translate_errors():
            return bool(super().exists(name))

    def delete(self, name: str) -> None:
        with _translate_errors():
            super().delete(name)

    def listdir(self, name: str) -> Any:
        with _translate_errors():
            return super().listdir(name)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, Boto3Error, ClientError) as error:
        details = one_line(str(error))[:300]
        if _is_rejection(error):
            raise Fault(f"The store refused. {details} Check FULLBENCH_S3_URL and its key.") from error
        raise Outage(f"The store does not answer. {details}") from error


def _is_rejection(error: Exception) -> bool:
    """Returns whether an S3 error means that the request was wrong, so that sending it again would not help."""
    if isinstance(error, ClientError):
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 0)
        return bool(300 <= status < 500 and status not in (408, 429))
    return isinstance(error, ParamValidationError)
