"""A StatusPage as HTML, as a badge and as an Atom feed. None of them needs a script."""

import re
from datetime import UTC, datetime, timedelta
from html import escape
from importlib.resources import files
from typing import NamedTuple
from xml.etree import ElementTree

from watchbill_canary import units
from watchbill_canary.decisions.availability import DAY, Times
from watchbill_canary.probe.results import stable_id

DAYS = 90
_WORST_FIRST = {
    "down": ("Down", "Some systems are down", "#c9252d"),
    "unknown": ("Unknown", "The state of some systems is unknown", "#6b7484"),
    "maintenance": ("Maintenance", "Maintenance is under way", "#2f63c8"),
    "up": ("Up", "All systems are up", "#17804f"),
}


class Row(NamedTuple):
    name: str
    state: str
    days: list[Times | None]
    whole: Times | None


class Notice(NamedTuple):
    id: str
    subject: str
    reason: str
    """Of a maintenance. An incident has none."""
    start: float
    end: float

    @property
    def title(self) -> str:
        if self.reason:
            return f"Maintenance of {self.subject}: {self.reason}"
        if not self.end:
            return f"{self.subject} is down"
        length = timedelta(seconds=max(round(self.end - self.start), 1))
        return f"{self.subject} was down for {units.human_duration(length)}"

    @property
    def when(self) -> str:
        return (
            f"From {_clock(self.start)} to {_clock(self.end)}"
            if self.end
            else f"Since {_clock(self.start)}"
        )


class Published(NamedTuple):
    id: str
    title: str
    groups: dict[str, list[Row]]
    incidents: list[Notice]
    maintenance: list[Notice]
    at: float


def page(it: Published) -> str:
    state = _worst([row for rows in it.groups.values() for row in rows])
    style = (files(__package__) / "page" / "public.css").read_text()
    parts = [_notices("Maintenance", it.maintenance)] if it.maintenance else []
    for name, rows in it.groups.items():
        parts.append(f"<h2>{escape(name)}</h2><ul>{''.join(_row(row, it.at) for row in rows)}</ul>")
    parts.append(
        _notices("Incidents", it.incidents)
        if it.incidents
        else f"<h2>Incidents</h2><p>None in {DAYS} days.</p>"
    )
    return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="60">
<title>{escape(it.title)}</title><link rel="icon" href="data:,">
<link rel="alternate" type="application/atom+xml" href="feed.atom"><style>{style}</style>
<h1>{escape(it.title)}</h1><p class="verdict {state}" role="status">{_WORST_FIRST[state][1]}</p>
{"".join(parts)}
<footer>As of {_clock(it.at)}. <a href="feed.atom">Atom feed</a></footer></html>"""


def badge(name: str, rows: list[Row]) -> str:
    word, _, colour = _WORST_FIRST[_worst(rows)]
    left, right, label = 7 * len(name) + 12, 7 * len(word) + 12, escape(_for_xml(name))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20">
<title>{label}: {word}</title><rect width="{left + right}" height="20" rx="3" fill="{colour}"/>
<rect width="{left}" height="20" rx="3" fill="#444"/>
<g fill="#fff" font-family="Verdana,sans-serif" font-size="11" text-anchor="middle">
<text x="{left / 2}" y="14">{label}</text>
<text x="{left + right / 2}" y="14">{word}</text></g></svg>"""


def feed(it: Published) -> str:
    def add(parent: ElementTree.Element, **texts: str) -> None:
        for tag, text in texts.items():
            ElementTree.SubElement(parent, tag).text = _for_xml(text)

    root = ElementTree.Element("feed", xmlns="http://www.w3.org/2005/Atom")
    add(root, id=f"urn:uuid:{stable_id(it.id)}", title=it.title, updated=_stamp(it.at))
    add(ElementTree.SubElement(root, "author"), name=it.title)
    ElementTree.SubElement(root, "link", href="./")
    for notice in (*it.maintenance, *it.incidents):
        changed = notice.start if notice.reason else notice.end or notice.start
        texts = {"title": notice.title, "updated": _stamp(changed), "content": notice.when}
        add(
            ElementTree.SubElement(root, "entry"),
            id=f"urn:uuid:{stable_id(it.id, notice.id)}",
            **texts,
        )
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=False)


def _worst(rows: list[Row]) -> str:
    return min((row.state for row in rows), key=list(_WORST_FIRST).index)


def _row(row: Row, now: float) -> str:
    days = [now - DAY * age for age in reversed(range(len(row.days)))]
    bars = "".join(_bar(times, day) for times, day in zip(row.days, days, strict=True))
    return f"""<li><p><b>{escape(row.name)}</b>
<span class="{row.state}">{_WORST_FIRST[row.state][0]}</span></p>
<div class="bars" role="img" aria-label="One bar for each day">{bars}</div>
<p class="axis"><span>{DAYS} days ago</span><span>{_share(row.whole)}</span>
<span>Today</span></p></li>"""


def _bar(times: Times | None, day: float) -> str:
    """A day is green only if it was observed for most of its time."""
    kind = "unknown"
    if times and times.down:
        kind = "down"
    elif times and times.up + times.maintenance > times.unobserved:
        kind = "up" if times.up else "maintenance"
    return f'<i class="{kind}" title="{_clock(day)[:10]}: {_share(times)}"></i>'


def _share(times: Times | None) -> str:
    if not times or (share := times.availability) is None:
        return "no results"
    gap = int(100 * times.unobserved / sum(times))
    return f"{int(share * 10_000) / 100:g}% up" + f", and no results for {gap}% of the time" * bool(
        gap
    )


def _notices(title: str, notices: list[Notice]) -> str:
    entries = (f"<li><b>{escape(it.title)}</b><br>{it.when}</li>" for it in notices)
    return f"<h2>{title}</h2><ul>{''.join(entries)}</ul>"


def _for_xml(text: str) -> str:
    return re.sub("[\x00-\x1f\ufffe\uffff]", " ", text)


def _clock(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _stamp(at: float) -> str:
    return units.rfc3339(datetime.fromtimestamp(int(at), UTC))
