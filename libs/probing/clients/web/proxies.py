"""The way to a host through an HTTP or SOCKS proxy."""

import base64
import socket
from contextlib import suppress

from yarl import URL

from k8score.access import proxy_for
from probing.clients import network, passwords
from probing.probe import Context, Failure, Inconclusive, Invalid, Policy, drivers
from probing.probe.fields import IpFamily

DIRECT = "none"
_PORTS = {"http": 80, "socks5": 1080, "socks5h": 1080}


def parsed(text: str) -> URL:
    """Raises Invalid, whose text quotes nothing, as the URL may hold a password."""
    with suppress(ValueError):
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in _PORTS and url.host:
            return url.with_port(url.port or _PORTS[url.scheme])
    raise Invalid("a proxy must be http://, socks5:// or socks5h:// and a host")


def chosen(given: str, target: URL, context: Context) -> URL | None:
    """The check's own, or else that of the proxy variables if those count."""
    is_implied = bool(given) and "://" not in given
    if not given and (variables := context.policy.proxy_variables):
        given = proxy_for(str(target), variables, for_loopback=True) or ""
    if given in ("", DIRECT):
        return None
    proxy = parsed(given)
    context.redactor.add(proxy.password or "")
    if is_implied and proxy.password:
        passwords.refuse_plain(proxy.host or "", "start the proxy with http:// to send it as it is")
    return proxy


def authorization(proxy: URL, context: Context) -> dict[str, str]:
    if not (proxy.user or proxy.password):
        return {}
    encoded = base64.b64encode(f"{proxy.user or ''}:{proxy.password or ''}".encode()).decode()
    context.redactor.add(encoded)
    return {"Proxy-Authorization": f"Basic {encoded}"}


async def destination(host: str, proxy: URL, policy: Policy, family: IpFamily | None) -> str:
    """What to ask the proxy for, once the policy has admitted every address that we find for it.

    Behind a proxy, outside names often resolve only there.
    """
    if family or proxy.scheme == "socks5":
        return (await network.addresses(host, policy, family))[0]
    if policy.denied_networks:
        with suppress(network.Unresolved):
            await network.addresses(host, policy)
    return host


async def tunnel(proxy: URL, addresses: list[str], host: str, port: int) -> socket.socket:
    """Through the first of the proxy's addresses that answers. Has no deadline of its own."""
    await drivers.load("python_socks.async_.asyncio")
    from python_socks import ProxyConnectionError, ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    kind, cause = ProxyType.HTTP if proxy.scheme == "http" else ProxyType.SOCKS5, ""
    for address in addresses:
        way = Proxy(kind, address, proxy.port or 0, proxy.user, proxy.password, rdns=True)
        try:
            return await way.connect(host, port, timeout=86400)
        except ProxyConnectionError as error:
            cause = network.cause(error)
        except (ProxyError, OSError, ValueError) as error:
            raise refusal(proxy, network.cause(error)) from None
    raise refusal(proxy, cause)


def refusal(proxy: URL, cause: str) -> Failure:
    return Inconclusive(f"the proxy {proxy.host}:{proxy.port}: {cause}")
