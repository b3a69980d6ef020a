"""Reads and switches a machine's power through its management controller."""

import ipaddress
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from k8score import UNDECODABLE, Error

_SECONDS, _LARGEST_REPLY, _MOST_SYSTEMS = 20, 2**20, 64


class Hopeless(Error):
    """Trying again cannot help, and with a wrong password it would lock the account."""


class System:
    """One machine of a management controller."""

    def __init__(self, session: aiohttp.ClientSession, origin: URL) -> None:
        self._session = session
        self._origin = origin
        self._body: dict[str, Any] = {}
        self._path = ""

    @property
    def power(self) -> str:
        return str(self._body.get("PowerState") or "")

    async def find(self, path: str, is_ours: Callable[[str, str], bool]) -> None:
        """Takes the system whose UUID and serial number pass `is_ours`. Raises Error."""
        paths = [path] if "/Systems/" in path else await self._systems()
        for candidate in paths:
            body = await self._call("GET", candidate)
            if is_ours(str(body.get("UUID") or ""), str(body.get("SerialNumber") or "")):
                self._path, self._body = candidate, body
                return
        raise Hopeless(f"no system at {self._origin} has this Node's UUID or serial number")

    async def reset(self, type: str) -> None:
        target = f"{self._path}/Actions/ComputerSystem.Reset"
        with suppress(KeyError, TypeError):
            target = str(self._body["Actions"]["#ComputerSystem.Reset"]["target"])
        await self._call("POST", target, {"ResetType": type})

    async def _systems(self) -> list[str]:
        paths: list[str] = []
        page = "/redfish/v1/Systems"
        for _ in range(_MOST_SYSTEMS):
            body = await self._call("GET", page)
            members = body.get("Members")
            for member in members if isinstance(members, list) else ():
                paths += [str(member.get("@odata.id"))] if isinstance(member, dict) else []
            if not (page := str(body.get("Members@odata.nextLink") or "")):
                break
        return paths[:_MOST_SYSTEMS]

    async def _call(self, method: str, link: str, body: object = None) -> dict[str, Any]:
        try:
            # Only the path of a link counts, so that no reply can lead the password elsewhere.
            url = self._origin.with_path(URL(link).path).with_query(URL(link).query)
            async with self._session.request(
                method, url, json=body, allow_redirects=False
            ) as reply:
                content = bytearray()
                async for chunk in reply.content.iter_any():
                    if len(content := content + chunk) > _LARGEST_REPLY:
                        raise ValueError("its reply is over 1 MiB")
            if reply.status >= 300:
                kind = Hopeless if reply.status in (401, 403) else Error
                raise kind(f"{self._origin} answered {method} {url.path} with {reply.status}")
            found = msgspec.json.decode(content) if method == "GET" else {}
        except (aiohttp.ClientError, OSError, ValueError, *UNDECODABLE) as error:
            raise Error(f"no use of {self._origin}: {str(error) or 'timed out'}") from error
        return found if isinstance(found, dict) else {}


@asynccontextmanager
async def system_at(
    address: str,
    allowed: Sequence[str],
    secret: Mapping[str, bytes],
    is_ours: Callable[[str, str], bool],
) -> AsyncIterator[System]:
    """The proven system. `allowed` are the networks and name patterns that may get the password."""
    insecure = secret.get("insecure", b"").strip() == b"true"
    url = _checked(address, allowed, insecure)
    try:
        username, password = (
            secret[key].decode().rstrip("\r\n") for key in ("username", "password")
        )
        login = "Basic " + b64encode(f"{username}:{password}".encode()).decode()
        tls = ssl.create_default_context(cadata=secret.get("ca.crt", b"").decode() or None)
    except (KeyError, ValueError, ssl.SSLError):
        raise Hopeless(
            "the Redfish Secret needs a username, a password and a valid ca.crt"
        ) from None
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # few controllers' certificates would pass
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=False if insecure else tls),
        headers={"Authorization": login, "Accept": "application/json"},
        timeout=aiohttp.ClientTimeout(_SECONDS),
    ) as session:
        system = System(session, url.origin())
        await system.find(url.path, is_ours)
        yield system


def _checked(address: str, allowed: Sequence[str], insecure: bool) -> URL:
    try:
        url = URL(address if "://" in address else f"https://{address}")
    except ValueError:
        url = URL()
    if not url.host or url.scheme not in ("https", *(["http"] if insecure else [])):
        raise Hopeless(f"{address[:100]!r} is not the https address of a management controller")
    if not any(_matches(url.host, pattern) for pattern in allowed):
        raise Hopeless(f"{url.host} is not within --redfish-addresses")
    return url


def _matches(host: str, pattern: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern, strict=False)
    return fnmatchcase(host, pattern.lower())
