"""Simulated cohorts whose true risk is known, one for each way in which records mislead.

Every patient has `a` when they enter, and may go on to `b`. Times are in days, and the horizon
is 90. Of a patient's routine visits only the last can bear on the estimate, so only that is sent.
"""

import math
import random
from typing import NamedTuple

import msgspec

from nextevent.core.events import ADDED, DESCRIBED, Batch
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from nextevent.timelines.events import PatientEvent
from nextevent.timelines.risk.answers import Risks

DAY = 86_400_000
START = 15_000 * DAY
HORIZON = 90
NEVER = math.inf


def rate_for(risk):
    return -math.log(1 - risk) / HORIZON


class Scenario(NamedTuple):
    visits_every: float = 14
    feed_days: float = 720
    rate: float = rate_for(0.1)
    shape: float = 1.0
    """Of the Weibull hazard. Below 1 it is highest at first."""
    loss_rate: float = 0.0
    record_days: float = NEVER
    states_ends: bool = True
    death_rate: float = 0.0
    discharge_rate: float = 0.0
    has_refills: bool = False
    frail_leave: bool = False
    asked_on_day: float = 0
    patients: int = 400
    settings: tuple = ()

    def cumulative_hazard(self, days):
        return self.rate * HORIZON * (days / HORIZON) ** self.shape

    @property
    def truth(self):
        if self.frail_leave:
            return sum(1 - math.exp(-self.rate * HORIZON * each) for each in FRAILTIES) / 2
        if others := self.death_rate + self.discharge_rate:
            any_end = 1 - math.exp(-(self.rate + others) * HORIZON)
            return any_end * self.rate / (self.rate + others)
        start = self.cumulative_hazard(self.asked_on_day)
        return 1 - math.exp(start - self.cumulative_hazard(self.asked_on_day + HORIZON))


FRAILTIES = 0.1, 1.75
HALF = rate_for(0.5)
NUMBERS = {
    "Fortnightly visits": Scenario(),
    "Half lost, quarterly visits": Scenario(91, loss_rate=HALF),
    "Half lost, yearly visits": Scenario(365, loss_rate=HALF),
    "Patients return only when ill": Scenario(NEVER, settings=(("follow_up", "complete"),)),
    "The feed is 120 days old": Scenario(feed_days=120, patients=600),
    "40% die": Scenario(death_rate=rate_for(0.4)),
    "Short stays": Scenario(
        2, rate=0.0061, discharge_rate=1 / 15, settings=(("competing", ["discharge"]),)
    ),
    "An early hazard, asked on day 68": Scenario(shape=0.3, asked_on_day=68, patients=1000),
    "An early hazard, with refills": Scenario(shape=0.3, has_refills=True),
}
RANGES = {"Half lost, and nobody says who": Scenario(loss_rate=HALF, states_ends=False)}
NO_NUMBER = {
    "Records of 30 days": Scenario(record_days=30),
    "Records of 30 days, and nobody says so": Scenario(record_days=30, states_ends=False),
}
BEYOND_HELP = {"The frail leave": Scenario(loss_rate=HALF, frail_leave=True)}
SCENARIOS = NUMBERS | RANGES | NO_NUMBER | BEYOND_HELP


def at(day):
    return START + round(day * DAY)


def history(scenario, patient, draw):
    def wait(rate):
        return draw.expovariate(rate) if rate else NEVER

    frailty = draw.choice(FRAILTIES) if scenario.frail_leave else 1
    entry = draw.uniform(0, scenario.feed_days)
    hazard = draw.expovariate(1) / frailty
    onset = max(1e-6, HORIZON * (hazard / scenario.rate / HORIZON) ** (1 / scenario.shape))
    lost = min(wait(scenario.loss_rate * frailty**2), scenario.record_days)
    death, discharge = wait(scenario.death_rate), wait(scenario.discharge_rate)
    end = min(lost, death, discharge, scenario.feed_days - entry)

    had = [("a", 0), ("b", onset), ("discharge", discharge)]
    had += [("a", day) for day in (30, 60, 90) if scenario.has_refills]
    if visits := end // scenario.visits_every:
        had.append(("visit", visits * scenario.visits_every))
    for item, day in had:
        if day <= end:
            yield PatientEvent(ADDED, patient, item=item, time=at(entry + day), backfill=True)
    if end == death:
        yield PatientEvent(DESCRIBED, patient, time=at(entry + end), deceased=True)
    elif end == lost and scenario.states_ends:
        yield PatientEvent(DESCRIBED, patient, time=at(entry + end), left=True)


def events_of(scenario, seed):
    draw = random.Random(seed)
    return [e for n in range(scenario.patients) for e in history(scenario, f"p{n}", draw)]


def answer_for(scenario, seed):
    """What the engine says of a patient who has had `a`, after one cohort."""
    settings = {"profile": "clinical", "horizon": f"{HORIZON}d", **dict(scenario.settings)}
    now = scenario.feed_days
    asked = PatientEvent(ADDED, "asked", item="a", time=at(now - scenario.asked_on_day))
    # As a server, it follows the patients up once, after all their events.
    with Embedded(load_settings(settings), use="serving") as runtime:
        runtime.process(Batch.of([*events_of(scenario, seed), asked]))
        while runtime.has_pending_work:
            runtime.maintain()
        question = {"subject": "asked", "outcome": "b", "time": at(now)}
        return Risks(runtime.shard).risk(msgspec.json.encode(question))
