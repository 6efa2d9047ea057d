import pytest

from nextevent.cli.blend_advice import blend_advice
from nextevent.core.records import Accuracy, Difference, Summary
from nextevent.settings import Settings


def advice(steps=10_000, interval=None, has_state=False, **changes):
    settings = Settings().changed(**changes)
    lead = Difference(100, sum(interval) / 2, *interval) if interval else None
    accuracy = Accuracy(100, steps, 0.1, 0.9, 0.2, 0.1, versus_main=lead)
    models = dict.fromkeys(["main", *settings.evaluation.shadow], accuracy)
    summary = Summary(steps, 100, 10, 0, models, {}, {}, {})
    return "\n".join(blend_advice(summary, settings, has_state))


def test_a_long_retail_run_suggests_the_blend():
    assert advice().endswith("with --shadow blend.")
    assert advice(shadow=("k=1",)).endswith("with --shadow blend.")
    assert advice(has_state=True).endswith("with --shadow blend and without --state.")


@pytest.mark.parametrize("run", [{"steps": 9_999}, {"profile": "clinical"}, {"model": "blend"}])
def test_other_runs_do_not(run):
    assert advice(**run) == ""


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((0.01, 0.03), "is clearly ahead: AvgCorrect +0.0200, 95% interval +0.0100 to +0.0300"),
        ((-0.01, 0.05), "is not clearly ahead"),
        ((-0.03, -0.01), "is behind"),
        (None, "too few subjects"),
    ],
)
def test_a_shadow_is_judged_by_its_interval(interval, verdict):
    said = advice(interval=interval, shadow=("blend",))
    assert verdict in said
    assert ("--model blend" in said) == verdict.startswith("is clearly ahead")


@pytest.mark.parametrize(
    ("shadow", "serving", "flags"),
    [
        ("model=blend", {}, "--model blend"),
        ("blend prior=none", {}, "--model blend --prior none"),
        ("blend", {"prior": "recency"}, "--model blend --prior none"),
        ("blend", {"k": "auto", "max_left": 2}, "blend, and leave out --max-left and --k auto"),
    ],
)
def test_the_flags_serve_the_model_that_was_scored(shadow, serving, flags):
    assert advice(interval=(0.01, 0.03), shadow=(shadow,), **serving).endswith(f"{flags}.")
