import pytest

from tests.faults.arena import Violation
from tests.faults.history import History, check_again
from tests.faults.workloads import WORKLOADS
from tests.nodes.objects import MEMBER, node


def member(role, version):
    obj = node("n1", {MEMBER: role})
    obj["metadata"] |= {"uid": "1", "resourceVersion": str(version)}
    return obj


def test_a_history_shows_its_violation_again_with_what_led_to_it(tmp_path):
    workload = WORKLOADS["nodes"](None, None)
    workload.history = History(path := tmp_path / "history.jsonl.gz", "nodes")
    workload.listed("check", [member("web", 1)])
    workload.fault("terminate")
    with pytest.raises(Violation, match="changed owner"):
        workload.changed("check", "MODIFIED", member("db", 2))
    workload.history.close()

    with pytest.raises(Violation, match="changed owner") as caught:
        check_again(path, WORKLOADS)
    told = [line.split(maxsplit=1)[1].strip() for line in caught.value.__notes__[0].split("\n")[1:]]
    assert told == ["listed check (1)", "fault terminate", "changed check MODIFIED Node n1@2"]
