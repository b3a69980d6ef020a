"""`watchbill lease simulate`: what other hardware or other Shares would change."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, BinaryIO, cast

import click
import msgspec
from msgspec.structs import replace

import k8score
from k8score import Error, ObjectMeta
from k8score.commands import Cluster, output_option, print_json, print_table
from k8score.documents import load_yaml
from k8score.manifests import read_manifests, unknown_fields
from k8score.units import format_duration, parse_duration
from watchbill_lease.api import API_VERSION, Lease, Network, Pool
from watchbill_lease.api.resource import Resource
from watchbill_lease.api.share import Share
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.planning import simulation
from watchbill_lease.planning.simulation import RESOURCES, Described, Outcome
from watchbill_lease.planning.usage import NONE, UsageRecord
from watchbill_lease.planning.workloads import Arrival, Stream, made_up, replayed
from watchbill_lease.scheduler.annotations import Options
from watchbill_lease.scheduler.demand import Demand
from watchbill_lease_cli.snapshot import cluster_verb, read

_OURS = (API_VERSION, Share.resource.api_version)


@click.command()
@click.option(
    "--log", "logs", type=click.File("rb"), multiple=True, help="The service's log, to replay."
)
@click.option("--load", type=click.File("rb"), help="YAML that describes a made-up load.")
@click.option("--seed", default=1, show_default=True, help="Varies the made-up load.")
@click.option(
    "--inventory",
    multiple=True,
    metavar="FILE",
    help="Today's Pools, Networks, Resources and Shares. [default: the cluster's]",
)
@click.option(
    "--with",
    "overlays",
    multiple=True,
    metavar="FILE",
    help="Compare with these objects added or replaced.",
)
@click.option("--instead", multiple=True, metavar="FILE", help="Compare with only these objects.")
@click.option(
    "--more-vlans",
    type=click.IntRange(1, 4096),
    multiple=True,
    help="Compare with this many more at each site.",
)
@click.option(
    "--more-capacity",
    multiple=True,
    metavar="POOL=VCPUS,GB",
    help="Compare with more hosts in a Pool.",
)
@click.option("--by", metavar="LABEL", help="Also show the waits for each value of this label.")
@click.option("--plot", type=click.Path(dir_okay=False), help="Draw into this .png, .svg or .pdf.")
@output_option
@cluster_verb
async def simulate(
    cluster: Cluster,
    logs: tuple[BinaryIO, ...],
    load: BinaryIO | None,
    seed: int,
    inventory: tuple[str, ...],
    by: str | None,
    plot: str | None,
    output: str,
    **changes: Any,
) -> None:
    """Compare other hardware or other Shares.

    It replays a log, or a made-up load, through the service's own scheduler, and changes nothing.
    Each comparison is a column.
    """
    if bool(logs) == bool(load):
        raise click.UsageError("give either --log or --load")
    if plot:
        from watchbill_lease_cli.plot import draw  # now, so that a missing extra costs no wait
    asked = read_load(load, k8score.now(), seed) if load else read_logs(logs, cluster.namespace)
    today = _objects_in(inventory) if inventory else await _objects_of(cluster)
    if not any(isinstance(it, Pool | Resource) for it in today):
        raise Error("the inventory has no Pool or Resource")
    options = Options.noted_on(it for it in today if isinstance(it, Pool))
    outcomes = {
        name: simulation.simulate(objects, asked, options)
        for name, objects in _scenarios(today, **changes).items()
    }
    report = [{"scenario": name, **_summary(it, asked, by)} for name, it in outcomes.items()]
    (print_json if output == "json" else _show)(report)
    if plot:
        draw(outcomes, plot)


def _scenarios(
    today: list[Described],
    overlays: Sequence[str],
    instead: Sequence[str],
    more_vlans: Sequence[int],
    more_capacity: Sequence[str],
) -> dict[str, list[Described]]:
    return {
        "today": today,
        **{f"with {file}": simulation.overlaid(today, _objects_in([file])) for file in overlays},
        **{f"only {file}": _objects_in([file]) for file in instead},
        **{f"+{count} VLANs": simulation.with_more_vlans(today, count) for count in more_vlans},
        **{f"+{text}": simulation.with_more_capacity(today, text) for text in more_capacity},
    }


def _objects_in(files: Sequence[str]) -> list[Described]:
    objects: list[Described] = []
    for manifest in (it for file in files for it in read_manifests(file)):
        if manifest.is_a(Share):
            objects.append(manifest.admit(Share))
        elif manifest.is_a(Resource):
            objects.append(manifest.admit(Resource))
        elif manifest.is_a(Network):
            objects.append(manifest.admit(Network))
        elif manifest.is_a(Lease) or manifest.is_a(VCenter):
            continue
        elif manifest.body["apiVersion"] in _OURS:
            objects.append(manifest.admit(Pool))
    if not objects:
        raise Error(f"there is no Pool, Network, Resource or Share in {', '.join(files)}")
    return simulation.overlaid([], objects)


async def _objects_of(cluster: Cluster) -> list[Described]:
    inventory = (await read(cluster)).inventory
    shares = [it for it in inventory.shares if isinstance(it, Share)]
    return [*inventory.objects, *shares]


def _summary(outcome: Outcome, asked: list[Arrival], by: str | None) -> dict[str, Any]:
    groups: defaultdict[str, list[float]] = defaultdict(list)
    for metadata in (it.lease.metadata for it in asked if by):
        if metadata.name in outcome.waits:
            groups[metadata.labels.get(by or "") or NONE].append(outcome.waits[metadata.name])
    most = max(outcome.lacking.values(), default=0)
    return {
        "served": len(outcome.waits),
        "neverServed": len(asked) - len(outcome.waits),
        "backfilled": outcome.backfilled,
        "waitSeconds": _waits(outcome.waits.values()),
        "waitSecondsBy": {name: _waits(groups[name]) for name in sorted(groups)},
        "used": {name: round(it, 4) for name, it in zip(RESOURCES, outcome.used, strict=False)},
        "scarce": sorted(name for name, count in outcome.lacking.items() if count == most),
    }


def _waits(seconds: Iterable[float]) -> dict[str, int]:
    rising = sorted(seconds) or [0]
    fractions = {"median": 0.5, "p95": 0.95, "longest": 1}
    return {name: round(rising[math.ceil(it * len(rising)) - 1]) for name, it in fractions.items()}


def _show(report: list[dict[str, Any]]) -> None:
    columns = [_column(it) for it in report]
    titles = dict.fromkeys(title for column in columns for title in column)
    rows = [[title, *(column.get(title, "") for column in columns)] for title in titles]
    print_table(["", *(it["scenario"] for it in report)], rows)


def _column(summary: dict[str, Any]) -> dict[str, object]:
    waits = {"Wait": summary["waitSeconds"]}
    waits |= {f"Wait of {name}": it for name, it in summary["waitSecondsBy"].items()}
    return {
        "Leases served": summary["served"],
        "Never served": summary["neverServed"],
        **{
            f"{whose}, {title}": format_duration(it[key])
            for whose, it in waits.items()
            for key, title in (("median", "median"), ("p95", "95%"), ("longest", "longest"))
        },
        **{f"Use of {name}": f"{it:.0%}" for name, it in summary["used"].items()},
        "Scarce": " and ".join(summary["scarce"]) or "nothing",
    }


def read_logs(files: Sequence[BinaryIO], namespace: str | None) -> list[Arrival]:
    """A lease with no release is held until the last thing that the logs tell."""
    lines = [it for file in files for it in _records(file) if namespace in (None, it[1].namespace)]
    if not lines:
        raise Error("the logs have no grant or release; they must be the service's, as JSON")
    if len(namespaces := sorted({record.namespace for _, record in lines})) > 1:
        raise Error(f"the logs are of {', '.join(namespaces)}; choose one with -n")
    end = max(it.granted_at + timedelta(seconds=it.held_seconds) for _, it in lines)
    released = {record.uid: record for event, record in lines if event == "released"}
    held = {
        record.uid: replace(record, held_seconds=int((end - record.granted_at).total_seconds()))
        for _, record in lines
        if record.uid not in released
    }
    return replayed((released | held).values())


def _records(file: BinaryIO) -> Iterator[tuple[str, UsageRecord]]:
    """Whatever stands before a line's JSON is skipped, such as the prefixes of `kubectl logs`."""
    for number, line in enumerate(_lines(file), 1):
        if '"grantedAt"' in line and '"event"' in line:
            try:
                fields = msgspec.json.decode(line[line.find("{") :], type=dict[str, object])
                yield str(fields.get("event")), msgspec.convert(fields, UsageRecord)
            except msgspec.DecodeError as error:
                raise Error(f"{file.name}:{number}: {error}") from error


def _lines(file: BinaryIO) -> io.TextIOWrapper:
    buffered = cast(io.BufferedReader, file)
    return io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), errors="replace")


def read_load(file: BinaryIO, start: datetime, seed: int) -> list[Arrival]:
    documents = load_yaml(file.read(), file.name)
    entries = [it for found in documents for it in (found if isinstance(found, list) else [found])]
    try:
        if problem := next(unknown_fields(entries, list[Stream]), "" if entries else "it is empty"):
            raise ValueError(problem)
        streams = msgspec.convert(entries, list[Stream])
        for number, stream in enumerate(streams, 1):
            if stream.spec.duration:
                parse_duration(stream.spec.duration)
            if problem := Demand.of(Lease(metadata=ObjectMeta(), spec=stream.spec)).problem():
                raise ValueError(f"stream {number}: {problem}")
        return made_up(streams, start, seed)
    except ValueError as error:
        raise Error(f"{file.name}: {error}") from error
