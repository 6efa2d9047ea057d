import re

import pytest

from nextevent import samples
from nextevent.study.leads import lead_over_subjects


def test_the_demo_explains_a_cart_and_compares_with_the_baseline(nextevent):
    result = nextevent("demo")
    assert result.status == 0
    for words in ("fills a cart", "of your last", "<- next", "blend is ahead, beyond noise"):
        assert words in result.out
    rates = dict(re.findall(r"^(\S+).*? [\d,]+ +(0\.\d+)", result.out, re.MULTILINE))
    leads = dict(re.findall(r"(\S+) is .* noise: (\S+)", result.out))
    assert list(leads) == ["blend", "adjusted-confidence"]
    for model, lead in leads.items():
        assert float(lead) == pytest.approx(float(rates[model]) - float(rates["support"]), abs=2e-4)
    assert samples.GROCERIES.stat().st_size < 1_000_000


@pytest.mark.parametrize("copies", [1, 50])
def test_repeating_each_households_basket_does_not_narrow_the_interval(copies):
    # The mean of 0.1, 0.2 and 0.6 is 0.3, and its standard error is sqrt(0.07 / 3) = 0.15275.
    lead = lead_over_subjects([("ann", 0.1), ("bob", 0.2), ("cy", 0.6)] * copies)
    assert (lead.low, lead.high) == pytest.approx((0.0006, 0.5994), abs=1e-4)
