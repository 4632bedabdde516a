"""The pages and their files, served from memory: a visit asks for about fifty of them."""

import gzip
import hashlib
import html
import mimetypes
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastapi import FastAPI, HTTPException, Request, Response

from pbig_orchestrator.api.middleware import content_policy

_FOLDER = Path(__file__).parents[1] / "pages"


class _File(NamedTuple):
    plain: bytes
    zipped: bytes
    media_type: str | None
    tag: str

    def reply(self, request: Request, **headers: str) -> Response:
        """A browser may keep it, but asks each time whether an upgrade has changed it."""
        headers |= {"ETag": self.tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        if self.tag in request.headers.get("if-none-match", ""):
            return Response(None, 304, headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            headers["Content-Encoding"] = "gzip"
            return Response(self.zipped, 200, headers, self.media_type)
        return Response(self.plain, 200, headers, self.media_type)


def _file(name: str, content: bytes) -> _File:
    tag = f'W/"{hashlib.sha256(content).hexdigest()[:16]}"'
    return _File(content, gzip.compress(content, mtime=0), mimetypes.guess_type(name)[0], tag)


def serve_pages(app: FastAPI, frame_ancestors: list[str]) -> None:
    """Call it before adding other routes, since routes are tried in order."""
    paths = {p.relative_to(_FOLDER).as_posix(): p for p in _FOLDER.rglob("*") if p.is_file()}
    read = cache(lambda name: _file(name, paths[name].read_bytes()))
    index = _file("index.html", _index(frame_ancestors).encode())

    async def static(request: Request) -> Response:
        if (name := request.path_params["name"]) not in paths:
            raise HTTPException(404)
        return read(name).reply(request)

    async def page(request: Request) -> Response:
        return index.reply(request)

    async def console(request: Request) -> Response:
        """The page holds no data, and asks for the admin key. No other site may frame it."""
        policy = {"Content-Security-Policy": content_policy([])}
        return read("console/index.html").reply(request, **policy)

    for path, endpoint in (("/static/{name:path}", static), ("/", page), ("/console", console)):
        app.add_route(path, endpoint, include_in_schema=False)


def _index(frame_ancestors: list[str]) -> str:
    """The page, which can't read its own headers, with the origins that it may post to.

    It also names all its modules, so that a browser needn't find them one import after another.
    """
    origins = f'<meta name="frame-ancestors" content="{html.escape(" ".join(frame_ancestors))}">'
    scripts = sorted([*_FOLDER.glob("*.js"), *_FOLDER.glob("study/*.js")])
    names = (path.relative_to(_FOLDER).as_posix() for path in scripts if path.name != "embed.js")
    modules = "".join(f'<link rel="modulepreload" href="static/{name}">' for name in names)
    text = (_FOLDER / "index.html").read_text("utf-8")
    return text.replace("</head>", f"{origins}{modules}</head>")
