"""From results to incidents, from incidents to messages, and from time to availability."""

import random
from datetime import datetime

import msgspec
import pytest
from msgspec.structs import replace

from checkstore import availability
from checkstore.availability import Period, Timeline
from checkstore.outbox import Told
from probing.probe import Policy, Result
from probing.running import plan
from watchbill_runner.api import Canary
from watchbill_runner.decisions.check_state import Listener
from watchbill_runner.decisions.incidents import Incidents
from watchbill_runner.decisions.state import States
from watchbill_runner.recording import records
from watchbill_status.api import Maintenance, NotifierSpec
from watchbill_status.decisions import maintenance, messages, owed
from watchbill_status.decisions.owed import News, Situation, Terms, Traits

START = 1_800_000_000
HTTP = {"schedule": "@every 10s", "http": [{"name": "web", "url": "http://127.0.0.1/"}]}


class Story(Listener):
    """One check, with a result every ten seconds."""

    def __init__(self, **spec):
        self.now, self.by_id, self.spans = START, {}, []
        self.incidents = Incidents(lambda it: self.by_id.update({it.id: it}))
        self.states = States(Policy(), [self.incidents, self])
        self.follow(**spec)

    def period_ended(self, state, check, span):
        self.spans.append((span.start - START, span.end - START, span.up))

    def follow(self, **spec):
        metadata = {"name": "c", "namespace": "shop", "uid": "u", "labels": {"team": "a"}}
        canary = msgspec.convert({"metadata": metadata, "spec": spec}, Canary)
        [self.check] = [step.check for step in plan.steps(canary)]
        self.state = self.states.follow(canary, [self.check], self.now)
        self.wait(0)

    def restart(self, seconds):
        stored, stopped = records.stored(self.state, self.state.checks[self.check.id]), self.now
        self.states, self.now = States(Policy(), [self.incidents, self]), self.now + seconds
        self.state = self.states.follow(self.state.canary, [self.check], self.now)
        self.states.restore_from_history(self.state, records.state_of(stored), stopped, self.now)

    def wait(self, seconds):
        for step in [0, *[1] * seconds]:
            self.now += step
            self.states.review(self.state, self.now)
            self.incidents.review(self.now)

    def results(self, letters):
        """A dot passes, x fails, i is invalid and e is a fault of ours."""
        for letter in letters:
            result = Result(self.check, self.now, letter == ".", letter == "i", duration=0)
            result.internal = letter == "e"
            result.error = "" if letter == "." else f"cause {self.now - START}"
            self.states.record(self.state, result, self.now)
            self.wait(10)
        return self

    @property
    def told(self):
        return [
            (it.kind, it.start - START, it.end and it.end - START) for it in self.by_id.values()
        ]

    @property
    def check_state(self):
        return self.state.of(self.state.checks[self.check.id], self.now)


@pytest.mark.parametrize(
    ("alerting", "letters", "expected"),
    [
        ({}, "xx.xx.xx.", [("failing", 0, 0)]),
        ({}, "x...x..x...", []),
        ({"failures": 3}, "xx.xx.xx.", []),
        ({}, ".xxx", [("failing", 10, 0)]),
        ({}, "xxx.x.x.x..xxx", [("failing", 0, 90), ("failing", 110, 0)]),
        ({}, "xxex", [("failing", 0, 0)]),
        ({}, ".e.e.e.", []),
        ({}, "iii..", [("invalid", 0, 30)]),
        ({}, ".eeeee", [("unknown", 10, 0)]),
        ({}, ".eeeeexxx", [("unknown", 10, 60), ("failing", 60, 0)]),
        ({"failures": 2, "outOf": 4}, "x...x..x", [("failing", 40, 0)]),
        ({"failures": 1, "successes": 1}, "x.x.", [("failing", 0, 10), ("failing", 20, 30)]),
        ({"failures": 5}, "xxxx.xxxxx", [("failing", 50, 0)]),
    ],
)
def test_results_add_up_to_incidents(alerting, letters, expected):
    story = Story(**HTTP, alerting=alerting).results(letters)
    assert story.told == expected
    assert all(it.cause == f"cause {it.start - START}" for it in story.by_id.values())


