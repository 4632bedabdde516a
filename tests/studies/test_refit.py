"""A shared search's refit, which takes several steps at one reward replica."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from pbig.errors import UnavailableError
from pbig.rpc.channel import CacheMissError
from pbig.rpc.clients import Step
from pbig_orchestrator.studies.shared import SharedState, _Update


async def test_a_refit_that_loses_its_replica_can_be_repeated():
    reward = SimpleNamespace(extend=AsyncMock(side_effect=CacheMissError("not cached")))
    update = _Update(None, reward, SimpleNamespace(read_log=AsyncMock(return_value=[])))
    with pytest.raises(UnavailableError, match="catching up"):
        await update.refit(SharedState(id="search"), Step(None, None, [], None, 0))
