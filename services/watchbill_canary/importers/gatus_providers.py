"""The alerting providers of Gatus, as Apprise URLs."""

import re
from collections.abc import Callable
from urllib.parse import quote, urlencode

from yarl import URL

from watchbill_canary.importers.manifests import filled
from watchbill_canary.importers.source import Fields


def destination(type: str, provider: Fields) -> str:
    """Raises ValueError."""
    if type not in _BY_TYPE:
        raise ValueError("write a Notifier for it, with an Apprise URL")
    return _BY_TYPE[type](provider)


def _part(provider: Fields, key: str) -> str:
    return quote(provider.required(key), safe="")


def _hook(scheme: str, pattern: str) -> Callable[[Fields], str]:
    def build(provider: Fields) -> str:
        if not (found := re.fullmatch(pattern, provider.required("webhook-url"))):
            raise ValueError("its webhook-url is not one of that service's own")
        return f"{scheme}://{'/'.join(found.groups())}"

    return build


def _server(scheme: str, text: str, last: str = "") -> str:
    """Apprise adds an s to the scheme for TLS."""
    if (url := URL(text)).scheme not in ("http", "https") or not url.host:
        raise ValueError("its URL must start with http:// or https://")
    path = f"{url.raw_path.rstrip('/')}/{last}".rstrip("/")
    return f"{scheme}{url.scheme.removeprefix('http')}://{url.raw_authority}{path}"


def _query(fields: dict[str, str]) -> str:
    return f"?{urlencode(filled(fields), quote_via=quote)}".removesuffix("?")


def _email(it: Fields) -> str:
    port, sender, password = it.number("port", 587), it.required("from"), it.text("password")
    query = {"from": sender, "to": it.required("to"), "smtp": it.required("host")}
    query |= {"user": password and it.text("username", sender), "pass": password}
    query["mode"] = "ssl" if port == 465 else "starttls"
    return f"mailtos://{it.required('host')}:{port}{_query(query)}"


def _mattermost(it: Fields) -> str:
    server, _, token = it.required("webhook-url").rpartition("/hooks/")
    return _server("mmost", server, token) + _query({"channel": it.text("channel")})


def _ntfy(it: Fields) -> str:
    url = _server("ntfy", it.text("url", "https://ntfy.sh"), _part(it, "topic"))
    query = {"mode": "private", "token": it.text("token"), "priority": it.text("priority")}
    return url + _query(query)


def _twilio(it: Fields) -> str:
    return "twilio://{}:{}@{}/{}".format(*(_part(it, k) for k in ("sid", "token", "from", "to")))


_BY_TYPE: dict[str, Callable[[Fields], str]] = {
    "slack": _hook("slack", r"https://hooks\.slack\.com/services/(\w+)/(\w+)/(\w+)/?"),
    "discord": _hook("discord", r"https://discord(?:app)?\.com/api/webhooks/(\d+)/([\w-]+)/?"),
    "telegram": lambda it: f"tgram://{it.required('token')}/{_part(it, 'id')}",
    # Apprise wants an API key too, which PagerDuty's API for events does not ask for.
    "pagerduty": lambda it: "pagerduty://{0}@{0}".format(_part(it, "integration-key")),
    "opsgenie": lambda it: f"opsgenie://{_part(it, 'api-key')}",
    "pushover": lambda it: f"pover://{_part(it, 'user-key')}@{_part(it, 'application-token')}",
    "gotify": lambda it: _server("gotify", it.required("server-url"), _part(it, "token")),
    # Apprise takes these two services' own addresses.
    "googlechat": lambda it: it.required("webhook-url"),
    "teams-workflows": lambda it: it.required("webhook-url"),
    "email": _email,
    "mattermost": _mattermost,
    "ntfy": _ntfy,
    "twilio": _twilio,
}
