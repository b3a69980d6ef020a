"""Finalizers. Add one before any outside effect, and remove it after the cleanup."""

from contextlib import suppress

from k8score.client import Client
from k8score.errors import NotFound
from k8score.objects import Object, T


async def add_finalizer(client: Client, obj: T, finalizer: str) -> T:
    """Returns the object with the finalizer, writing only if it lacked it. May raise Conflict."""
    finalizers = obj.metadata.finalizers
    if finalizer in finalizers:
        return obj
    return await client.patch(obj, {"metadata": {"finalizers": [*finalizers, finalizer]}})


async def remove_finalizer(client: Client, obj: Object, finalizer: str) -> None:
    """Removes this finalizer and keeps the others. May raise Conflict, but not NotFound."""
    if finalizer in obj.metadata.finalizers:
        others = [name for name in obj.metadata.finalizers if name != finalizer]
        with suppress(NotFound):
            await client.patch(obj, {"metadata": {"finalizers": others}})
