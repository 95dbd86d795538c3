"""The S3 tier: one object per record, at `<prefix><network>/records/<id>`."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from protocol.fields import is_id
from protocol.limits import MAX_RECORD_BYTES
from storage.tier import TierError

_PARALLEL_PUTS = 8
_CONNECT_TIMEOUT_S = 5
_READ_TIMEOUT_S = 20


@functools.cache
def _client(endpoint_url: str | None, region: str | None) -> Any:
    # Imported here: it is slow to load, and a daemon needs it only in a worker process.
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=_CONNECT_TIMEOUT_S,
        read_timeout=_READ_TIMEOUT_S,
        # The replicator backs off and tries again itself.
        retries={"total_max_attempts": 2},
        s3={"addressing_style": "path" if endpoint_url else "auto"},
    )
    return boto3.client("s3", endpoint_url=endpoint_url, region_name=region, config=config)


@dataclass(frozen=True)
class Location:
    bucket: str
    endpoint_url: str | None = None
    region: str | None = None
    prefix: str = ""

    @contextlib.contextmanager
    def client(self) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield _client(self.endpoint_url, self.region)
        except (BotoCoreError, ClientError) as error:
            raise TierError(f"bucket {self.bucket}: {error}") from None

    def names_under(self, folder: str) -> Iterator[str]:
        """The objects and folders directly under a folder, a page at a time."""
        prefix = self.prefix + folder
        with self.client() as s3:
            pages = s3.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=prefix, Delimiter="/"):
                keys = [item["Key"] for item in page.get("Contents", [])]
                keys += [item["Prefix"] for item in page.get("CommonPrefixes", [])]
                yield from (key.removeprefix(prefix).rstrip("/") for key in keys)

    def networks(self) -> list[str]:
        return list(filter(is_id, self.names_under("")))


@dataclass(frozen=True)
class Bucket:
    location: Location
    network: str
    name = "s3"

    @property
    def place(self) -> str:
        return f"{self.location.endpoint_url or 's3:/'}/{self.location.bucket}/{self.location.prefix}"

    def put(self, records: Mapping[str, bytes]) -> None:
        with self.location.client() as s3, ThreadPoolExecutor(_PARALLEL_PUTS) as threads:

            def put_one(record_id: str) -> None:
                s3.put_object(
                    **self._object(record_id), Body=records[record_id], ContentType="application/cbor"
                )

            # map gives up the rest at the first failure.
            list(threads.map(put_one, records))

    def get(self, record_id: str) -> bytes | None:
        with self.location.client() as s3:
            try:
                reply = s3.get_object(**self._object(record_id))
            except s3.exceptions.NoSuchKey:
                return None
            with contextlib.closing(reply["Body"]) as body:
                return bytes(body.read(MAX_RECORD_BYTES + 1))

    def ids(self) -> Iterator[str]:
        return filter(is_id, self.location.names_under(f"{self.network}/records/"))

    def _object(self, record_id: str) -> dict[str, str]:
        return {
            "Bucket": self.location.bucket,
            "Key": f"{self.location.prefix}{self.network}/records/{record_id}",
        }
