"""Which windows cover a check."""

from itertools import product
from types import SimpleNamespace

from k8score import Selector
from watchbill_status.decisions.maintenance import Cover, Window

TEXTS = ("", "a=1", "a=1,b=2", "a in (1,1,2)", "a!=1", "b", "!b", "a notin (2),b=2")
SELECTORS = [*map(Selector.parse, TEXTS), Selector(match_labels={"a": "2", "b": "2"})]


def check(id, namespace, labels):
    return SimpleNamespace(id=id, canary_namespace=namespace, labels=labels)


def test_it_finds_what_asking_every_window_would():
    kinds = product(("shop", "bank"), SELECTORS, ("", "one"), (0, 100))
    windows = [
        Window(str(number), namespace, selector, "", start, start + 10, check=id)
        for number, (namespace, selector, id, start) in enumerate(kinds)
    ]
    labellings = ({}, {"a": "1"}, {"b": "2"}, {"a": "1", "b": "2"}, {"a": "2", "b": "2"})
    cover = Cover(windows)
    for id, namespace, labels in product(("one", "other"), ("shop", "farm"), labellings):
        wanted = [
            it
            for it in windows
            if it.namespace == namespace and it.check in ("", id) and it.selector.matches(labels)
        ]
        assert cover.windows(check(id, namespace, labels)) == wanted
        assert cover.of(check(id, namespace, labels)) == ([(0, 10), (100, 110)] if wanted else [])


def test_a_check_is_not_held_against_the_windows_of_others(monkeypatch):
    def window(number):
        selector = Selector.parse(f"stage=live,site=s{number}")
        return Window(str(number), "shop", selector, "", 0, 10)

    cover, asked = Cover(map(window, range(100))), []
    monkeypatch.setattr(Selector, "matches", lambda selector, _: not asked.append(selector))
    assert cover.windows(check("one", "shop", {"stage": "live", "site": "s7"})) == [window(7)]
    assert asked == [window(7).selector]
