"""A program that uses the HTTP API. It fetches each picture as a PNG, one after another."""

import random

from feature_times.inputs import LONG_SEARCH, UPLOADS, adding, photo
from feature_times.subject import Row

_REAL_ANSWERS = 20


class Session:
    def __init__(self, http, door="/v1/sessions", **body):
        self._http, self._random = http, random.Random(0)
        self.view = http.post(door, json=body).json()
        self.id, self.token = self.view["id"], self.view["token"]
        self._headers = {"Authorization": f"Bearer {self.token}"}

    def get(self, path):
        return self._http.get(f"/v1/sessions/{self.id}{path}", headers=self._headers)

    def post(self, action, **body):
        path, body = f"/v1/sessions/{self.id}/{action}", body or {"revision": self.view["revision"]}
        self.view = self._http.post(path, json=body, headers=self._headers).json()
        return self

    def answer(self):
        query = self.view["query"]
        choice = self._random.randrange(len(query["images"]))
        return self.post("answers", query_id=query["id"], choice=choice)

    def answer_until(self, count, redis):
        """A long search gives its first and last answers. Those between are copies of the first."""
        if count - self.view["answers"] > 2 * _REAL_ANSWERS:
            for _ in range(_REAL_ANSWERS):
                self.answer()
            key = f"pbig:log:session:{self.id}"
            round_of_answers = redis.lrange(key, -2 * _REAL_ANSWERS, -1)
            rounds = (count - self.view["answers"]) // _REAL_ANSWERS - 1
            copies = [
                entry.replace(b'"query_id":"', b'"query_id":"q%d' % number)
                for number in range(rounds)
                for entry in round_of_answers
            ]
            redis.rpush(key, *copies)
            self.view = self.get("").json()
        while self.view["answers"] < count:
            self.answer()
        return self

    def look(self):
        for url in (*self.view["query"]["images"], self.view["estimate"]["image"]):
            self._http.get(url)
        return self

    def refine(self):
        for url in self.post("refinements").view["refinements"]["images"]:
            self._http.get(url)


def searching(subject):
    subject.http.get("/readyz")  # The servers start first, so that the model goes into their home.
    subject.run(*adding(subject, "dcgan"))
    yield from _screens(subject, "", "`faces`, 3 pictures", model="faces", choices=3)
    yield from _screens(subject, "", "DCGAN, 9", model="dcgan", choices=9)
    for name, choices in (("`faces`, 3 pictures", 3), ("`faces`, 9", 9)):
        body = {"model": "faces", "choices": choices, "strategy": "pbig"}
        yield from _screens(subject, ", by the paper's method", name, **body)
    yield from _uploads(subject)
    yield from _long_search(subject)


def _screens(subject, method, name, **body):
    def begin():
        return Session(subject.http, **body).look()

    session = begin()  # It loads the model and the strategy.
    yield Row(f"A first screen{method}", "HTTP", name, subject.time(begin, repeats=3))
    seconds = subject.time(lambda: session.answer().look(), repeats=9)
    yield Row(f"An answer{method}", "HTTP", name, seconds)


def _uploads(subject):
    def upload(file):
        subject.http.post("/v1/models/faces/projections", content=file)

    seconds = subject.time(upload, photo(UPLOADS["200 px"]))
    yield Row("A model's first upload", "HTTP", "200 px", seconds)
    for name, size in UPLOADS.items():
        yield Row("An upload", "HTTP", name, subject.time(upload, photo(size)))


def _long_search(subject):
    session = Session(subject.http, model="faces")
    for count in LONG_SEARCH:
        session.answer_until(count, subject.stack.redis).look()
        for feature, action in {
            "Refinements": session.refine,
            "Undo": lambda: session.post("undo").look(),
            "The answer after an undo": lambda: session.answer().look(),
            "A session's export": lambda: session.get("/export"),
        }.items():
            yield Row(feature, "HTTP", f"At answer {count:,}", subject.time(action))

    ends = session.post("finish"), Session(subject.http, model="faces").answer().post("finish")
    for steps in (3, 32):
        body = {"sessions": [{"id": end.id} for end in ends], "steps": steps}
        seconds = subject.time(
            lambda body: subject.http.post("/v1/explore/interpolation", json=body), body
        )
        yield Row("Interpolation", "HTTP", f"{steps} pictures", seconds)
