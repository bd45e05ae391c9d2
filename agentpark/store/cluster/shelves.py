"""Where a cluster keeps files: a shared folder, or S3-compatible storage. A name's content never changes."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol

from agentpark.core.errors import StoreError
from agentpark.core.files import written_whole
from agentpark.core.park import Park
from agentpark.store.cluster.settings import ClusterSettings


class Shelf(Protocol):
    def has(self, name: str) -> bool: ...

    def put(self, name: str, source: IO[bytes]) -> None: ...

    def get(self, name: str, target: IO[bytes]) -> None: ...

    def delete(self, name: str) -> None: ...


def shelf_of(park: Park, settings: ClusterSettings) -> Shelf:
    if settings.files.startswith("s3://"):
        return Bucket(park, settings)
    return Folder(park.root / os.path.expanduser(settings.files))


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def has(self, name: str) -> bool:
        with self._explained(name):
            return (self._root / name).exists()

    def put(self, name: str, source: IO[bytes]) -> None:
        with self._explained(name), written_whole(self._root / name) as target:
            shutil.copyfileobj(source, target)

    def get(self, name: str, target: IO[bytes]) -> None:
        with self._explained(name), (self._root / name).open("rb") as source:
            shutil.copyfileobj(source, target)

    def delete(self, name: str) -> None:
        with self._explained(name):
            (self._root / name).unlink(missing_ok=True)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            self._root.stat()  # a folder that is not mounted must not be made anew on this machine's own disk
            yield
        except OSError as error:
            raise StoreError(
                f"{self._root / name} cannot be used: {error.strerror}. Check that {self._root} exists, "
                "is the same folder on every machine, and has free space."
            ) from None


class Bucket:
    def __init__(self, park: Park, settings: ClusterSettings) -> None:
        self._park = park
        self._settings = settings
        self._bucket, _, prefix = settings.files.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        secret = self._park.secrets.get
        return boto3.Session().client(
            "s3",
            endpoint_url=self._settings.s3_endpoint,
            aws_access_key_id=secret("AWS_ACCESS_KEY_ID"),
            aws_secret_access_key=secret("AWS_SECRET_ACCESS_KEY"),
            aws_session_token=secret("AWS_SESSION_TOKEN"),
            # Other stores than Amazon's refuse its newer checksums.
            config=Config(
                connect_timeout=10, request_checksum_calculation="when_required", retries={"mode": "standard"}
            ),
        )

    def has(self, name: str) -> bool:
        with self._explained(name):
            found = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + name, MaxKeys=1)
            return bool(found.get("Contents"))

    def put(self, name: str, source: IO[bytes]) -> None:
        with self._explained(name):
            self._client.upload_fileobj(source, self._bucket, self._prefix + name)

    def get(self, name: str, target: IO[bytes]) -> None:
        with self._explained(name):
            self._client.download_fileobj(self._bucket, self._prefix + name, target)

    def delete(self, name: str) -> None:
        with self._explained(name):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            raise StoreError(
                f"s3://{self._bucket}/{self._prefix}{name} cannot be used: {self._park.secrets.mask(str(error))}. "
                "Check `files` and `s3_endpoint` in cluster.toml, and the AWS keys in .env."
            ) from None