def test_a_checks_rule_wins_over_its_canarys_field_by_field():
    check = HTTP["http"][0] | {"alerting": {"failures": 1}}
    story = Story(**HTTP | {"http": [check]}, alerting={"failures": 9, "successes": 4})
    assert story.check.rule == (1, 3, 4)


def test_silence_opens_an_incident_and_a_pause_or_a_deletion_ends_it():
    story = Story(**HTTP).results("..")
    story.wait(25)
    assert story.told == [("unknown", 40, 0)]
    story.follow(**HTTP, replicas=0)
    story.wait(100)
    story.follow(**HTTP)
    story.results("xxx").states.drop("u", story.now)
    assert [it.ending for it in story.by_id.values()] == ["paused", "deleted"]


def test_a_heartbeat_fails_without_a_call_and_is_never_unknown_after_one():
    story = Story(webhook={"name": "job", "period": "1m", "grace": "10s"})
    story.wait(69)
    assert story.check_state == "unknown"
    story.wait(1)
    assert story.check_state == "failing"
    story.results(".")
    seen = set()
    for _ in range(400):
        story.wait(1)
        seen.add(story.check_state)
    assert seen == {"passing", "failing"}


def test_one_missed_call_is_an_incident_and_one_call_ends_it():
    story = Story(webhook={"name": "job", "schedule": "*/10 * * * *"}).results(".")
    story.wait(700)
    assert [(kind, end) for kind, _, end in story.told] == [("failing", 0)]
    assert story.results(".").told[0][2]


HEARTBEAT = {"name": "job", "period": "20s", "grace": "8s"}


def test_a_call_that_was_due_while_nobody_listened_is_not_the_jobs_fault():
    story = Story(webhook=HEARTBEAT).results(".")
    story.restart(600)
    story.wait(25)
    assert (story.check_state, story.told) == ("unknown", [])
    story.wait(5)
    assert story.check_state == "failing"
    assert story.spans[0] == (0, 10, True)


@pytest.mark.parametrize("act", ["restart", "edit"])
def test_a_restart_or_an_edit_between_two_calls_excuses_no_miss(act):
    story = Story(webhook=HEARTBEAT).results(".")
    story.wait(3)
    if act == "restart":
        story.restart(0.5)
    else:
        story.follow(webhook=HEARTBEAT, owner="alice")
    story.wait(14)
    assert story.told == []
    story.wait(1)
    assert [kind for kind, _, _ in story.told] == ["failing"]


def test_a_cron_job_may_call_a_little_early():
    story = Story(webhook={"name": "job", "schedule": "* * * * *", "grace": "5s"})
    story.wait(58)
    for _ in range(3):
        story.results(".").wait(50)
    assert (story.check_state, story.told) == ("passing", [])


def test_a_job_that_starts_and_never_ends_fails_after_the_grace():
    story = Story(webhook=HEARTBEAT | {"period": "1h"}).results(".")
    story.states.start_job(story.state, story.check.id, story.now)
    story.wait(7)
    assert story.told == []
    story.wait(1)
    assert ["has not ended" in it.cause for it in story.by_id.values()] == [True]


def test_a_miss_after_a_reported_failure_is_news():
    story = Story(webhook=HEARTBEAT).results("x")
    story.wait(100)
    [incident] = story.by_id.values()
    assert (incident.cause, incident.latest_cause) == ("cause 0", "no call came in time")


def test_a_daily_check_is_told_at_its_first_failure():
    assert Story(**HTTP | {"schedule": "@daily"}).results("x").told == [("failing", 0, 0)]


def test_time_without_results_is_neither_up_nor_down():
    story = Story(**HTTP).results("..xx.")
    story.wait(100)
    assert story.spans == [(0, 20, True), (20, 40, False), (40, 70, True)]
    periods = [Period(*it) for it in story.spans]
    times = Timeline(periods, availability.merged([(10, 25), (20, 30)])).times(0, 100)
    assert times == (40, 10, 20, 30)
    assert times.availability == 0.8
    assert times.burn_rate(90) == pytest.approx(2)
    assert times.budget_left(75) == pytest.approx(0.5)
    assert Timeline().times(0, 100).availability is None


@pytest.fixture
def incident():
    return next(iter(Story(**HTTP, severity="high").results("xxx").by_id.values()))


