"""The ways of logging in to an HTTP server. None keeps anything beyond its visit."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote_plus, urlencode

import aiohttp
from msgspec import field
from multidict import CIMultiDict
from yarl import URL

from k8score import Model
from watchbill_canary.context import Context
from watchbill_canary.fields import EnvVar
from watchbill_canary.results import Failure, Invalid
from watchbill_canary.web.visit import Login, Reply, Request, Send, Visit, parse_url

_SECRET_HEADERS = {"authorization", "cookie", "proxy-authorization"}


class OAuth(Model):
    """The client-credentials grant."""

    token_url: str = field(default="", name="tokenURL")
    scope: tuple[str, ...] = ()
    params: dict[str, str] | None = None


async def headers(variables: Iterable[EnvVar], context: Context) -> CIMultiDict[str]:
    found = CIMultiDict[str]()
    for header in variables:
        value = await context.value(header, secret=header.name.lower() in _SECRET_HEADERS)
        found.add(header.name, value.strip())  # a Secret made from a file ends in a newline
    return found


def credentials(url: URL, username: str, password: str, context: Context) -> tuple[URL, str, str]:
    """Takes those in the URL out of it. They count unless others are given."""
    if url.raw_user is None and url.raw_password is None:
        return url, username, password
    context.redactor.add(url.password or "")
    if not (username or password):
        username, password = url.user or "", url.password or ""
    return url.with_user(None), username, password


def with_password(
    username: str, password: str, context: Context, *, digest: bool = False, ntlm: bool = False
) -> Login | None:
    if not (username or password):
        if digest or ntlm:
            raise Invalid("digest and ntlm need a username and a password")
        return None
    if ntlm:
        return _ntlm(username, password)
    if digest:
        middlewares = (aiohttp.DigestAuthMiddleware(username, password),)
        return lambda request, send: send(replace(request, middlewares=middlewares))
    return authorized(_basic(username, password, context))


def authorized(authorization: str) -> Login:
    return lambda request, send: send(request.with_headers({"Authorization": authorization}))


async def oauth(grant: OAuth, client_id: str, secret: str, visit: Visit, context: Context) -> Login:
    form = {"grant_type": "client_credentials", **(grant.params or {})}
    if grant.scope:
        form["scope"] = " ".join(grant.scope)

    async def ask(fields: Mapping[str, str], extra: Mapping[str, str]) -> Reply:
        kind = CIMultiDict({"Content-Type": "application/x-www-form-urlencoded", **extra})
        body = urlencode(fields).encode()
        return await visit.send(Request(parse_url(grant.token_url), "POST", kind, body))

    # RFC 6749 lets a server take the client's credentials in a header or in the form.
    basic = _basic(quote_plus(client_id), quote_plus(secret), context)
    reply = await ask(form, {"Authorization": basic})
    if reply.status in (400, 401):
        reply = await ask(form | {"client_id": client_id, "client_secret": secret}, {})
    try:
        token = str(reply.json()["access_token"])
    except (ValueError, KeyError, TypeError):
        said = context.redactor.text(reply.text)[:200] if reply.status >= 400 else "without a token"
        raise Failure(f"the token endpoint answered {reply.status} {said}") from None
    context.redactor.add(token)
    return authorized(f"Bearer {token}")


def _basic(username: str, password: str, context: Context) -> str:
    encoded = base64.b64encode(f"{username}:{password}".encode(errors="surrogateescape")).decode()
    context.redactor.add(encoded)
    return f"Basic {encoded}"


def _ntlm(username: str, password: str) -> Login:
    import spnego

    async def login(request: Request, send: Send) -> Reply:
        client = spnego.client(username, password, hostname=request.url.host or "", protocol="ntlm")

        async def step(scheme: str, challenge: bytes | None) -> Reply:
            token = base64.b64encode(client.step(challenge) or b"").decode()
            return await send(request.with_headers({"Authorization": f"{scheme} {token}"}))

        # The exchange authenticates a connection, which the visit keeps open between its steps.
        reply = await step("NTLM", None)
        for offer in reply.headers.getall("WWW-Authenticate", []) if reply.status == 401 else ():
            scheme, _, challenge = offer.partition(" ")
            if scheme.lower() in ("ntlm", "negotiate") and challenge:
                try:
                    return await step(scheme, base64.b64decode(challenge))
                except (ValueError, spnego.exceptions.SpnegoError):
                    raise Failure("the server's NTLM challenge is malformed") from None
        return reply

    return login
