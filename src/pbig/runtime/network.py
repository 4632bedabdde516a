"""Listening sockets and addresses."""

import errno
import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from pbig.errors import PbigError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def binding(host: str, port: int, setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "the port is already in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise PbigError(f"can't listen on {host}:{port}: {cause}. Change {setting}") from error


def listen(host: str, port: int) -> socket.socket:
    with binding(host, port, "--port"):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    # Connections inherit this. Without it a small reply waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
