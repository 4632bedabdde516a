"""A session as a program that follows the API's documentation would drive it."""

import io

import numpy as np
from PIL import Image


class Session:
    def __init__(self, http, **body):
        self._begin(http, http.post("/v1/sessions", json={"model": "faces", **body}))

    def _begin(self, http, reply):
        assert reply.status_code == 201, reply.text
        self.http, self.view = http, reply.json()
        self.token, self.link = self.view.pop("token"), self.view.pop("link")
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.path = f"/v1/sessions/{self.view['id']}"

    def get(self, path=""):
        return self.http.get(self.path + path, headers=self.headers)

    def post(self, path, **body):
        return self.http.post(self.path + path, headers=self.headers, json=body)

    def delete(self):
        return self.http.delete(self.path, headers=self.headers)

    def answer(self, choice, **body):
        body |= {"query_id": self.view["query"]["id"], "choice": choice}
        return self._take(self.post("/answers", **body))

    def until_asked_about_a_part(self):
        while not self.view["query"]["part"]:
            assert self.answer(0)["answers"] < 20
        return self.view["query"]

    def do(self, action, **body):
        return self._take(self.post(f"/{action}", revision=self.view["revision"], **body))

    def events(self, kind):
        return [event for event in self.get("/export").json()["events"] if event["type"] == kind]

    def pixels(self, url):
        reply = self.http.get(url)
        assert reply.status_code == 200, reply.text
        return decode_png(reply.content)

    def _take(self, reply):
        assert reply.status_code == 200, reply.text
        self.view = reply.json()
        return self.view


def decode_png(data):
    return np.asarray(Image.open(io.BytesIO(data)), np.float32)


def assert_problem(reply, status, cause):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    assert cause in reply.json()["detail"]
