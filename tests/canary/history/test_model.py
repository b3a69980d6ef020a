"""Random stories, in which every route, the feed and the messages must agree with a reference."""

import random
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import groupby
from xml.etree import ElementTree

import pytest
import time_machine

from checkstore.checks import Which, find
from tests.canary.bench import canary
from tests.canary.history.stories import Process, typed
from watchbill_canary import listeners
from watchbill_status.api import Maintenance, Notifier, StatusPage
from watchbill_status.decisions import trailing
from watchbill_status.decisions.owed import Traits
from watchbill_status.past import Past
from watchbill_status.server.access import Access
from watchbill_status.server.publishing import Publisher

START = int(datetime(2027, 3, 10, 23, 50, tzinfo=UTC).timestamp())  # so that stories pass midnight
CURRENT = 30
"""For how long a result of a check with a period of 10 s is current."""


class Reference:
    """What has happened, second by second."""

    def __init__(self):
        self.seconds = defaultdict(dict)  # for each check, whether it was up in each second
        self.excused = defaultdict(set)
        self.last = {}  # for each check, its verdict and until when that is current
        self.incidents = defaultdict(list)  # for each check, the start and the end of each

    def observe(self, name, second, up):
        self.seconds[name][second] = up and self.seconds[name].get(second, True)

    def passes_time(self, now):
        for name, (up, until) in self.last.items():
            if now < until:
                self.observe(name, now, up)

    def result(self, name, up, now, took):
        """A failure counts from the start of its attempt, or from when the last result lapsed."""
        lapsed = self.last.get(name, (None, 0))[1]
        began = lapsed if now - took < lapsed <= now else now - took
        self.last[name] = up, now + CURRENT + took
        for second in range(began, now):
            self.observe(name, second, up)
        if up:
            self.end_incident(name, now)
        elif not self.is_open(name):
            self.incidents[name].append([began, None])

    def is_open(self, name):
        return self.incidents[name] and self.incidents[name][-1][1] is None

    def end_incident(self, name, now):
        if self.is_open(name):
            self.incidents[name][-1][1] = now

    def counted(self, name, up, start, end):
        seconds = self.seconds[name].items()
        found = {second for second, was_up in seconds if was_up == up and start <= second < end}
        return found - self.excused[name]


