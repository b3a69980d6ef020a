"""The forms of the API's replies."""

import hmac
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from watchbill_canary import units
from watchbill_canary.history.schema import SECOND, Unavailable, key_of


def json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value, enc_hook=str)
    return web.Response(body=body, status=status, content_type="application/json")


def error(kind: type[web.HTTPError], message: str, **headers: str) -> web.HTTPError:
    text = msgspec.json.encode({"error": message}).decode()
    return kind(text=text, content_type="application/json", headers=headers)


def unavailable(message: str) -> web.HTTPError:
    return error(web.HTTPServiceUnavailable, message)


def is_token(given: str, wanted: str) -> bool:
    """Compares in constant time. An empty token lets nobody in."""
    encoded = (text.encode(errors="replace") for text in (given, wanted))
    return hmac.compare_digest(*encoded) and bool(wanted)


def check_id(text: str, otherwise: type[web.HTTPError] = web.HTTPBadRequest) -> str:
    try:
        key_of(text)
    except ValueError:
        raise error(otherwise, "expected the id of a check, as /api/summary gives it") from None
    return text


def moment(text: str, now: int) -> int:
    """A time, or a duration that counts back from now. Both are in microseconds."""
    try:
        try:
            return max(now - round(abs(units.seconds(text)) * SECOND), 0)
        except ValueError:
            return round(units.moment(text, datetime.now(UTC)).timestamp() * SECOND)
    except (ValueError, OverflowError):
        message = f"{text[:60]!r} is neither a time nor a duration such as 1h"
        raise error(web.HTTPBadRequest, message) from None


def number(query: Mapping[str, str], name: str, default: int, most: int) -> int:
    text = query.get(name, str(default))
    if not (len(text) < 10 and text.isdecimal() and int(text) <= most):
        raise error(web.HTTPBadRequest, f"{name} must be a whole number up to {most}")
    return int(text)


@web.middleware
async def without_history(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The cause is in the log: it may name hosts and users."""
    try:
        return await handler(request)
    except Unavailable:
        raise unavailable("the history's database is unavailable") from None
