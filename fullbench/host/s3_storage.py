"""S3-compatible storage, which tells an outage from a refusal."""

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
    def __init__(self, addressing_style: str, **options: Any) -> None:
        config = Config(
            s3={"addressing_style": addressing_style},
            connect_timeout=5,
            read_timeout=30,
            retries={"total_max_attempts": 2, "mode": "standard"},
            # Not every server knows the newer checksums, and each file is checked by its name.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        super().__init__(client_config=config, transfer_config=TransferConfig(use_threads=False), **options)

    def _open(self, name: str, mode: str = "rb") -> Any:
        with self._answered():
            # It would be fetched when it is first read.
            return super()._open(name, mode).open()

    def _save(self, name: str, content: File[Any]) -> str:
        with self._answered():
            return str(super()._save(name, content))

    def exists(self, name: str) -> bool:
        with self._answered():
            return bool(super().exists(name))

    def delete(self, name: str) -> None:
        with self._answered():
            super().delete(name)

    def listdir(self, name: str) -> Any:
        with self._answered():
            return super().listdir(name)

    @contextmanager
    def _answered(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, Boto3Error, ClientError) as error:
            status = (
                error.response["ResponseMetadata"].get("HTTPStatusCode", 0) if isinstance(error, ClientError) else 0
            )
            said = one_line(str(error))[:300]
            if isinstance(error, ParamValidationError) or (300 <= status < 500 and status not in (408, 429)):
                raise Fault(f"The store refused. {said} Check FULLBENCH_S3_URL and its key.") from error
            raise Outage(f"The store does not answer. {said}") from error