def due(
    incidents, after, told=None, silenced=False, acknowledged=None, step="", traits=None, **spec
):
    """How many are opened, closed and reminded of. If any have changed, also how many."""
    terms = Terms.of(msgspec.convert({"to": [{"value": "x"}], **spec}, NotifierSpec), step)
    now, terms = incidents[0].opened + after, terms._replace(traits=traits or Traits())
    situation = Situation(
        terms, told or {}, START, acknowledged or {}, lambda *_: silenced * 2 * START
    )
    news = owed.due(incidents, situation, now)
    more = news and [it for it in (news.changed, news.acknowledged) if it]
    return news and tuple(map(len, (news.opened, news.closed, news.reminded, *more)))


def test_what_opens_within_the_wait_is_one_message(incident):
    many = [replace(incident, id=str(n), opened=incident.opened + n / 20) for n in range(500)]
    assert due(many, 29) is None
    assert due(many, 30) == due(many, -7200) == (500, 0, 0)
    assert messages.title(News(many, [], [])) == "500 checks are down"
    assert messages.text(News(many, [], []), "URL").endswith("And 480 more: URL/")


def test_a_title_says_which_checks_were_paused_or_deleted(incident):
    closed = [
        incident.ended(it, START, START) for it in ("deleted", "recovered", "paused", "paused")
    ]
    title = "1 check is no longer down, 2 checks were paused, 1 check was deleted"
    assert messages.title(News([], closed, [])) == title


def test_each_change_is_told_once(incident):
    closed = incident.ended("recovered", incident.start + 90, incident.opened + 100)
    heard, over = ({incident.id: Told(it, incident.opened + 30)} for it in (False, True))
    assert due([incident], 9999, heard) is None
    assert due([incident], 89, heard, remindEvery="1m") is None
    assert due([incident], 90, heard, remindEvery="1m") == (0, 0, 1)
    assert due([closed], 130, heard) == due([closed], 130) == (0, 1, 0)
    assert due([closed], 130, heard, selector={"matchLabels": {"edited": "since"}}) == (0, 1, 0)
    assert due([closed], 130, heard, sendResolved=False) is None
    assert due([closed], 9999, over, remindEvery="1m") is None
    assert "It was down for 1m30s" in messages.text(News([], [closed], []), "")


@pytest.mark.parametrize("seed", range(20))
def test_the_unsettled_incidents_give_the_same_messages_as_all(incident, seed):
    rng, unsettled, known, told = random.Random(seed), owed.Unsettled(), {}, {}
    terms, since, sent = Terms.of(NotifierSpec(to=())), START, 0

    def situation():
        return Situation(terms, told, since, {}, lambda *_: 0)

    def message(incidents):
        news = owed.due(incidents, situation(), now)
        return news and [
            {it.id for it in part} for part in (news.opened, news.closed, news.reminded)
        ]

    for now in range(START, START + 3000, 10):
        id = str(rng.randrange(30))
        match rng.randrange(10):
            case 0:
                terms = terms._replace(
                    severities=rng.choice([(), ("low",)]), send_resolved=rng.random() < 0.5
                )
            case 1:
                since = rng.choice([0, START, now])
            case 2:
                known.pop(id, None)
            case 3 | 4 | 5:
                told[id] = Told(rng.random() < 0.5, now)
                unsettled.reconsider([id])
            case _:
                opened = replace(incident, id=id, opened=now, severity=rng.choice(["low", "high"]))
                closed = opened.ended(rng.choice(["recovered", "superseded"]), now, now)
                known[id] = rng.choice([opened, closed])
                unsettled.reconsider([id])
        news = message(unsettled.among(known, situation()))
        assert news == message(known.values())
        sent += bool(news)
    assert sent
    told |= dict.fromkeys(known, Told(True, now))
    assert unsettled.among(known, situation()) == []


