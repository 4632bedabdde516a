"""Valkey, and a network between pbig and a server that a test can break."""

import asyncio
from contextlib import asynccontextmanager, suppress

from tests.support.deploy import tool
from tests.support.processes import Redis


class Valkey(Redis):
    def start(self):
        self._command[0] = tool("valkey-server")
        return super().start()


class Endpoint:
    """One address for whichever server is `target`, as a managed Redis has.

    For the next `loses_replies` replies, it closes the connection in place of passing them on.
    """

    def __init__(self, target):
        self.target, self.loses_replies = target, 0

    @asynccontextmanager
    async def listening(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0) as server:
            self.url = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield self

    async def _serve(self, from_client, to_client):
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.target.port)
            await asyncio.gather(
                self._pass_on(from_client, to_server, False),
                self._pass_on(from_server, to_client, True),
            )
        to_client.close()

    async def _pass_on(self, reader, writer, is_reply):
        try:
            while data := await reader.read(1 << 16):
                if is_reply and self.loses_replies:
                    self.loses_replies -= 1
                    return
                writer.write(data)
        finally:
            writer.close()
