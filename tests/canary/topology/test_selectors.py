import msgspec
import pytest

from watchbill_canary.api.topology import ComponentSelector
from watchbill_canary.topology.matching import compiled


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"name": "a", "tagSelector": "b=c"}, "not supported"),
        ({"name": "a", "limit": 1}, "not supported"),
        ({"cache": "no-cache"}, "is empty"),
    ],
)
def test_a_selector_never_matches_more_than_was_asked(fields, complaint):
    with pytest.raises(ValueError, match=complaint):
        compiled(msgspec.convert(fields, ComponentSelector))
