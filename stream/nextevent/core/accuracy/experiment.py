"""An experiment: its arms, its dates, and who is in it.

A subject is in an experiment once, whatever the partitions went through. So an experiment is known
by its arms and its start, never by a count of changes, which partitions need not agree on. Arms
that come back within a day, as in a rolling deploy or a rollback, resume their experiment. After
that they start another. One that is not running never changes.

Stored as it stands: add fields at the end only, with defaults.
"""

import re
import zlib
from collections.abc import Sequence
from functools import cache
from operator import add
from typing import TypeAlias

from msgspec import Struct, msgpack
from msgspec.structs import astuple, replace

from nextevent.core.accuracy.arm_sums import ArmSums, PerSubject, mismatch
from nextevent.core.accuracy.assignment import Assignment
from nextevent.core.accuracy.dates import as_date
from nextevent.core.records import ArmResult, ExperimentResult, Lead, Sales
from nextevent.core.subjects.exposure import Enrolment, Exposure, Outcomes, Stamp
from nextevent.core.subjects.subject import Subject
from nextevent.settings.arms import HOLDOUT, REST

_RESUMES_WITHIN = 24 * 3600


class ArmDesign(Struct, array_like=True, frozen=True):
    name: str
    share: float
    model: str | None
    """None for the holdout."""


Design: TypeAlias = tuple[ArmDesign, ...]


@cache
def essence(design: Design) -> Design:
    """Less the length of the lists, which all arms share, and which makes no model another."""
    return tuple(
        replace(arm, model=arm.model and re.sub(r" top=\d+", "", arm.model)) for arm in design
    )


@cache
def _checksum(design: Design) -> int:
    return zlib.crc32(msgpack.encode(essence(design)))


_assignment = cache(Assignment)


class Experiment(Struct, array_like=True):
    design: Design = ()
    """Empty if there is none."""
    sums: dict[str, ArmSums] = {}
    """By arm."""
    aliases: list[Stamp] = []
    """Other stamps by which subjects know it, in order. Only one with no known start has any."""
    started: int | None = None
    ended: int | None = None

    @property
    def stamp(self) -> Stamp:
        return _checksum(self.design), self.started or 0

    def owns(self, stamp: Stamp) -> bool:
        """Its partitions start moments apart, and the last with these arms over a day before."""
        checksum, started = self.stamp
        is_alike = stamp[0] == checksum and stamp[1] >= started - _RESUMES_WITHIN
        return bool(self.design) and (is_alike or stamp in self.aliases)

    def is_resumed_by(self, design: Design, time: int) -> bool:
        is_recent = self.ended is None or time <= self.ended + _RESUMES_WITHIN
        return is_recent and essence(design) == essence(self.design)

    def count(self, subject: Subject, more: Outcomes, ended: Sequence["Experiment"]) -> None:
        """Add to the subject's totals, and enrol it if it is new. `ended` are the earlier ones."""
        exposure = subject.exposure = subject.exposure or Exposure()
        enrolment = self._enrolment_in(exposure)
        if enrolment and more == Outcomes():
            return
        sums = self._sums_of(subject.id)
        if enrolment is None:
            self._tidy(exposure, ended)
            enrolment = Enrolment(self.stamp, Outcomes())
            exposure.enrolments.append(enrolment)
            sums.subjects += 1
        old = enrolment.outcomes
        enrolment.outcomes = Outcomes(*map(add, astuple(old), astuple(more)))
        sums.change(old, enrolment.outcomes)
        subject.needs_whole_write = True

    def withdraw(self, subject_id: str, exposure: Exposure | None) -> Enrolment | None:
        """Leave the sums as if the subject had never come. Returns what was taken out."""
        enrolment = self._enrolment_in(exposure) if exposure else None
        if enrolment:
            sums = self._sums_of(subject_id)
            sums.subjects -= 1
            sums.change(enrolment.outcomes, Outcomes())
            enrolment.stamp = self.stamp  # It may go to a partition that knows no alias of ours.
        return enrolment

    def _sums_of(self, subject_id: str) -> ArmSums:
        arm = _assignment(self.design).arm_of(subject_id) or ""
        return self.sums.get(arm) or self.sums.setdefault(arm, ArmSums())

    def _enrolment_in(self, exposure: Exposure) -> Enrolment | None:
        return next((each for each in exposure.enrolments if self.owns(each.stamp)), None)

    def _tidy(self, exposure: Exposure, ended: Sequence["Experiment"]) -> None:
        """Keep only the enrolments in those that could still be resumed when this one began."""
        open_ones = [each for each in ended if each.is_resumed_by(each.design, self.started or 0)]
        exposure.enrolments = [
            enrolment for each in open_ones if (enrolment := each._enrolment_in(exposure))
        ]

    def result(self, is_whole: bool = True) -> ExperimentResult:
        """Unless `is_whole`, the sums are changes to those of another partition: only counts."""
        # The holdout if there is one, else the serving model if it has a share, else the first.
        names = [arm.name for arm in self.design]
        control = next((name for name in (HOLDOUT, REST) if name in names), names[0])
        peopled = {name: sums for name, sums in self.sums.items() if is_whole and sums.subjects > 0}
        items, revenue = PerSubject(peopled, "items"), PerSubject(peopled, "revenue")

        def lead(name: str, other: str) -> Lead | None:
            if name == other or other not in peopled:
                return None
            return Lead(items.lead(name, other), revenue.lead(name, other))

        arms = {}
        for arm in essence(self.design):
            name = arm.name
            sums = self.sums.get(name, ArmSums())
            sales = Sales(round(sums.shown.total), round(sums.adds.total), sums.credited)
            arms[name] = ArmResult(arm.model, arm.share, sums.subjects, sales)
            if name in peopled:
                arms[name] = replace(
                    arms[name],
                    items_per_subject=items.of(name),
                    revenue_per_subject=revenue.of(name),
                    adds_per_list=sums.adds_per_list(),
                    versus_control=lead(name, control),
                    versus_main=None if control in (name, REST) else lead(name, REST),
                )
        warning = mismatch(arms) if is_whole else None
        return ExperimentResult(control, arms, warning, as_date(self.started), as_date(self.ended))
