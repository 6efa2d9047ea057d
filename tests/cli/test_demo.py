import re

import pytest

from nextevent import samples


def test_the_demo_explains_a_cart_and_compares_with_the_baseline(nextevent):
    result = nextevent("demo")
    assert result.status == 0
    for words in ("fills a cart", "of your last", "<- next"):
        assert words in result.out
    assert result.out.count("is ahead, beyond noise") == 2
    rates = dict(re.findall(r"^(\S+).*? [\d,]+ +(0\.\d+)", result.out, re.MULTILINE))
    leads = dict(re.findall(r"(\S+) is .* noise: (\S+)", result.out))
    assert list(leads) == ["blend", "sequential"]
    for model, lead in leads.items():
        assert float(lead) == pytest.approx(float(rates[model]) - float(rates["support"]), abs=2e-4)
    assert samples.GROCERIES.stat().st_size < 1_000_000
