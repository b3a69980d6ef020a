"""A password goes to a verified server or stays on this machine, unless the spec says otherwise."""

from probing.networks import is_loopback
from probing.probe import Invalid

TRUST_IT = "give its authority as tlsConfig.ca, or accept any with tlsConfig.insecureSkipVerify"


def is_remote(host: str) -> bool:
    """A resolver may ask the network for a name below `localhost`, so that counts as remote."""
    return not is_loopback(host) or host.endswith(".localhost")


def withheld(host: str, cause: str, remedy: str) -> Invalid:
    """Invalid, since the server may be sound and only the spec's author can decide."""
    return Invalid(f"{host} is not verified, so it got no password: {cause}. To go on, {remedy}")


def refuse_plain(host: str, remedy: str) -> None:
    """Call this if a password is about to go without TLS, and the spec has not asked for that."""
    if is_remote(host):
        raise withheld(host, "the connection has no TLS", remedy)
