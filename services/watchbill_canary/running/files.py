"""Canaries in files."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from k8score import Manifest, ManifestError, ObjectMeta, read_manifests
from watchbill_canary.api.canary import API_VERSION, Canary
from watchbill_canary.probe.results import stable_id
from watchbill_canary.text import decoded


class Found(NamedTuple):
    source: str
    canary: Canary


class Contents(NamedTuple):
    canaries: list[Found]
    errors: list[str]
    skipped: list[str]
    """Objects of other kinds, such as a Secret that stands beside its Canary."""


def read(
    paths: Iterable[str], namespace: str | None = None, data: Mapping[str, Any] | None = None
) -> Contents:
    """One bad file or document does not hide the others. With `data`, files are templates."""
    contents, taken = Contents([], [], []), Counter[str]()
    for path in paths:
        try:
            manifests = _manifests(path, data)
        except ManifestError as error:
            contents.errors.append(str(error))
            continue
        if all(map(_is_foreign, manifests)):
            contents.errors.append(f"{path}: holds no Canary")
        for manifest in manifests:
            try:
                if _is_foreign(manifest):
                    contents.skipped.append(f"{manifest.source}: {manifest.body['kind']}")
                else:
                    canary = _placed(manifest.decode(Canary), namespace, _stem(path), taken)
                    contents.canaries.append(Found(manifest.source, canary))
            except ManifestError as error:
                contents.errors.append(str(error))
    return contents


def _stem(path: str) -> str:
    return "stdin" if path == "-" else Path(path).stem


def _manifests(path: str, data: Mapping[str, Any] | None) -> list[Manifest]:
    def render(content: bytes) -> bytes:
        from templating import Template, TemplateError

        try:
            return (
                Template(decoded(content, errors="strict"), name=path, strict=True)
                .render(data)
                .encode()
            )
        except (TemplateError, UnicodeError) as error:
            raise ManifestError(f"{path}: {error}") from None

    def whole(document: dict[str, Any]) -> dict[str, Any]:
        body = document if "spec" in document else {"spec": document}
        return {"apiVersion": API_VERSION, "kind": "Canary", **body}

    return read_manifests(path, prepare=None if data is None else render, bare=whole)


def _is_foreign(manifest: Manifest) -> bool:
    """A misspelt kind of our own group is an error, and not something to pass over."""
    kind, ours = manifest.body["kind"], "flanksource" in manifest.body["apiVersion"]
    return kind in ("Topology", "Component", "Connection") if ours else kind != "Canary"


def _placed(canary: Canary, namespace: str | None, stem: str, taken: Counter[str]) -> Canary:
    meta = canary.metadata
    name, namespace = meta.name or stem, namespace or meta.namespace or "default"
    first = stable_id(namespace, name)
    uid = stable_id(first, str(taken[first])) if taken[first] else first  # names may repeat
    taken[first] += 1
    own = ObjectMeta(
        name=name, namespace=namespace, uid=uid, labels=meta.labels, annotations=meta.annotations
    )
    return replace(canary, metadata=own, status=None)
