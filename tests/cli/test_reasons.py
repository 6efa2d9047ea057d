import msgspec
import pytest

from nextevent.baskets import records as baskets
from nextevent.timelines import records as timelines
from tests.support.reasons import WORDED


@pytest.mark.parametrize("words", WORDED)
def test_each_kind_of_reason_is_worded_with_its_own_counts(words):
    domain = timelines if "patients" in words else baskets
    assert msgspec.convert(WORDED[words], domain.Because).in_words() == words
