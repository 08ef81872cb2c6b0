"""The S3 client: its credentials, time limits and retries."""

from __future__ import annotations

import os
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Any

from obstore.store import S3Store

from dwpz.errors import InputError

RETRIES: Any = {
    "max_retries": 10,
    "retry_timeout": timedelta(minutes=3),
    "backoff": {"init_backoff": timedelta(seconds=1)},
}
# `timeout` covers a whole request, body included. `read_timeout` ends one that has stalled.
_LIMITS = {"timeout": "1h", "read_timeout": "30s"}
# Given any client option, obstore no longer reads the others from the environment.
_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "proxy_url", "proxy_ca_certificate", "proxy_excludes"),
    *("connect_timeout", *_LIMITS),
)
_QUICK_UPLOAD_BYTES = 1 << 16


class S3Objects(S3Store):
    def put(self, path: str, file: Any, **options: Any) -> Any:
        quick = isinstance(file, bytes) and len(file) <= _QUICK_UPLOAD_BYTES
        return S3Store.put(self if quick else self._uploader, path, file, **options)

    @cached_property
    def _uploader(self) -> S3Store:
        """The read timeout runs while a body is being sent, so it would end every long upload."""
        limits: Any = {name: value for name, value in (self.client_options or {}).items() if name != "read_timeout"}
        return S3Store(
            prefix=self.prefix,
            config=self.config,
            client_options=limits,
            retry_config=self.retry_config,
            credential_provider=self.credential_provider,
        )


def s3_objects(bucket: str, prefix: str) -> S3Objects:
    settings = tuple((name, value) for name, value in os.environ.items() if name.startswith("AWS_"))
    return _client(bucket, prefix, settings, os.getpid())


@lru_cache(maxsize=16)
def _client(bucket: str, prefix: str, settings: tuple[tuple[str, str], ...], process: int) -> S3Objects:
    """Tasks share a client and its connections, but a forked process cannot."""
    given = {name.removeprefix("AWS_").lower(): value for name, value in settings if value}
    options: Any = _LIMITS | {name: given[name] for name in _CLIENT_OPTIONS if name in given}
    has_keys = "access_key_id" in given or given.get("skip_signature", "").lower() == "true"
    found = {} if has_keys and "profile" not in given else _from_boto3(bucket, given)
    return S3Objects(bucket, prefix=prefix or None, client_options=options, retry_config=RETRIES, **found)


def _from_boto3(bucket: str, given: dict[str, str]) -> dict[str, Any]:
    """The credentials, region and endpoint that the AWS command line would use. obstore reads no profiles."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = boto3.Session(region_name=given.get("region"))
        # Credentials that boto3 hands out may have only ten minutes left.
        provider = Boto3CredentialProvider(session, ttl=timedelta(minutes=8))
        provider()
        endpoint = session.client("s3").meta.endpoint_url
    except (BotoCoreError, ClientError, ValueError) as error:
        reason = "none were found" if isinstance(error, ValueError) else str(error).rstrip(".")
        raise InputError(
            f"Cannot get credentials for s3://{bucket}: {reason}. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY. For a public bucket, set AWS_SKIP_SIGNATURE=true."
        ) from None
    is_default = endpoint.endswith(".amazonaws.com") and endpoint.startswith("https://s3.")
    is_set = "endpoint" in given or "endpoint_url" in given
    return {"credential_provider": provider} | ({} if is_default or is_set else {"endpoint": endpoint})
