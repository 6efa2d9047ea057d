import msgspec
import pytest

from nextevent.core.records import Because
from nextevent.display.reasons import in_words
from tests.support.reasons import WORDED


@pytest.mark.parametrize("words", WORDED)
def test_each_kind_of_reason_is_worded_with_its_own_counts(words):
    assert in_words(msgspec.convert(WORDED[words], Because)) == words