def test_a_failure_of_another_kind_is_news_once():
    story = Story(**HTTP)

    def fail(*errors):
        for error in errors:
            story.states.record(
                story.state, Result(story.check, story.now, False, error=error), story.now
            )
            story.wait(10)
        [incident] = story.by_id.values()
        return incident

    expiring, down = "the certificate of a.test has {} days left", "expected {} to be 200..299"
    first = fail(*map(expiring.format, range(6)))
    assert fail(down.format(503), expiring.format(1)) == first
    second = fail(*map(down.format, (502, 503, 503)))
    assert (second.cause, second.latest_cause) == (first.cause, down.format(503))
    assert fail(*map(expiring.format, range(6))) == second
    assert due([second], 999, {first.id: Told(False, first.opened)}) == (0, 0, 0, 1)
    assert due([second], 999, {first.id: Told(False, second.changed)}) is None


def test_an_acknowledgement_ends_reminders_and_escalations(incident):
    heard, heeded = {incident.id: Told(False, incident.opened)}, {incident.id: incident.opened + 50}
    assert due([incident], 599, step="10m") is None
    assert due([incident], 600, step="10m") == (1, 0, 0)
    assert due([incident], 600, step="10m", acknowledged=heeded) is None
    by_a_clock_that_was_ahead = {incident.id: START + 7200}
    assert due([incident], 600, step="10m", acknowledged=by_a_clock_that_was_ahead) is None
    assert due([incident.but(released=incident.opened + 9)], 600, step="10m") is None
    assert due([incident], 600, heard, acknowledged=heeded, remindEvery="1m") is None
    pager = Traits(keeps_state=True, is_pager=True)
    assert due([incident], 51, heard, acknowledged=heeded, traits=pager) == (0, 0, 0, 1)
    short, long = (incident.ended("recovered", START, incident.opened + it) for it in (599, 601))
    assert due([short], 700, step="10m") is None
    assert due([long], 700, step="10m") == (0, 1, 0)  # as if the service had been down
    assert due([long], 700, step="10m", acknowledged=heeded) is None


def test_whoever_keeps_state_hears_of_every_end(incident):
    heard, traits = {incident.id: Told(False, incident.opened)}, Traits(keeps_state=True)
    for ended in (
        incident.ended("superseded", START, incident.opened),
        replace(incident, kind="warning").ended("recovered", START, incident.opened),
    ):
        assert due([ended], 99, heard) is None
        assert due([ended], 99, heard, True, traits=traits, sendResolved=False) == (0, 1, 0)


def test_what_is_not_told(incident):
    assert due([incident], 30, selector={"matchLabels": {"team": "a"}}, severities=["high"])
    assert due([incident], 30, selector={"matchLabels": {"team": "b"}}) is None
    assert due([incident], 30, severities=["low"]) is None
    assert due([incident], 30, silenced=True) is None
    assert due([incident.ended("recovered", START - 2, START - 1)], 30) is None


@pytest.mark.parametrize("text", ["@channel", "<!here>", "<b>", "[a](b)", "&#64;", "a\r\nBcc: x"])
def test_a_targets_text_stays_text(incident, text):
    news = News([replace(incident, name=text, cause=text)], [], [])
    assert text not in messages.title(news) + messages.text(news, "")
    [described] = messages.variables(news, "")["incidents"]
    assert text not in described["name"] + described["cause"]


def planned(**spec):
    return msgspec.convert({"metadata": {"uid": "m"}, "spec": {"reason": "r", **spec}}, Maintenance)


def test_a_scheduled_maintenance_follows_its_zone():
    nightly = planned(schedule="0 22 * * *", duration="4h", timeZone="Europe/Berlin")
    for utc, active in [
        ("2027-01-10T20:59", False),
        ("2027-01-11T00:59", True),
        ("2027-01-11T01:00", False),
        ("2027-07-10T20:00", True),
    ]:
        now = datetime.fromisoformat(utc + "Z").timestamp()
        assert bool(list(maintenance.windows([nightly], now, now))) == active


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"start": "2027-01-01T00:00:00Z"},
        {"start": "2027-01-02T00:00:00Z", "end": "2027-01-01T00:00:00Z"},
        {"schedule": "@every 1h", "duration": "1h"},
        {"schedule": "0 0 * * *", "duration": "0s"},
        {"schedule": "0 0 * * *", "duration": "1h", "timeZone": "Mars/Olympus"},
    ],
)
def test_a_maintenance_with_a_problem_silences_nothing(spec):
    assert maintenance.problem(planned(**spec).spec)
    assert not list(maintenance.windows([planned(**spec)], 0, 2 * START))
