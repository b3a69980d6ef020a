"""Servers on loopback for checks to look at."""

import asyncio
import ssl
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Seen:
    method: str
    path: str
    """With its query, as it was sent."""
    headers: dict
    body: str
    peer: tuple
    certificate: dict | None


@dataclass
class Site:
    """Set `routes[path]` to a status, a JSON value, a text or a handler. The rest answers 200."""

    url: str = ""
    port: int = 0
    routes: dict = field(default_factory=dict)
    seen: list = field(default_factory=list)
    server_names: list = field(default_factory=list)

    def hits(self, path):
        return sum(seen.path.partition("?")[0] == path for seen in self.seen)

    async def handle(self, request):
        peer, certificate = map(request.transport.get_extra_info, ("peername", "peercert"))
        body = await request.text()
        self.seen.append(
            Seen(request.method, request.raw_path, request.headers, body, peer, certificate)
        )
        match answer := self.routes.get(request.path, 200):
            case int():
                return web.Response(status=answer)
            case str():
                return web.Response(text=answer, content_type="text/html")
            case dict() | list():
                return web.json_response(answer)
        answer = answer(request)
        return await answer if asyncio.iscoroutine(answer) else answer


def redirect(location, status=302, **headers):
    return lambda _: web.Response(status=status, headers={"Location": location, **headers})


async def never(_):
    await asyncio.Event().wait()


@asynccontextmanager
async def serving(certificate=None, *, host="127.0.0.1", name=None, clients=None):
    """`certificate` and `clients`, the authority of client certificates, are trustme's."""
    site, tls = Site(), None
    if certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(tls)
        tls.sni_callback = lambda _, server_name, __: site.server_names.append(server_name)
        if clients:
            clients.configure_trust(tls)
            tls.verify_mode = ssl.CERT_OPTIONAL
    server = web.Server(site.handle, access_log=None, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, 0, ssl_context=tls).start()
        site.port = runner.addresses[0][1]
        site.url = f"{'https' if tls else 'http'}://{name or host}:{site.port}"
        yield site
    finally:
        await runner.cleanup()


@asynccontextmanager
async def scripted(*connections):
    """Gives each connection its list of raw replies, one for each request, and then closes it."""
    site, scripts = Site(), iter(connections)

    async def answer(reader, writer):
        for reply in next(scripts, [b""]):
            site.seen.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        site.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield site
