"""Log lines as JSON or as text, each with the object and the trace that it belongs to.

`extra={"fields": {...}}` gives a line further fields.
"""

import logging
import sys
from datetime import UTC, datetime

import msgspec

from k8score.tracing import log_fields

__all__ = ["printable"]


def printable(text: str) -> str:
    """The text with control characters spelt out, so it cannot forge a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), record.getMessage()
        context = {**log_fields(), **getattr(record, "fields", {})}
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._as_json:
            line = {"ts": time, "level": level, "logger": record.name, "msg": message, **context}
            return msgspec.json.encode(line | ({"stacktrace": trace} if trace else {})).decode()
        fields = "".join(f" {name}={value}" for name, value in context.items())
        return f"{time[11:23]} {level:<7} {printable(message + fields)}\n{trace}".rstrip()


def configure(level: str, format: str | None) -> None:
    as_json = format == "json" if format else not sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=as_json))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # At debug level these print requests with their credentials.
    for library in ("kubernetes_asyncio", "botocore", "aiobotocore", "urllib3"):
        logging.getLogger(library).setLevel(max(logging.root.level, logging.INFO))
