"""A real S3 server, SeaweedFS, on loopback."""

import json
import os
import secrets
import socket
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from tests.support.deploy import tool, unavailable
from tests.support.processes import Process, free_port

_KEY, _SECRET = "key-for-these-tests", "secret-for-these-tests"


class S3(Process):
    def __init__(self, folder):
        from botocore.config import Config
        from botocore.session import Session

        folder.mkdir(parents=True, exist_ok=True)
        user = {"name": "pbig", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}]}
        identities = {"identities": [user | {"actions": ["Admin", "Read", "Write", "List"]}]}
        (folder / "users.json").write_text(json.dumps(identities))
        (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
        ports = {
            f"{part}.port{end}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for end in ("", ".grpc")
        }
        options = ports | {
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
            "dir": folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
            "s3.config": folder / "users.json",
        }
        self.port = ports["s3.port"]
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Session().create_client(
            "s3", config=Config(retries={"total_max_attempts": 1}), endpoint_url=self.url
        )
        flags = (f"-{name}={value}" for name, value in options.items())
        super().__init__([tool("weed"), "server", "-s3", *flags], folder, "weed")

    def start(self):
        return super().start().wait_until(self._takes_writes)

    def stop(self):
        self.kill()  # It would otherwise wait ten seconds for its peers.

    def new_url(self):
        """For PBIG_ARTIFACTS. All share a bucket, since each bucket costs SeaweedFS volumes."""
        return f"s3://pbig/{secrets.token_hex(4)}"

    def keys(self, url):
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        found = self.client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
        return [item["Key"].removeprefix(f"{prefix}/") for item in found]

    def _takes_writes(self):
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="pbig")
            for _ in range(2):  # Version 4.18 takes one write, and then none until it is 15 s old.
                self.client.put_object(Bucket="pbig", Key="ready", Body=b"yes")
            return True
        except (BotoCoreError, ClientError):
            return False


class Relay:
    """Passes connections on to the server. It stands in for a restart, which takes 15 s."""

    def __init__(self, port):
        self._to, self._open, self._is_up = ("127.0.0.1", port), [], True
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._hang_up(self._listener, *self._open)

    @contextmanager
    def down(self):
        self._is_up = False
        self._hang_up(*self._open)
        try:
            yield
        finally:
            self._is_up = True

    def _accept(self):
        with suppress(OSError), self._listener:
            while True:
                client, _ = self._listener.accept()
                if not self._is_up:
                    client.close()
                    continue
                self._open += (ends := (client, socket.create_connection(self._to)))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with source:
            with suppress(OSError):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := source.recv(1 << 16):
                    sink.sendall(data)
            self._hang_up(sink)

    def _hang_up(self, *sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


@contextmanager
def s3_server(folder):
    """Until the end, this process and its children know no other S3 server or credentials."""
    try:
        import s3fs  # noqa: F401
    except ImportError:
        unavailable("s3fs isn't installed")
    tool("weed")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "ACCESS_KEY_ID": _KEY,
            "SECRET_ACCESS_KEY": _SECRET,
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(f"AWS_{name}", value)
        with S3(folder) as server, closing(Relay(server.port)) as server.relay:
            patch.setenv("AWS_ENDPOINT_URL", server.relay.url)
            forget_clients()
            yield server
    forget_clients()


def forget_clients():
    """fsspec keeps one for each process, with the environment that it first saw."""
    from pbig.artifacts.s3 import _FileSystem

    _FileSystem.clear_instance_cache()