class Story:
    def __init__(self, db, clock, seed):
        self.db, self.clock, self.chance = db, clock, random.Random(seed)
        self.now = self.latest = START
        self.truth, self.told = Reference(), []
        self.names, self.paused, self.edits, self.renames = ["a", "b"], False, 0, 0
        notifier = typed(Notifier, "n", to=[{"value": "json://127.0.0.1"}], groupWait="0s")
        self.objects = {Notifier: [notifier], Maintenance: [], StatusPage: []}
        self.maintenances = []

    async def send(self, notifier, to, news):
        for incident in news.incidents if news else ():
            if incident.kind == "failing":
                assert not self.is_excused(incident.name)
                down = self.truth.counted(incident.name, False, incident.start, incident.end)
                assert not incident.closed or (news.downtimes[incident.id] or 0) == len(down)
                self.told.append((incident.name, incident.start, bool(incident.closed)))
        return Traits()

    def is_excused(self, name):
        return any(start <= self.now < end and it == name for it, start, end in self.maintenances)

    async def start(self):
        self.process = Process(self.db, self.objects, self.send)
        self.publisher = self.new_publisher()
        await self.follow()

    def new_publisher(self):
        return Publisher(self.process.status.past, self.process.status._is_stale)

    def page(self):
        entries = [{"displayName": name, "canary": "c", "check": name} for name in self.names]
        entries.append({"displayName": "both", "canary": "c"})
        return typed(StatusPage, "p", title="t", groups=[{"name": "g", "checks": entries}])

    async def publish(self):
        """A page or a budget that goes on from the last is the same as one made afresh."""
        published = await self.publisher.build(self.page(), self.now)
        assert published == await self.new_publisher().build(self.page(), self.now)
        past = self.process.status.past
        assert await self.budgets(past) == await self.budgets(Past(past.database, past.calendar))
        return published

    async def budgets(self, past):
        every, ranges = await find(past.database, self.now, Which()), trailing.ranges(self.now)
        lines = past.trailing(every, self.now)
        return {check.id: [line.times(*it) for it in ranges] async for check, line in lines}

    async def follow(self):
        checks = [
            {"name": it, "endpoint": f"host-{self.edits}:1", "labels": {"is": it}}
            for it in self.names
        ]
        spec = {
            "schedule": "@every 10s",
            "alerting": {"failures": 1, "successes": 1},
            "tcp": checks,
        }
        suspend = {"suspend": str(self.paused).lower()}
        await self.process.follow(canary(spec, annotations=suspend), self.now)
        await self.process.work(self.now)

    def move(self, seconds):
        self.now += seconds
        self.latest = max(self.now, self.latest)
        self.clock.move_to(self.now)

    async def wait(self, seconds, *, running=True):
        for _ in range(seconds):
            if running and not self.paused:
                self.truth.passes_time(self.now)
            self.move(1)
            if running and not self.now % 5:
                self.process.status.past.calendar.record(self.now)
        if running:
            await self.process.work(self.now)

    async def results(self, verdicts, took=0):
        for name, up in zip(self.names, verdicts, strict=False):
            self.truth.result(name, up, self.now, took)
            self.process.record(name, up, self.now, took)
        await self.wait(10)

    # What may happen.

    async def fail(self):
        await self.results([False, self.chance.random() < 0.5])

    async def recover(self):
        await self.results([True, True])

    async def flap(self):
        for up in (False, True, False):
            await self.results([up, not up])

    async def hang(self):
        await self.wait(8)
        await self.results([False], took=8)

    async def fall_silent(self):
        await self.wait(self.chance.choice([15, 70]))

    async def pause(self):
        for name in self.names:
            self.truth.end_incident(name, self.now)
        self.paused = True
        await self.follow()
        await self.wait(self.chance.choice([5, 40]))
        self.paused = False
        await self.follow()
        await self.chance.choice([self.fail, self.recover])()  # it runs at once

    async def edit(self):
        self.edits += 1
        await self.changed_spec()

    async def rename(self):
        self.renames += 1
        self.remove(self.names.pop())
        self.names.append(f"b{self.renames}")
        await self.changed_spec()

    async def delete(self):
        for name in self.names:
            self.remove(name)
        self.process.states.drop("u", self.now)
        await self.wait(20)
        self.renames += 1
        self.names = [f"a{self.renames}", f"b{self.renames}"]
        await self.follow()

    async def restart(self):
        await self.process.database.close()
        await self.wait(self.chance.choice([1, 12, 200]), running=False)
        await self.start()
        await self.wait(1)

    async def kill(self):
        """A result that was not yet stored is lost with the process."""
        self.process.record(self.names[0], self.chance.random() < 0.5, self.now)
        await self.restart()

    async def maintain(self):
        name, end = self.chance.choice(self.names), self.now + self.chance.choice([15, 45, 95])
        times = {"start": self.now, "end": end}
        spec = {key: datetime.fromtimestamp(at, UTC).isoformat() for key, at in times.items()}
        spec |= {"reason": "r", "selector": {"matchLabels": {"is": name}}}
        self.objects[Maintenance].append(typed(Maintenance, f"m{len(self.maintenances)}", **spec))
        self.maintenances.append((name, self.now, end))
        self.truth.excused[name] |= set(range(self.now, end))

    async def jump_ahead(self):
        self.jump(self.chance.choice([20, 7200]))
        await self.wait(1)

    async def jump_there_and_back(self):
        """The seconds that the wrong clock has recorded count when their time has come."""
        await self.recover()
        self.jump(away := self.chance.choice([3600, 400 * 86400]))
        await self.recover()
        self.jump(-away)
        await self.recover()

    def jump(self, seconds):
        self.move(seconds)
        self.process.states.follow_clock(self.now - seconds, self.now)
        for name, (up, until) in self.truth.last.items() if seconds < 0 else ():
            self.truth.last[name] = up, until + seconds

    def remove(self, name):
        self.truth.end_incident(name, self.now)
        self.truth.last.pop(name, None)

    async def changed_spec(self):
        """Only a failure outlasts an edit."""
        self.truth.last = {name: it for name, it in self.truth.last.items() if not it[0]}
        await self.follow()
        await self.wait(1)


ACTS = ["fail", "recover", "recover", "flap", "hang", "fall_silent", "pause", "edit", "rename"]
ACTS += ["delete", "restart", "kill", "maintain", "maintain", "jump_ahead", "jump_there_and_back"]


def second(text):
    return datetime.fromisoformat(text).timestamp()


def stretches(seconds):
    runs = groupby(enumerate(sorted(seconds)), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1] + 1) for run in (list(group) for _, group in runs)]


