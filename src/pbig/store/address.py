"""Where Redis is: one server, or Sentinels that name the primary. Either may use TLS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pbig.errors import InvalidInputError

_FORMS = (
    "the Redis URL must look like redis://[:PASSWORD@]HOST:PORT/DB, or like "
    "redis+sentinel://[:PASSWORD@]HOST:PORT,HOST:PORT/NAME/DB. rediss in place of redis means TLS"
)


def bad_address() -> InvalidInputError:
    return InvalidInputError(_FORMS)


def tls_options(url: str, ca: Path | None) -> dict[str, Any]:
    """The TLS options for redis-py.

    A server's certificate is always verified, by default against the system's.
    """
    if not url.startswith("rediss"):
        return {}
    return {"ssl_cert_reqs": "required", **({"ssl_ca_certs": str(ca)} if ca else {})}


@dataclass(frozen=True)
class Sentinels:
    hosts: list[tuple[str, int]]
    name: str
    db: int
    login: dict[str, Any]  # Of the Sentinels and the servers alike, as options for redis-py.

    @property
    def asking(self) -> dict[str, Any]:
        """The options for calls to a Sentinel. One that hangs is soon passed over for the next."""
        return self.login | {"socket_timeout": 1, "socket_connect_timeout": 1}

    @classmethod
    def parse(cls, url: str, ca: Path | None) -> Self | None:
        """The Sentinels that a URL names. None for a URL of another kind."""
        scheme, _, rest = url.partition("://")
        if scheme not in ("redis+sentinel", "rediss+sentinel"):
            return None
        credentials, _, place = rest.rpartition("@")
        username, _, password = credentials.partition(":")
        login = {"username": unquote(username) or None, "password": unquote(password) or None}
        tls = tls_options(url, ca)
        try:
            hosts, name, db = place.split("/")
            parts = [urlsplit(f"//{host}") for host in hosts.split(",")]
            places = [(part.hostname or "", part.port or 26379) for part in parts]
            return cls(places, name, int(db), login | tls | {"ssl": bool(tls)})
        except ValueError:
            raise bad_address() from None
