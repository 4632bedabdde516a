"""Opens any session's log, a participant's or a plain one, with the flow that leads it."""

import json
from collections.abc import Sequence

from pbig.sessions import events
from pbig.sessions.flow import PLAIN
from pbig.sessions.state import Session
from pbig.studies.events import Enrolled
from pbig.studies.modes import MODES
from pbig.studies.session import ParticipantSession


def begin_session(id: str, created: events.Created) -> Session:
    if isinstance(created, Enrolled):
        return ParticipantSession(id, created, MODES[created.assignment.mode])
    return Session(id, created, PLAIN)


def read_session(id: str, entries: Sequence[bytes]) -> Session:
    kind = Enrolled if json.loads(entries[0]).get("terms") is not None else events.Created
    session = begin_session(id, kind.model_validate_json(entries[0]))
    return session.extend(map(session.codec.decode, entries[1:]))