@pytest.mark.parametrize("seed", range(25))
async def test_all_that_is_shown_and_told_agrees_with_what_happened(db, aiohttp_client, seed):
    with time_machine.travel(START, tick=False) as clock:
        story = Story(db, clock, seed)
        await story.start()
        for act in story.chance.choices(ACTS, k=25):
            print(story.now - START, act)
            await getattr(story, act)()
            await story.publish()
        for _ in range(10):  # which outlasts every maintenance
            await story.recover()
            await story.publish()
        await story.fail()
        status = story.process.status
        api = await aiohttp_client(listeners.application(status.routes(Access()), []))

        async def get(path, **query):
            return await (await api.get(f"/api/{path}", params=query)).json()

        await the_routes_agree(story, get)
        the_messages_agree(story)
        await the_public_page_agrees(story, aiohttp_client)
        await story.process.database.close()


@pytest.mark.parametrize("seed", range(5))
async def test_the_public_page_goes_on_from_its_last_edition_over_months(db, seed):
    with time_machine.travel(START, tick=False) as clock:
        story = Story(db, clock, seed)
        await story.start()
        for act in story.chance.choices(["fail", "recover", "flap", "maintain", "pause"], k=30):
            await getattr(story, act)()
            await story.publish()
            story.jump(story.chance.choice([0, 40_000, 100_000, 15 * 86400]))
            await story.wait(1)
            await story.publish()
        await story.process.database.close()


async def the_routes_agree(story, get):
    truth, now = story.truth, story.now
    report = {it["name"]: it for it in (await get("report"))["checks"]}
    assert report.keys() >= {name for name in truth.seconds if truth.counted(name, True, 0, now)}
    for name, row in report.items():
        up, down = (truth.counted(name, verdict, 0, now) for verdict in (True, False))
        expected = {"up_seconds": len(up), "down_seconds": len(down)}
        assert expected.items() <= row.items(), name
        if name in story.names:
            [objective] = (await get("objectives", check=row["id"]))["checks"]
            assert expected.items() <= objective.items()

        listed = await get("outages", check=row["id"], since="30d")
        found = [(second(it["start"]), it["end"] and second(it["end"])) for it in listed["outages"]]
        assert [(start, end or now) for start, end in reversed(found)] == stretches(down)

        listed = (await get("incidents", check=row["id"], kind="failing"))["incidents"]
        assert [(second(it["start"]), it["seconds"]) for it in reversed(listed)] == [
            (start, len(truth.counted(name, False, start, end or now)))
            for start, end in truth.incidents[name]
        ]
        every = (await get("incidents", check=row["id"]))["incidents"]
        assert row["incidents"] == sum(not it["in_maintenance"] for it in every)
    states = {it["name"]: it["state"] for it in (await get("summary"))["checks_summary"]}
    assert states == {name: "passing" if truth.last[name][0] else "failing" for name in story.names}
    assert +Counter((await get("checks"))["counts"]) == Counter(states.values())


def the_messages_agree(story):
    assert len(set(story.told)) == len(story.told)
    for name, incidents in story.truth.incidents.items():
        for start, end in incidents:
            counts = bool(story.truth.counted(name, False, start, end or story.now))
            assert ((name, start, bool(end)) in story.told) == counts, (name, start - START)


async def the_public_page_agrees(story, aiohttp_client):
    truth, now, status = story.truth, story.now, story.process.status
    story.objects[StatusPage].append(story.page())
    published = await story.publish()
    downs = {name: truth.counted(name, False, 0, now) for name in story.names}
    downs["both"] = set().union(*downs.values())
    for row in published.groups["g"]:
        notices = [it for it in published.incidents if it.subject == row.name]
        assert row.whole.down == sum(day.down for day in row.days) == len(downs[row.name])
        assert sum(it.seconds for it in notices) == len(downs[row.name])
        assert sum(not it.end for it in notices) == (row.state == "down")
    ups = [truth.counted(name, True, 0, now) | truth.excused[name] for name in story.names]
    born = max(min(it, default=now) for it in ups)  # from then on, both checks have existed
    assert published.groups["g"][-1].whole.up <= len(ups[0] & ups[1]) + born - START

    client = await aiohttp_client(status.public_application())
    feed = ElementTree.fromstring(await (await client.get("/default/p/feed.atom")).text())
    assert len(feed.findall("{*}entry")) == len(published.incidents)
    assert "g: Down" in await (await client.get("/default/p/g.svg")).text()
