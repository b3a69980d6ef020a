"""Finds what has certain tags. Only a vCenter's REST API knows, and it has sessions of its own."""

import http.client
import ssl
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote

import msgspec
from aiohttp import BasicAuth
from yarl import URL

from watchbill_lease.decisions.leftovers import matches


class _Named(msgspec.Struct):
    name: str


class _Reference(msgspec.Struct):
    id: str


class _Attached(msgspec.Struct):
    object_ids: list[_Reference] | None


class Unauthorized(http.client.HTTPException):
    pass


class Tags:
    def __init__(self, url: URL, tls: ssl.SSLContext, timeout: float) -> None:
        self._url, self._tls, self._timeout = url, tls, timeout
        self._token = ""
        self._names: dict[str, str] = {}
        """By id. Each costs a call, so they are kept."""

    def log_in(self, username: str, password: str) -> None:
        """Keeps a session that still works. Raises Unauthorized."""
        if self._token:
            with suppress(Unauthorized):
                self._call("POST", "session?~action=get", object)
                return
        self._token, self._names = "", {}
        login = {"Authorization": BasicAuth(username, password, "utf-8").encode()}
        self._token = self._call("POST", "session", str, headers=login)

    def log_out(self) -> None:
        if self._token:
            self._request("DELETE", "session", None, {})
            self._token = ""

    def attached(self, patterns: Iterable[str]) -> dict[str, set[str]]:
        """The ids of the tagged objects, for each pattern that any tag's name matches."""
        ids = self._call("GET", "tagging/tag", list[str] | None) or []
        for id in ids:
            if id not in self._names:
                self._names[id] = self._call("GET", f"tagging/tag/id:{quote(id, ':')}", _Named).name
        found, names = {}, self._names
        for pattern in patterns:
            if tags := [id for id in ids if matches(pattern, names[id])]:
                path = "tagging/tag-association?~action=list-attached-objects-on-tags"
                lists = self._call("POST", path, list[_Attached], {"tag_ids": tags})
                found[pattern] = {it.id for tag in lists for it in tag.object_ids or ()}
            else:
                self._names = {}  # it may have been renamed
        return found

    def _call(
        self, method: str, path: str, type: Any, body: object = None, headers: Any = None
    ) -> Any:
        reply = self._request(method, path, body, headers or {})
        return msgspec.json.decode(reply, type=dict[str, type]).get("value")

    def _request(self, method: str, path: str, body: object, headers: dict[str, str]) -> bytes:
        url = self._url
        connection = http.client.HTTPSConnection(
            url.host or "", url.port, context=self._tls, timeout=self._timeout
        )
        headers = headers or {"vmware-api-session-id": self._token}
        with closing(connection):
            connection.request(
                method,
                f"/rest/com/vmware/cis/{path}",
                None if body is None else msgspec.json.encode(body),
                {"Content-Type": "application/json", **headers},
            )
            reply = connection.getresponse()
            if reply.status != 200:
                failure = Unauthorized if reply.status == 401 else http.client.HTTPException
                raise failure(f"its tags answer {reply.status} {reply.reason}")
            return reply.read()
