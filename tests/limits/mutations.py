"""Inputs that are nearly right, since only those get past a parser's first check."""

import json
import os
import signal
from copy import deepcopy
from functools import wraps

from hypothesis import given, settings
from hypothesis import strategies as st

CPU_SECONDS = 10
_SIGNS = [*"\0\t\n\r !\"#$%&'()*+,-./019:;<=>?@[\\]^_`{|}~eaé²٣\x85\u2028\ufeff😀"]
_SIGNS += ["", "{{", "}}", "$(", "/*", "\\u", "%ff", "\r\n", "1e999", "-1", "9" * 20, "nan", "null"]
_VALUES = [None, True, 0, -1, 1.5, 2**63, 10**30, 1e308, "", "x", [], {}, [None], [[]], [{}], ["x"]]
_VALUES += [{"x": None}, {"x": {}}, "0001-01-01T00:00:00+23:59", "2030-01-01T00:00:00"]
# Long runs find what is quadratic or recursive, and numbers that Python refuses to convert.
_COPIES = st.sampled_from([1] * 9 + [2, 400, 5000])
_PLACE = st.integers(0, 9999)
_EDIT = st.tuples(_PLACE, st.sampled_from([0, 0, 1, 1, 2, 5, 40]), _PLACE, _COPIES)


def _edited(text, edits, signs):
    for place, length, choice, copies in edits:
        start = place % (len(text) + 1)
        source = choice % (len(text) + 1)
        piece = (
            signs[choice // 3 % len(signs)] if choice % 3 else text[source : source + choice % 8]
        )
        text = text[:start] + piece * copies + text[start + length :]
    return text


def _variants(samples, signs):
    edits = st.lists(_EDIT, min_size=1, max_size=3)
    return st.builds(_edited, st.sampled_from(samples), edits, st.just(signs))


def _mostly(usual, rare):
    return st.integers(0, 9).flatmap(lambda n: rare if n == 5 else usual)


def texts(*samples):
    return _mostly(_variants(samples, _SIGNS), st.text())


def blobs(*samples):
    signs = [sign.encode() for sign in _SIGNS] + [b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xff\xfe"]
    return _mostly(_variants(samples, signs), st.binary())


def _slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _slots(value[key])


def _changed(sample, changes):
    root = [deepcopy(sample)]
    for place, how, choice, edit in changes:
        slots = list(_slots(root))
        parent, key = slots[place % len(slots)]
        if how == "edit" and isinstance(parent[key], str):
            parent[key] = _edited(parent[key], [edit], _SIGNS)
        elif how == "drop" and parent is not root:
            del parent[key]
        elif how == "graft":
            donor, name = slots[choice % len(slots)]
            parent[key] = deepcopy(donor[name])
        else:
            parent[key] = deepcopy(_VALUES[choice % len(_VALUES)])
    return root[0]


def documents(*samples):
    """JSON values with parts dropped, misspelt, misplaced or of the wrong type."""
    how = st.sampled_from(["edit", "edit", "replace", "drop", "graft"])
    changes = st.lists(st.tuples(_PLACE, how, _PLACE, _EDIT), min_size=1, max_size=3)
    return st.builds(_changed, st.sampled_from(samples), changes)


def json_blobs(*samples):
    def encoded(value):
        return json.dumps(value, ensure_ascii=False).encode()

    return documents(*samples).map(encoded) | blobs(*map(encoded, samples))


class Hang(BaseException):
    """No Exception, so that no parser's own handler takes it for bad input."""


def _hang(*_):
    raise Hang(f"one input took over {CPU_SECONDS} s of CPU time")


def fuzzed(inputs):
    """Gives a test its argument `given`. FUZZ=N tries N new inputs instead of the seeded ones."""
    count = int(os.environ.get("FUZZ", 0))

    def decorate(test):
        @wraps(test)
        def timed(*args, **kwargs):
            signal.signal(signal.SIGVTALRM, _hang)
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            try:
                test(*args, **kwargs)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)

        return settings(max_examples=count or 60, derandomize=not count)(given(given=inputs)(timed))

    return decorate
