"""Whether a Redis could lose a write that it has acknowledged."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from redis.exceptions import ResponseError

from pbig.errors import UnavailableError

_Call = Callable[..., Awaitable[Any]]

_KEEPING = {"maxmemory-policy": "noeviction"}
_SYNCING = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}
_OTHER_WAY = (
    "Or, for a Redis that fails over to a replica, set PBIG_REDIS_REPLICAS=1: each write then "
    "waits for a replica instead"
)


@dataclass(frozen=True)
class Durability:
    """What keeps writes safe: replicas if the operator says so, and otherwise a synced file.

    Replicas alone are never the default, even under Sentinel. They copy a primary that restarts
    empty, and only the operator can know that none will.
    """

    by_replicas: bool
    appendfsync: str | None  # The operator's word for it, where Redis won't tell.

    async def find_hazard(self, call: _Call) -> str | None:
        """Why this Redis could lose a write, and what to change."""
        info = await read_info(call)
        found = {"maxmemory-policy": info.get("maxmemory_policy")}
        if not self.by_replicas:
            found |= {"appendfsync": self.appendfsync} | await _read_config(call, "*appendfsync*")
            found["appendonly"] = "no" if info.get("aof_enabled") == "0" else "yes"
        wrong = {
            name: value
            for name, value in (_SYNCING | _KEEPING).items()
            if found.get(name) not in (None, value)
        }
        if wrong:
            changes = ", ".join(f"{name} {value}" for name, value in wrong.items())
            other_way = "" if wrong == _KEEPING else f". {_OTHER_WAY}"
            return f"this Redis could lose answers. Set: {changes}{other_way}"
        if not self.by_replicas and found["appendfsync"] is None:
            return (
                "this Redis could lose answers: it won't say whether it syncs each write. Allow "
                "CONFIG GET, or see to appendfsync always and set PBIG_REDIS_APPENDFSYNC=always. "
                f"{_OTHER_WAY}"
            )
        return None


async def read_info(call: _Call, *sections: str) -> dict[str, str]:
    lines = (await call("INFO", *sections)).decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


async def _read_config(call: _Call, pattern: str) -> dict[str, str]:
    try:
        words = [word.decode() for word in await call("CONFIG", "GET", pattern)]
    except UnavailableError as error:
        if isinstance(error.__cause__, ResponseError):  # Managed services often hide CONFIG.
            return {}
        raise
    return dict(zip(words[::2], words[1::2], strict=True))
