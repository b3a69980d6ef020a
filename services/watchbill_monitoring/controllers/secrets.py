"""Reads the Secrets that stacks depend on. The cache holds their versions, never their data."""

from collections.abc import Callable
from typing import Any, TypeVar

from k8score import Error, Key, Manager, NotFound, builtin
from watchbill_monitoring.api.kinds import Data, Secret, Version

V = TypeVar("V")


class SecretVersion(Version):
    resource = Secret.resource


class Secrets:
    def __init__(self, manager: Manager) -> None:
        self.versions = manager.cache(SecretVersion, namespace="")
        self._client = manager.client
        self._derived: dict[Key, dict[Callable[[Data], Any], tuple[str, Any]]] = {}
        self.versions.subscribe(self._on_change)

    async def read(self, key: Key) -> Data:
        return (await self._get(key)).data

    async def derived(self, key: Key, derive: Callable[[Data], V]) -> V:
        """`derive(data)`, worked out once for each version. Only the result is kept."""
        current = self.versions.get(key)
        version, value = self._derived.get(key, {}).get(derive, ("", None))
        if not current or current.metadata.resource_version != version:
            content = await self._get(key)
            value = derive(content.data)
            self._derived.setdefault(key, {})[derive] = (content.metadata.resource_version, value)
        result: V = value
        return result

    async def _get(self, key: Key) -> builtin.Secret:
        try:
            return await self._client.get(builtin.Secret, key)
        except NotFound:
            raise Error(f"the Secret {key} does not exist") from None

    def _on_change(self, old: SecretVersion | None, new: SecretVersion | None) -> None:
        if old and not new:
            self._derived.pop(old.key, None)
