"""The objects that an importer prints, and what it could not translate."""

import json
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from k8score import Object
from probing.checks import CHECK_TYPES
from probing.clients.web.visit import PUBLIC_HEADERS
from probing.probe import Invalid, is_template
from probing.probe.fields import Open, decode_open
from watchbill_canary.importers.source import Fields
from watchbill_runner.api import Canary

REDIRECTS = "credentials and custom headers do not follow a redirect to another origin"
_LONGEST_NAME = 56  # with a number after it, it still fits a label


@dataclass
class Translation:
    documents: list[Open] = field(default_factory=list)
    _lost: dict[str, dict[str, None]] = field(default_factory=dict)
    _noted: dict[str, dict[str, None]] = field(default_factory=dict)
    _names: set[tuple[str, str]] = field(default_factory=set)

    @property
    def gaps(self) -> list[str]:
        """The checks, conditions and alerts that are lost."""
        return _lines(self._lost)

    @property
    def notes(self) -> list[str]:
        """What came through and works otherwise, and the settings that have no place here."""
        return _lines(self._noted)

    def lose(self, text: str, whose: str = "") -> None:
        self._lost.setdefault(text, {})[whose] = None

    def note(self, text: str, whose: str = "") -> None:
        self._noted.setdefault(text, {})[whose] = None

    def add(self, kind: type[Object], title: str, spec: Open, labels: Open | None = None) -> Open:
        """Gives the object's metadata. Its name is as near to `title` as Kubernetes allows."""
        name, number = slug(title), 1
        while (kind.resource.kind, name) in self._names:
            name = f"{slug(title)}-{(number := number + 1)}"
        self._names.add((kind.resource.kind, name))
        head = {"apiVersion": kind.resource.api_version, "kind": kind.resource.kind}
        metadata = filled({"name": name, "labels": labels})
        self.documents.append(head | {"metadata": metadata, "spec": spec})
        return metadata

    def add_canary(self, title: str, settings: Open, checks: Mapping[str, list[Open]]) -> Open:
        """`checks` are by type. Raises ValueError for one that could not run."""
        spec = filled(settings)
        for type, listed in checks.items():
            kind, listed = CHECK_TYPES[type], list(map(_stated, listed))
            try:
                for check in listed:
                    decode_open(check, kind.spec, type).validate()
            except Invalid as error:
                raise ValueError(str(error)) from None
            spec[type] = listed[0] if kind.single else listed
        return self.add(Canary, title, spec)

    @contextmanager
    def part(self, fields: Fields, what: str = "") -> Iterator[None]:
        """A fault in one part leaves the others to be translated."""
        try:
            yield
        except ValueError as error:
            fields.dismiss()
            self.lose(f"{what or fields.path} is left out: {error}")

    def name_unread(self, root: Fields) -> None:
        for path in root.unread():
            of_endpoint = re.fullmatch(r"(?s)[\w-]+\[\d+\] \((.*)\)\.(.*)", path)
            whose, what = of_endpoint.groups() if of_endpoint else ("", path)
            self.note(f"{what} is not translated", whose)


def _lines(texts: Mapping[str, Iterable[str]]) -> list[str]:
    names = {text: ", ".join(filter(None, whose)) for text, whose in texts.items()}
    return [f"{text} (for {whose})" if whose else text for text, whose in names.items()]


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def has_credentials(check: Open) -> bool:
    """Whether an http check has something that a redirect to another origin would lose."""
    names = {it["name"].lower() for it in check.get("headers") or ()}
    return bool(names - PUBLIC_HEADERS - {"host"} or check.get("username"))


def slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title).lower()
    plain = "".join(it for it in plain if not unicodedata.combining(it))
    name = re.sub(r"[^a-z0-9]+", "-", plain).strip("-")
    if name and len(name) <= _LONGEST_NAME and plain.isascii():
        return name
    # What is lost may be all that tells it from another, and a count would shift with the order.
    return f"{name[: _LONGEST_NAME - 9].strip('-')}-{checksum(title)}".lstrip("-")


def filled(fields: Mapping[str, Any]) -> Open:
    """Without what is empty. A 0 stays, since it can differ from the default."""
    return {k: v for k, v in fields.items() if v or (v == 0 and v is not False)}


def _stated(check: Open) -> Open:
    """`tls: false` stays beside metadata, which may hold a token that could not go otherwise."""
    return filled(check) | ({"tls": check["tls"]} if check.get("metadata") else {})


def quoted(text: str) -> str:
    """A string in CEL or in a template."""
    return json.dumps(text, ensure_ascii=False)


def literally(text: str) -> str:
    """For a field that is a template."""
    body = text.rstrip()
    return f"{{{{ {quoted(body)} }}}}{text[len(body) :]}" if is_template(text) else text


def given(text: str) -> Open | None:
    return {"value": text} if text else None


def headers(pairs: Mapping[str, str]) -> list[Open]:
    return [{"name": name, "value": value} for name, value in pairs.items()]


def with_default(pairs: dict[str, str], name: str, value: str) -> dict[str, str]:
    return pairs if name.lower() in map(str.lower, pairs) else pairs | {name: value}


def all_of(terms: Sequence[str], *, always: bool = False) -> Open | None:
    """A `test`. An http check `always` needs one, or it would fail on malformed JSON."""
    terms = [it for it in terms if it] or ["pass"] * always
    return {"expr": " && ".join(terms)} if terms else None


def host_and_port(text: str, port: int) -> tuple[str, int]:
    if found := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", text):
        return found[1].strip("[]"), int(found[2])
    return text.strip("[]"), port
