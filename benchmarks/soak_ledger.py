"""What a soak run has sent, seen acknowledged and measured. It outlasts `kill -9` of the run."""

import json
import sqlite3
from typing import NamedTuple

_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS sessions (id, token, model, length, status DEFAULT 'open');
CREATE TABLE IF NOT EXISTS steps (session INTEGER, type, query_id, body, wait);
CREATE INDEX IF NOT EXISTS steps_of_session ON steps (session);
CREATE TABLE IF NOT EXISTS jobs (id);
CREATE TABLE IF NOT EXISTS samples (seconds, answers, process, pid, megabytes);
CREATE TABLE IF NOT EXISTS tallies (topic, name, amount, PRIMARY KEY (topic, name));
"""


class Session(NamedTuple):
    row: int
    id: str
    token: str
    length: int  # The answers after which its person finishes.


class Step(NamedTuple):
    """A request that should add one event of this type to a session's log."""

    row: int
    type: str
    query_id: str  # For an undo or a finish, that of the answer before it.
    body: dict
    acknowledged: bool = False


class Ledger:
    def __init__(self, path):
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(_TABLES)
        self.answers = sum(self.answers_by_model().values())

    def begin(self, view, length):
        values = view["id"], view["token"], view["model"], length
        row = self._db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, 'open')", values).lastrowid
        return Session(row, view["id"], view["token"], length)

    def end(self, session, status):
        self._db.execute("UPDATE sessions SET status = ? WHERE rowid = ?", (status, session.row))

    def sessions(self, status="%"):
        query = "SELECT rowid, id, token, length FROM sessions WHERE status LIKE ?"
        return [Session(*row) for row in self._db.execute(query, (status,))]

    def intend(self, session, type, query_id, body):
        """A step is written before it is sent, so a resumed run can send it again."""
        values = session.row, type, query_id, json.dumps(body)
        row = self._db.execute("INSERT INTO steps VALUES (?, ?, ?, ?, NULL)", values).lastrowid
        return Step(row, type, query_id, body)

    def acknowledge(self, step, wait):
        self._db.execute("UPDATE steps SET wait = ? WHERE rowid = ?", (wait, step.row))
        self.answers += step.type == "answered"

    def steps(self, session):
        query = "SELECT rowid, type, query_id, body, wait FROM steps WHERE session = ? ORDER BY 1"
        return [
            Step(row, type, query_id, json.loads(body), wait is not None)
            for row, type, query_id, body, wait in self._db.execute(query, (session.row,))
        ]

    def waits(self, type):
        """In seconds, for each step of this type that was acknowledged."""
        query = "SELECT wait FROM steps WHERE type = ? AND wait NOT NULL"
        return [wait for (wait,) in self._db.execute(query, (type,))]

    def answers_by_model(self):
        query = """SELECT model, count(wait) FROM steps JOIN sessions ON sessions.rowid = session
            WHERE type = 'answered' GROUP BY model"""
        return dict(self._db.execute(query))

    def add_job(self, id):
        self._db.execute("INSERT INTO jobs VALUES (?)", (id,))

    def jobs(self):
        return [id for (id,) in self._db.execute("SELECT id FROM jobs")]

    def sample(self, seconds, process, pid, megabytes):
        values = seconds, self.answers, process, pid, megabytes
        self._db.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?)", values)

    def samples(self):
        """Rows of seconds, answers, process, pid and megabytes, oldest first."""
        return self._db.execute("SELECT * FROM samples ORDER BY rowid").fetchall()

    def count(self, topic, name, amount=1):
        self._db.execute(
            "INSERT INTO tallies VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET amount = amount + excluded.amount",
            (topic, str(name), amount),
        )

    def tally(self, topic):
        query = "SELECT name, amount FROM tallies WHERE topic = ? ORDER BY name"
        return dict(self._db.execute(query, (topic,)))
