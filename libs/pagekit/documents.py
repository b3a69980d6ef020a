"""Serves files compressed, and under a policy that allows no other host and no framing."""

import base64
import gzip
import hashlib
from collections.abc import Iterable
from functools import cache, partial
from html import escape
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import NamedTuple

from aiohttp import web

from k8score import replies

_KIT = files("pagekit") / "kit"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_NOTHING = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
_OWN_FILES = (
    f"{_NOTHING}; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "form-action 'self'"
)


class Inline(NamedTuple):
    """The style and the script of a page that is one file."""

    style: str
    script: str = ""

    def policy(self, image_origins: Iterable[str] = ()) -> str:
        return (
            f"{_NOTHING}; form-action 'none'; style-src {_hash(self.style)}; "
            f"script-src {_hash(self.script)}; img-src {' '.join(['data:', *image_origins])}"
        )


class Document:
    """A body that is compressed once, and then given to any number of readers."""

    def __init__(self, text: str, type: str, policy: str = _OWN_FILES) -> None:
        self._plain = text.encode(errors="replace")
        self._compressed = gzip.compress(self._plain, compresslevel=3, mtime=0)
        self._tag = hashlib.sha256(self._compressed).hexdigest()[:24]
        self._headers = {
            "Content-Type": f"{type}; charset=utf-8",
            "Content-Security-Policy": policy,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-cache",
            "Vary": "Accept-Encoding",
            "ETag": f'W/"{self._tag}"',
        }

    def reply(self, request: web.BaseRequest, status: int = 200) -> web.Response:
        if status == 200 and any(it.value == self._tag for it in request.if_none_match or ()):
            return web.Response(status=304, headers=self._headers)
        if not replies.takes_gzip(request):
            return web.Response(status=status, body=self._plain, headers=self._headers)
        headers = self._headers | {"Content-Encoding": "gzip"}
        return web.Response(status=status, body=self._compressed, headers=headers)


def routes(folder: Traversable) -> list[web.RouteDef]:
    """The folder's files, with its index.html as `/`, and the kit beneath `/kit/`."""
    paths = {f"/{it.name}": it for it in folder.iterdir()}
    paths |= {f"/kit/{it.name}": it for it in _KIT.iterdir()}
    paths["/"] = paths.pop("/index.html")

    @cache
    def document(path: str) -> Document:
        return Document(paths[path].read_text("utf-8"), _TYPES[_ending(paths[path])])

    async def serve(path: str, request: web.Request) -> web.Response:
        return document(path).reply(request)

    served = (path for path, file in paths.items() if _ending(file) in _TYPES)
    return [web.get(path, partial(serve, path)) for path in served]


@cache
def kit_text(name: str) -> str:
    """A file of the kit, for a page that has its style inline."""
    return (_KIT / name).read_text("utf-8")


def notice(title: str, text: str, link: tuple[str, str] | None = None) -> Document:
    """A page that says one thing. `link` is the words and the address of the next step."""
    inline = Inline(kit_text("look.css"))
    step = f'<a class="button" href="{escape(link[1])}">{escape(link[0])}</a>' if link else ""
    page = f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><link rel="icon" href="data:,"><style>{inline.style}</style>
<main class="notice card"><h1>{escape(title)}</h1><p>{escape(text)}</p>{step}</main></html>"""
    return Document(page, "text/html", inline.policy())


def _ending(file: Traversable) -> str:
    return file.name.rpartition(".")[2]


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
