"""Mutual TLS between the services."""

from typing import Self

import grpc
from pydantic import FilePath, model_validator

from pbig.runtime.settings import Settings


class TlsSettings(Settings):
    tls_ca: FilePath | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    # Replicas are reached by address, so their certificates all carry this one name.
    tls_server_name: str = "pbig.internal"

    @model_validator(mode="after")
    def _all_or_none(self) -> Self:
        if len({path is None for path in (self.tls_ca, self.tls_certificate, self.tls_key)}) > 1:
            raise ValueError(
                "set all of PBIG_TLS_CA, PBIG_TLS_CERTIFICATE and PBIG_TLS_KEY, or none"
            )
        return self

    def channel_credentials(self) -> grpc.ChannelCredentials | None:
        if not (files := self._read()):
            return None
        return grpc.ssl_channel_credentials(*files)

    def server_credentials(self) -> grpc.ServerCredentials | None:
        if not (files := self._read()):
            return None
        ca, key, certificate = files
        return grpc.ssl_server_credentials([(key, certificate)], ca, require_client_auth=True)

    def _read(self) -> list[bytes]:
        paths = (self.tls_ca, self.tls_key, self.tls_certificate)
        return [path.read_bytes() for path in paths if path]
