"""Asks the API server who bears a token, and what they may do."""

from typing import Any

import msgspec

from k8score.client import Client
from k8score.models import Model


class User(Model):
    """Somebody whom the API server has recognised."""

    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, list[str]] = {}


async def authenticate(client: Client, authorization: str, audience: str = "") -> User | None:
    """The bearer of the token in an Authorization header, or None if it is not valid.

    It needs the right to create TokenReviews. Raises ApiError if the server cannot be asked.
    """
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer" or not token or not token.isascii():
        return None
    audiences = {audience} - {""}
    spec = {"token": token, "audiences": audiences}
    status = await _review(client, "authentication.k8s.io/v1/tokenreviews", spec)
    valid = status.get("authenticated") and audiences <= set(status.get("audiences", ()))
    return msgspec.convert(status["user"], User) if valid else None


async def authorize(client: Client, user: User, **attributes: str) -> bool:
    """Whether `user` may use a `verb` on a `path`, or on a `group`, `resource` and `namespace`.

    It needs the right to create SubjectAccessReviews. Raises ApiError as `authenticate` does.
    """
    spec = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
    spec["nonResourceAttributes" if "path" in attributes else "resourceAttributes"] = attributes
    status = await _review(client, "authorization.k8s.io/v1/subjectaccessreviews", spec)
    return bool(status.get("allowed"))


async def _review(client: Client, path: str, spec: dict[str, Any]) -> Any:
    reply = await client.request("POST", f"/apis/{path}", body={"spec": spec})
    return msgspec.json.decode(reply)["status"]
