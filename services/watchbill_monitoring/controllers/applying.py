"""Brings a stack's live objects into line, by server-side apply."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from k8score import ApiError, Cache, Client, Conflict, Error, Key, NotFound, Watch
from watchbill_monitoring.api.cluster_monitor import Customization
from watchbill_monitoring.api.kinds import (
    Autoscaler,
    ConfigMap,
    Deployment,
    Part,
    StatefulSet,
    Workload,
)
from watchbill_monitoring.controllers.rollouts import Rollouts
from watchbill_monitoring.decisions.configuration import render_files, render_files_aside
from watchbill_monitoring.decisions.drift import (
    is_current,
    needs_recreation,
    replaces_pods,
    taken_over,
)
from watchbill_monitoring.decisions.manifests import (
    APPLIED,
    Wanted,
    render_autoscaler,
    render_parts,
)
from watchbill_monitoring.decisions.stack import PROMETHEUS, Options, Stack
from watchbill_monitoring.decisions.validation.syntax import InvalidContent


class Outcome(NamedTuple):
    invalid: str
    """What is wrong with the custom content; the last good configuration stays."""
    throttled: bool


@dataclass(frozen=True)
class Applier:
    client: Client
    options: Options
    rollouts: Rollouts
    caches: Mapping[type[Part], Sequence[Cache[Any]]]

    def watches(self, keys: Callable[[Part], Iterable[Key]]) -> list[Watch[Any]]:
        return [Watch(cache, keys, _matters) for caches in self.caches.values() for cache in caches]

    def count_rollouts(self, keys: Callable[[Part], Iterable[Key]]) -> None:
        for cache in (*self.caches[Deployment], *self.caches[StatefulSet]):
            self._count(cache, keys)

    def _count(self, cache: Cache[Workload], keys: Callable[[Part], Iterable[Key]]) -> None:
        rolling = cache.index(lambda workload: [workload.rolling])
        self.rollouts.sources.append(lambda: [key for w in rolling[True] for key in keys(w)])
        cache.subscribe(self.rollouts.changed)

    def live(self, kind: type[Part], key: Key) -> Any:
        return next(filter(None, (cache.get(key) for cache in self.caches[kind])), None)

    async def converge(
        self,
        key: Key,
        stack: Stack,
        wake: Callable[[Key], None],
        *,
        exempt: bool,
        invalid: str = "",
    ) -> Outcome:
        def live(kind: type[Part], name: str) -> Any:
            return self.live(kind, Key(stack.namespace, name))

        files = None
        try:
            files = None if invalid else await render_files_aside(stack)
        except InvalidContent as error:
            invalid = str(error)
        if invalid and not live(ConfigMap, stack.name(PROMETHEUS)):
            files = render_files(_without_custom_content(stack))  # better than no monitoring
        try:
            parts = render_parts(stack, self.options, files, live)
        except ValueError as error:
            raise Error(f"resources: {error}") from error
        rolls = {it.kind for it in parts if replaces_pods(it, self.live(it.kind, it.key))}
        with self.rollouts.slot(key, wake, needed=bool(rolls), exempt=exempt) as go_ahead:
            if StatefulSet in rolls and not stack.standalone:
                rolls.add(ConfigMap)  # without a reloader, it would show what is not running
            for wanted in parts:
                if go_ahead or wanted.kind not in rolls or not self.live(wanted.kind, wanted.key):
                    applied = await self.apply(stack, wanted)
                    if isinstance(applied, Workload) and self._has_autoscalers():
                        await self.apply(
                            stack, render_autoscaler(stack, self.options, wanted, applied)
                        )
        return Outcome(invalid, throttled=not go_ahead)

    async def apply(self, stack: Stack, wanted: Wanted) -> Part:
        live: Part | None = self.live(wanted.kind, wanted.key)
        if live and is_current(wanted, live):
            return live
        try:
            if stack.owner:
                await self._must_be_ours(wanted, live, stack.owner.uid)
            elif live and APPLIED not in live.metadata.annotations:
                await self._adopt(live)
            if live and needs_recreation(wanted, live):
                await self.client.delete(live)  # the claims that it made stay
            return await self.client.apply(wanted.kind, wanted.body)
        except Conflict:
            raise
        except ApiError as error:
            raise Error(f"{wanted.kind.resource.kind} {wanted.key}: {error}") from error

    def _has_autoscalers(self) -> bool:
        return any(cache.available for cache in self.caches.get(Autoscaler, ()))

    async def _must_be_ours(self, wanted: Wanted, live: Part | None, owner: str) -> None:
        try:
            # The caches hold only what carries our label.
            live = live or await self.client.get(wanted.kind, wanted.key)
        except NotFound:
            return
        if all(reference.uid != owner for reference in live.metadata.owner_references):
            kind = wanted.kind.resource.kind
            raise Error(f"the {kind} {wanted.key} exists and is not this ClusterMonitor's")

    async def _adopt(self, live: Part) -> None:
        stored = msgspec.json.decode(
            await self.client.request("GET", live.resource.path(*live.key))
        )
        entries = stored["metadata"].get("managedFields", [])
        if (taken := taken_over(entries)) != entries:
            await self.client.patch(live, {"metadata": {"managedFields": taken}})


def _matters(old: Part, new: Part) -> bool:
    """A workload's status changes many times in a rollout, of which only the end matters."""
    if isinstance(old, Workload) and isinstance(new, Workload):
        before, after = (
            (w.spec, w.metadata.labels, w.metadata.annotations, w.ready) for w in (old, new)
        )
        return before != after
    return True


def _without_custom_content(stack: Stack) -> Stack:
    custom = Customization(
        disable_default_rules=stack.custom.disable_default_rules,
        disable_default_scraping_configs=stack.custom.disable_default_scraping_configs,
        scrape_annotation_prefix=stack.custom.scrape_annotation_prefix,
    )
    return replace(
        stack, custom=custom, remote_write=(), external_labels={"cluster": stack.cluster}
    )
