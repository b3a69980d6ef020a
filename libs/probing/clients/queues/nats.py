"""NATS. It keeps no messages, so a check gets only those that come while it listens."""

from contextlib import suppress
from typing import Any

from yarl import URL

from k8score import Model
from probing.clients import passwords
from probing.clients.queues.inbox import MAX_BYTES, MAX_MESSAGES, Inbox, closed
from probing.clients.stores import sockets
from probing.clients.web.tls import Trust
from probing.probe import Context, Failure, drivers
from probing.probe.fields import Check
from probing.probe.redaction import without_credentials

_PORT = 4222
_NO_LIMIT = 86400  # seconds, as the check has a deadline of its own
_REMEDY = "start the url with tls://, or with nats:// to send it without TLS"


class Subject(Model):
    url: str = ""
    """nats:// or tls://, perhaps with credentials. Several are separated by commas."""
    subject: str = ""
    queue: str = ""
    """A queue group."""

    @property
    def target(self) -> str:
        return f"{without_credentials(self.url.split(',')[-1])}/{self.subject}"

    def servers(self) -> list[URL]:
        """One that is written without a scheme has none."""
        texts = [it.strip() for it in self.url.split(",")]
        with suppress(ValueError):
            urls = [URL(it if "://" in it else f"//{it}") for it in texts]
            if all(it.scheme in ("nats", "tls", "") and it.host for it in urls):
                return [it.with_port(it.port or _PORT) for it in urls]
        raise ValueError("url must be nats:// or tls:// and a host")

    def validate(self) -> None:
        Check.require(url=self.url, subject=self.subject)
        self.servers()
        if len(f"{self.subject}.{self.queue}".split()) > 1:
            raise ValueError("subject and queue cannot hold spaces")

    async def prepare(self) -> None:
        await drivers.load("nats")

    async def pull(self, inbox: Inbox, context: Context) -> None:
        from nats import errors
        from nats.aio.client import Client

        client, faults = Client(), list[Exception]()
        servers = {(it.host or "", it.port or 0): it for it in self.servers()}

        async def note(fault: Exception) -> None:
            if not isinstance(fault, errors.SlowConsumerError):  # more came than we take
                faults.append(fault)

        async def connect(host: str, address: str, port: int) -> None:
            url, options = servers[host, port], await _options(servers[host, port], context)
            if (url.user or url.password) and not url.scheme:
                passwords.refuse_plain(address, _REMEDY)
            url = url.with_scheme(url.scheme or "nats")
            faults.clear()
            try:
                place = str(url.with_user(None).with_host(address))
                await client.connect(place, error_cb=note, tls_hostname=host, **options)
            except errors.NoServersError as error:
                raise (faults[0] if faults else error) from None

        try:
            with sockets.failing_on(errors.Error):
                await sockets.first_reachable(servers, context, connect)
                limits: Any = {"pending_msgs_limit": MAX_MESSAGES, "pending_bytes_limit": MAX_BYTES}
                await _listen(await client.subscribe(self.subject, self.queue, **limits), inbox)
                await client.flush(_NO_LIMIT)
            for fault in faults:  # such as a subject that we may not read
                raise Failure(str(fault))
        finally:
            await closed(client.close())


async def _listen(subscription: Any, inbox: Inbox) -> None:
    with suppress(TimeoutError):
        while inbox.is_open():
            inbox.add((await subscription.next_msg(inbox.seconds_left() or 0.001)).data)


async def _options(url: URL, context: Context) -> dict[str, Any]:
    options: dict[str, Any] = {"name": "canary-checker", "connect_timeout": _NO_LIMIT}
    # Without reconnecting, it never turns to the servers that this one announces.
    options |= {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0}
    context.redactor.add(url.password or url.user or "")
    options |= {"user": url.user, "password": url.password} if url.password else {"token": url.user}
    if url.scheme == "tls":
        options["tls"] = await (await Trust.of(None, context)).ssl_context(alpn="")
    return options
