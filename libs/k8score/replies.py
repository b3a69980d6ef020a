"""The forms of a JSON API's replies."""

import asyncio
import gzip
import hmac

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

__all__ = [
    "bearer_token",
    "compressed",
    "error",
    "is_token",
    "json",
    "takes_gzip",
    "unauthorized",
    "unavailable",
]

_WORTH_COMPRESSING = 2048


def json(value: object, status: int = 200) -> web.Response:
    """What JSON has no form for is given as its text."""
    body = msgspec.json.encode(value, enc_hook=str)
    return web.Response(body=body, status=status, content_type="application/json")


def error(kind: type[web.HTTPError], message: str, **headers: str) -> web.HTTPError:
    """An exception to raise, whose body is `{"error": message}`."""
    text = msgspec.json.encode({"error": message}).decode()
    return kind(text=text, content_type="application/json", headers=headers)


def unavailable(message: str) -> web.HTTPError:
    """The error for what may work later."""
    return error(web.HTTPServiceUnavailable, message)


def unauthorized(message: str, **headers: str) -> web.HTTPError:
    """The error that asks for a bearer token."""
    return error(web.HTTPUnauthorized, message, **{"WWW-Authenticate": "Bearer"}, **headers)


def bearer_token(request: web.BaseRequest) -> str:
    """Empty if the request has none."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_token(given: str, wanted: str) -> bool:
    """Compares in constant time. An empty token lets nobody in."""
    encoded = (text.encode(errors="replace") for text in (given, wanted))
    return hmac.compare_digest(*encoded) and bool(wanted)


@web.middleware
async def compressed(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A middleware that compresses large JSON replies, in a thread, unless they are `no-store`."""
    reply = await handler(request)
    if not (isinstance(reply, web.Response) and isinstance(body := reply.body, bytes)):
        return reply
    is_json = reply.content_type == "application/json" and "Content-Encoding" not in reply.headers
    # The size of a compressed reply tells of the secrets in it.
    is_secret = reply.headers.get("Cache-Control") == "no-store"
    if is_json and len(body) >= _WORTH_COMPRESSING and not is_secret:
        reply.headers.add("Vary", "Accept-Encoding")
        if takes_gzip(request):
            reply.body = await asyncio.to_thread(gzip.compress, body, 1)
            reply.headers["Content-Encoding"] = "gzip"
    return reply


def takes_gzip(request: web.BaseRequest) -> bool:
    """aiohttp's own negotiation ignores weights, prefers deflate, and cannot be given a level."""
    for entry in request.headers.get("Accept-Encoding", "").lower().replace(" ", "").split(","):
        coding, _, weight = entry.partition(";q=")
        if coding == "gzip":
            return not weight or bool(weight.strip("0."))
    return False
