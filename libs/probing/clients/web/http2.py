"""HTTP/2 on one connection, with one exchange at a time."""

import asyncio
from collections.abc import Iterator
from typing import Any

from multidict import CIMultiDict
from yarl import URL

from probing.clients import budget, network
from probing.clients.web import wire
from probing.clients.web.parsing import HEAD_SHARE, Broken, Message, TooLarge, too_large
from probing.clients.web.phases import TRANSFER, Phases
from probing.probe import Invalid

DRIVER = "h2.connection"
_WINDOW = 1 << 20
_FRAME_HEAD, _GOAWAY = 9, 7
_OF_HTTP_1 = {"host", "connection", "keep-alive", "proxy-connection", "te", "upgrade"}


class Http2(asyncio.Protocol):
    def __init__(self, limit: int, phases: Phases) -> None:
        from h2 import config, connection, settings

        self.reusable = False
        self._limit, self._phases = limit, phases
        # As with HTTP/1, a sloppy header is no reason to call a server broken.
        lenient = config.H2Configuration(validate_inbound_headers=False)
        self._link = link = connection.H2Connection(lenient)
        codes = settings.SettingCodes
        ours = {codes.ENABLE_PUSH: 0, codes.INITIAL_WINDOW_SIZE: _WINDOW}
        link.local_settings = settings.Settings(initial_values=ours)
        link.decoder.max_header_list_size = limit // HEAD_SHARE
        link.initiate_connection()
        link.increment_flow_control_window(_WINDOW)
        self._reply: asyncio.Future[Message] | None = None
        self._stream, self._unsent, self._lost = 0, memoryview(b""), False
        self._headers, self._body = CIMultiDict[str](), bytearray()
        self._unread, self._head_only = bytearray(), False
        self._fault: Broken | None = None
        self._share: budget.Share | None = None
        """Only during an exchange, since it refers back to this connection."""

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    async def exchange(
        self, method: str, url: URL, headers: CIMultiDict[str], body: bytes, *, head_only: bool
    ) -> Message:
        """Raises Broken."""
        from h2.exceptions import H2Error

        fields = [(":method", method), (":scheme", url.scheme), (":path", url.raw_path_qs)]
        fields.append((":authority", headers["Host"]))
        fields += [pair for pair in headers.items() if pair[0].lower() not in _OF_HTTP_1]
        encoded = [(k.encode(), v.encode(errors="surrogateescape")) for k, v in fields]
        if self._lost:
            raise self._fault or wire.Dropped("the server closed the connection without a reply")
        self.reusable, self._reply = False, asyncio.get_running_loop().create_future()
        self._headers, self._body, self._unsent = CIMultiDict(), bytearray(), memoryview(body)
        self._head_only = head_only
        try:
            self._stream = self._link.get_next_available_stream_id()
            self._link.send_headers(self._stream, encoded, end_stream=not body)
        except H2Error as error:
            raise Invalid(f"HTTP/2 forbids this request: {type(error).__name__}") from None
        self._flush()
        share = self._share = budget.Share(self._transport, self._give_up)
        try:
            message = await self._reply
        finally:
            self._body, self._share = bytearray(), None
            share.release()
        self.reusable = not (self._lost or self._unsent or head_only)
        return message

    def data_received(self, data: bytes) -> None:
        from h2.exceptions import H2Error

        self._unread += data
        try:
            for frame in self._frames():
                for event in self._link.receive_data(frame):
                    self._handle(event)
            self._flush()
        except (H2Error, ValueError, KeyError) as error:
            self._end(Broken(f"the reply is not valid HTTP/2: {error!r:.200}"))
        except Broken as fault:
            self._end(fault)

    def connection_lost(self, exc: Exception | None) -> None:
        said = network.cause(exc) if exc else "the server closed the connection"
        cut = Broken("the reply is cut short")
        self._end(cut if self._headers else wire.Dropped(f"{said} without a reply in HTTP/2"))

    def close(self) -> None:
        self._lost, self.reusable = True, False
        self._transport.abort()

    def _frames(self) -> Iterator[bytes]:
        """Leaves out a GOAWAY that promises to finish our exchange, as h2 would read no further."""
        unread = self._unread
        while len(unread) >= (end := _FRAME_HEAD + int.from_bytes(unread[:3])):
            frame = bytes(unread[:end])
            del unread[:end]
            last_stream, code = int.from_bytes(frame[9:13]), int.from_bytes(frame[13:17])
            if frame[3] == _GOAWAY and not code and last_stream >= self._stream:
                self._lost, self.reusable = True, False
            else:
                yield frame
        if int.from_bytes(unread[:3]) > self._link.max_inbound_frame_size:
            raise Broken("the reply is not HTTP/2")

    def _handle(self, event: Any) -> None:
        from h2 import events

        match event:
            case events.ResponseReceived():
                self._phases.enter(TRANSFER)
                for name, value in event.headers:
                    self._headers.add(name.decode("latin-1"), value.decode(errors="replace"))
                if self._head_only:
                    self._answer()
            case events.DataReceived():
                self._body += event.data
                if self._share and self._reply and not self._reply.done():
                    self._share.take(len(event.data))
                if len(self._body) > self._limit:
                    raise too_large(self._limit)
                self._link.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded():
                self._answer()
            case events.StreamReset() | events.ConnectionTerminated():
                kind = Broken if self._headers else wire.Dropped
                raise kind(f"the server broke the exchange off, with the code {event.error_code}")

    def _answer(self) -> None:
        if self._reply and not self._reply.done():
            status = int(self._headers.pop(":status"))
            self._reply.set_result(Message(status, self._headers, bytes(self._body), "HTTP/2"))

    def _flush(self) -> None:
        link = self._link
        while self._unsent and self._reply and not self._reply.done():
            size = min(link.local_flow_control_window(self._stream), link.max_outbound_frame_size)
            if size <= 0:
                break
            piece, self._unsent = self._unsent[:size], self._unsent[size:]
            link.send_data(self._stream, bytes(piece), end_stream=not self._unsent)
        if not self._transport.is_closing():
            self._transport.write(link.data_to_send())

    def _give_up(self) -> None:
        self._end(TooLarge(budget.REFUSAL))

    def _end(self, fault: Broken) -> None:
        self._fault = self._fault or fault
        if self._reply and not self._reply.done():
            self._reply.set_exception(fault)
        self.close()
