import random
import statistics

import pytest

from nextevent import InputError, Predictor
from tests.support.events import random_events, shop_for

EVENTS = random_events(3, 1500, subjects=["ann", "bob", "cy"], erasures=0)


def test_a_shadow_scores_as_it_would_if_it_served_and_changes_no_list():
    shadows = {"k=1": {"k": 1}, "support": {"model": "support"}}
    shadows["min-support,theta=3"] = {"model": "min-support", "theta": 3}
    predictor = Predictor(shadow=list(shadows))
    outputs = predictor.process(EVENTS)
    assert outputs.recommendations == Predictor().process(EVENTS).recommendations
    for name, chosen in shadows.items():
        alone = [basket.accuracy["main"] for basket in Predictor(**chosen).process(EVENTS).accuracy]
        assert [basket.accuracy[name] for basket in outputs.accuracy] == alone

        leads = [
            b.accuracy[name].avg_correct - b.accuracy["main"].avg_correct for b in outputs.accuracy
        ]
        lead = predictor.summary().accuracy[name].versus_main
        assert lead.avg_correct == pytest.approx(statistics.mean(leads)) and any(leads)


def test_auto_moves_to_a_k_that_is_clearly_better_and_remembers_it(tmp_path):
    # Each subject has a private partner for each cue, so one sighting is all the evidence needed.
    draw, events = random.Random(0), []
    for number in range(900):
        subject, cue = draw.randrange(60), draw.randrange(6)
        events += shop_for([f"cue {cue}", f"{subject}'s {cue}"], f"b{number}", str(subject))
    with Predictor(state=tmp_path, k="auto", prior="none") as predictor:
        assert predictor.summary().serving == "k=5"
        whole = predictor.process(events)
    with Predictor(state=tmp_path, k="auto", prior="none") as predictor:
        summary = predictor.summary()
    assert summary.serving in ("k=0.5", "k=1", "k=2")
    assert summary.accuracy["main"].avg_correct > summary.accuracy["k=5"].avg_correct
    pieces = Predictor(k="auto", prior="none")
    lists = [
        r for n in range(0, 2700, 7) for r in pieces.process(events[n : n + 7]).recommendations
    ]
    assert lists == whole.recommendations


@pytest.mark.parametrize("shadow", ["k=-1", "top=3", "nonsense", "k=auto", ""])
def test_a_bad_shadow_is_refused(shadow):
    with pytest.raises(InputError, match="--shadow"):
        Predictor(shadow=[shadow])


def test_the_stream_reports_the_worked_margin_losses():
    predictor = Predictor(prior="none", k=5, losses=True, reference_k=0, gamma=0.5)
    for basket in ["ab", "ab", "abc", "ac", "bd", "a", "cd", "a"]:
        predictor.learn("ann", list(basket))
    losses = predictor.process(shop_for("dca")).accuracy[0].accuracy["main"].losses
    found = losses.zero_one, losses.gamma, losses.new_zero_one, losses.new_gamma
    assert found == pytest.approx((2 / 3, 5 / 6, 2 / 3, 7 / 12))
    assert predictor.summary().accuracy["main"].losses == losses
