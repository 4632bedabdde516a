"""A participant's way through a study: practice, viewing, the search, a rating, and the end."""

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.errors import ConflictError
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.proposer import Proposer
from pbig_orchestrator.sessions.repository import Change, Repository
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies import shared
from pbig_orchestrator.studies.checks import with_check
from pbig_orchestrator.studies.line_ups import can_be_shown, next_line_up
from pbig_orchestrator.studies.records import Participant, Records, Status, silent_key, watch
from pbig_orchestrator.studies.summary import quality_of, summarise


class Course:
    def __init__(
        self,
        records: Records,
        repository: Repository,
        proposer: Proposer,
        searches: shared.SharedSearches,
    ) -> None:
        self._records, self._repository = records, repository
        self._proposer, self._searches = proposer, searches

    def recording(self, session: Session, event: events.Event) -> Change:
        search = _terms(session).shared_search
        if search and isinstance(event, events.Answered) and session.stage == "search":
            return Change([event], shared.feeding(search, session.id, len(session.answers)))
        return Change([event])

    async def next_change(self, session: Session) -> Change | None:
        terms = _terms(session)
        if session.finished:
            return None
        if session.lapsed:
            return await self._retake_place(session)
        if session.stage == "viewing" and not session.seconds_left()[1]:
            return Change([events.Moved(stage="search")])
        if session.stage == "rating":
            done = session.likeness or not terms.rating
            return await self.ending(session, "completed") if done else None
        if terms.mode == "line-up":
            return await self._line_up(session)
        return await self._query(session) if session.awaits_query else None

    async def ending(self, session: Session, status: Status) -> Change:
        """Any end but completion gives the place back."""
        participant = await self._participant(session)
        event: events.Event = events.Lapsed()
        if status != "abandoned":
            event = events.Finished(**session.frame.estimate._asdict())
        writes: list[op.Write] = [
            participant.put(status=status, summary=summarise(session), ended_at=event.at),
            op.IndexRemove(silent_key(participant.study), session.id),
        ]
        if status == "completed" or participant.place is None:
            return Change([event], writes)
        places = await self._records.places(participant.study)
        return Change([event], [*writes, places.returning(participant.place)], [places.unchanged])

    async def _query(self, session: Session) -> Change:
        terms, answers = _terms(session), len(session.history)
        if session.stage == "practice":
            if answers < terms.practice:
                return Change([await self._proposer.query(session)])
            moved, afresh = events.Moved(stage=terms.after_practice), session.copy()
            afresh.apply(moved)
            return Change([moved, *(await self._query(afresh)).events])
        if terms.reject_after and quality_of(session).attention_failed >= terms.reject_after:
            return await self.ending(session, "rejected")
        if terms.shared_search:
            shown = await self._searches.query(session, terms.shared_search)
        else:
            shown = await self._proposer.query(session)
        if answers >= terms.answers:  # For its estimate. Its query is never shown.
            return Change([shown, events.Moved(stage="rating")])
        return Change([with_check(session, shown)])

    async def _line_up(self, session: Session) -> Change | None:
        """One that is open is replaced if its result has been erased."""
        terms, line_up = _terms(session), None
        if session.open_query:
            shown = session.frame.shown
            assert isinstance(shown, events.LineUp)
            if await can_be_shown(shown.subject, self._repository):
                return None
        if len(session.history) < terms.answers:
            study = await self._records.study(terms.study)
            source = await self._records.study(study.spec.source or "")
            line_up = await next_line_up(session, study, source, self._repository)
        if not (line_up or session.frames):
            raise ConflictError("this study has no pictures left to show")
        return Change([line_up or events.Moved(stage="rating")])

    async def _retake_place(self, session: Session) -> Change:
        """The quota and the study's status govern newcomers only."""
        participant = await self._participant(session)
        places = await self._records.places(participant.study)
        assert participant.place is not None
        writes: list[op.Write] = [
            participant.put(status="active", summary=None, ended_at=None),
            places.taking(participant.place),
            watch(session.id, 0),
        ]
        return Change([events.Lapsed(lapsed=False)], writes, [places.unchanged])

    async def _participant(self, session: Session) -> Participant:
        """It changes only with the session's log, whose length then guards it too."""
        if participant := await self._records.participant(session.id):
            return participant
        raise NotFoundError("this session was deleted")


def _terms(session: Session) -> events.Terms:
    assert session.terms
    return session.terms
