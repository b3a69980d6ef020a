"""Asks a gRPC server's standard health service."""

import re
from typing import Any
from urllib.parse import unquote

from msgspec import field

from probing.checks.tcp import split_endpoint
from probing.clients import passwords
from probing.clients.stream import Stream, connected
from probing.clients.web import logins
from probing.clients.web.tls import Trust
from probing.probe import Context, Failure, Invalid, Result, deadline, drivers
from probing.probe.fields import Check, EnvVar, IpFamily, Tls

_STATUSES = {0: "UNKNOWN", 1: "SERVING", 2: "NOT_SERVING", 3: "SERVICE_UNKNOWN"}
_REMEDY = "set tls: true, or tls: false to send it without TLS"
_ERRORS = {
    "5": "the server does not know this service",
    "7": "permission denied",
    "12": "the server has no health service",
    "14": "unavailable",
    "16": "unauthenticated",
}


class Grpc(Check):
    endpoint: str = ""
    """host:port, or [IPv6]:port."""
    service: str = ""
    """The whole server by default."""
    metadata: tuple[EnvVar, ...] = ()
    ip_family: IpFamily | None = None
    """IPv4 or IPv6. Either by default."""
    tls: bool | None = None
    """Only an explicit false lets a secret in the metadata go without TLS."""
    tls_config: Tls | None = None
    max_ssl_expiry: int = field(default=0, name="maxSSLExpiry")
    """The days that the certificate must have left."""
    timeout: int = 10
    """Seconds."""

    @property
    def target(self) -> str:
        return f"{self.endpoint}/{self.service}".rstrip("/")

    def validate(self) -> None:
        super().validate()
        split_endpoint(self.endpoint)
        if (self.tls_config or self.max_ssl_expiry) and not self.tls:
            raise ValueError("tlsConfig and maxSSLExpiry need tls")
        if len(self.service) > 1000 or not all(
            re.fullmatch(r"[\w.-]+", it.name, re.ASCII) for it in self.metadata
        ):
            raise ValueError(
                "service is too long, or a name in metadata holds more than letters, digits and _.-"
            )


async def probe(spec: Grpc, context: Context, result: Result) -> None:
    # The service's two messages have one field each, so they read as protobuf's own wrappers.
    await drivers.load("h2.connection", "google.protobuf.wrappers_pb2")
    from google.protobuf import message, wrappers_pb2  # type: ignore[import-untyped]

    host, port = split_endpoint(spec.endpoint)
    metadata, trust = (
        await logins.headers(spec.metadata, context),
        await Trust.of(spec.tls_config, context),
    )
    if not all(value.isascii() and value.isprintable() for value in metadata.values()):
        raise Invalid("a value in metadata holds a character that gRPC forbids")
    headers = [(":method", "POST"), (":scheme", "https" if spec.tls else "http")]
    headers += [(":path", "/grpc.health.v1.Health/Check"), (":authority", spec.endpoint.strip())]
    headers += [("content-type", "application/grpc"), ("te", "trailers"), *metadata.items()]
    question = wrappers_pb2.StringValue(value=spec.service).SerializeToString()
    async with (
        deadline(spec.timeout or 10, spec.endpoint),
        connected(host, port, context.policy, spec.ip_family) as stream,
    ):
        if spec.tls:
            await stream.secure(trust, host, "h2")
        elif spec.tls is None and any(context.redactor.text(it) != it for it in metadata.values()):
            passwords.refuse_plain(stream.address, _REMEDY)
        said, body = await _call(stream, headers, b"\0" + len(question).to_bytes(4) + question)

    if (code := said.get("grpc-status")) is None:
        raise Failure(f"the answer is not gRPC; its HTTP status is {said.get(':status')}")
    if code != "0":
        cause = f"{_ERRORS.get(code, 'the call failed')} (code {code[:10]})"
        raise Failure(f"{cause}: {unquote(said.get('grpc-message', ''))[:200]}".removesuffix(": "))
    try:
        number = wrappers_pb2.Int32Value.FromString(body[5:]).value
    except message.DecodeError:
        raise Failure("the answer is not that of a health service") from None
    result.data["results"] = status = _STATUSES.get(number, str(number))
    if status != "SERVING":
        result.fail(f"expected {status} to be SERVING")
    await stream.judge_certificate(spec.max_ssl_expiry, f"grpc://{spec.endpoint}", result)


async def _call(
    stream: Stream, headers: list[tuple[str, str]], body: bytes
) -> tuple[dict[str, str], bytes]:
    """Gives the reply's headers with its trailers, and its body."""
    from h2 import config, connection, events, exceptions

    link = connection.H2Connection(config.H2Configuration(header_encoding="latin-1"))
    said: dict[Any, Any] = {}
    reply = b""
    try:
        link.initiate_connection()
        link.send_headers(1, headers)
        link.send_data(1, body, end_stream=True)
        while True:
            stream.send(link.data_to_send())
            for event in link.receive_data(await stream.read()):
                match event:
                    case events.ResponseReceived() | events.TrailersReceived():
                        said.update(event.headers)
                    case events.DataReceived():
                        reply += event.data
                        link.acknowledge_received_data(event.flow_controlled_length, 1)
                    case events.StreamEnded():
                        return said, reply
                    case events.StreamReset() | events.ConnectionTerminated():
                        raise Failure(
                            f"the server broke the call off, with the code {event.error_code}"
                        )
    except exceptions.H2Error as error:
        raise Failure(f"the answer is not HTTP/2: {error}") from None
