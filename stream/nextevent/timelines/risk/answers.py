"""Answers the questions about one outcome, for the patients of one shard. It changes nothing.

The figure is the one that a list would give for that outcome. A patient who gets none still gets an
answer that says why, so nobody drops off a ward's list unseen.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from nextevent.core.arrival import as_datetime
from nextevent.core.catalogue.guards import near_match
from nextevent.core.events import epoch_milliseconds, tidy
from nextevent.core.models.learned import Learned
from nextevent.core.models.model import Environment
from nextevent.core.questions import Request, first_few
from nextevent.errors import InputError
from nextevent.kernels.arrays import NOTHING
from nextevent.runtime.shard import Shard
from nextevent.settings import ModelSettings
from nextevent.timelines.models.entries import Rule, basis_of, risks_of
from nextevent.timelines.models.rule_models import AtRiskConfidence
from nextevent.timelines.patient import Patient
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.reports.wording import one_line, span
from nextevent.timelines.risk import estimate
from nextevent.timelines.risk.questions import (
    AtRisk,
    AtRiskQuestion,
    PatientRisk,
    RiskQuestion,
    RiskRule,
    Status,
    read_question,
)
from nextevent.timelines.risk.register import Register

DEATH = "death"
_MOST_QUOTED = 64
_HOW_TO_NAME = "Give an event's id or name, as the dashboard's Events page has them, or death."
_WHY_A_RANGE = (
    " Only a range can be given, since the source does not say who was lost to follow-up. "
    "If every outcome would have been recorded, pass --follow-up complete."
)


class Outcome(NamedTuple):
    item: str
    name: str
    number: int | None
    """In the vocabulary. None for death."""


class Risks:
    def __init__(self, shard: Shard) -> None:
        """Raises InputError without a horizon."""
        parts = shard.handler.parts
        self._settings = parts.toolkit.settings
        if not isinstance(shard.side_table, Register):
            raise InputError(
                "A risk is the chance within some time, and this state has no --horizon. "
                "`nextevent export` it, and replay that into a new state with one, such as 30d."
            )
        self._horizon = self._settings.subjects.horizon or ""
        self._least = self._settings.subjects.min_subjects
        self._shard = shard
        self._register = shard.side_table
        self._vocabulary = parts.toolkit.vocabulary
        self._catalogue = parts.toolkit.catalogue
        self._population = parts.population
        # Whichever model serves the lists, the figures are these.
        environment = Environment(parts.toolkit, parts.domain.terms, Learned())
        self.model = AtRiskConfidence(ModelSettings(), environment)

    @property
    def is_counting(self) -> bool:
        """Whether the stored patients have yet to be followed up, as after a restore."""
        return self._register.is_on_its_round

    def risk(self, body: bytes) -> PatientRisk:
        """For the JSON of a `RiskQuestion`. Raises InputError."""
        question = read_question(body, RiskQuestion)
        request = Request(self.tidy(question.subject), self._items_named(question.items))
        request.facts = {"sex": question.sex}
        request.time = None if question.time is None else epoch_milliseconds(question.time)
        outcome = self.outcome_named(question.outcome)
        answer = self._answer(request, outcome)
        # A misspelt item would otherwise pass for one that raises nothing.
        given = zip(request.items, self._rolled_up(request.items), strict=True)
        answer.unknown_items = first_few(own for own, item in given if not self._is_common(item))
        if answer.unknown_items and answer.risk_low is not None:
            answer.reason += " It takes no account of the `unknown_items`, so check their spelling."
        return answer

    def at_risk(self, body: bytes) -> AtRisk:
        """For the JSON of an `AtRiskQuestion`, where one shard has every patient."""
        question = read_question(body, AtRiskQuestion)
        found = AtRisk()
        for patient in filter(None, self.among(question)):
            found.add(patient, question.top)
        return finished(found, question)

    def in_bulk(
        self, outcome: str, location: str | None, time: int | None
    ) -> tuple[int, Iterator[PatientRisk]]:
        """How many patients there are, in all or in the location, and each in order.

        They are answered twice, so that memory holds only their ids.
        """
        question = AtRiskQuestion(outcome, None, location, time=time)
        ranked = sorted(each.order for each in self.among(question) if each)
        if location and not ranked:
            raise _nobody_in(location)
        in_order = AtRiskQuestion(outcome, [subject for *_, subject in ranked], time=time)
        return len(ranked), filter(None, self.among(in_order))

    def among(self, question: AtRiskQuestion) -> Iterator[PatientRisk | None]:
        """None stands for a patient who is elsewhere, so that the caller can pause at any time."""
        outcome = self.outcome_named(question.outcome)
        time = None if question.time is None else epoch_milliseconds(question.time)
        subjects: Iterator[str | None]
        if question.location:
            wanted = tidy(question.location).casefold()
            located = self._register.located()
            subjects = (who if where.casefold() == wanted else None for who, where in located)
        elif question.subjects is None:
            subjects = (each.id for each in self._shard.stored_subjects())
        else:
            subjects = iter(dict.fromkeys(map(self.tidy, question.subjects)))
        return (self._answer(Request(who, time=time), outcome) if who else None for who in subjects)

    def tidy(self, identifier: str | int | None) -> str:
        return (
            "" if identifier is None else tidy(str(identifier), self._settings.records.max_id_bytes)
        )

    def outcome_named(self, given: str | int) -> Outcome:
        """Death, or an event as `_items_named` finds it."""
        competing = (each for each in self._register.competing if each.casefold() != DEATH)
        if unmet := [each for each in competing if not self._has_been_had(each)]:
            raise InputError(f"No patient has had {_quoted(unmet[0])}. Correct --competing.")
        text = self.tidy(given)
        is_death = text.casefold() == DEATH
        (item,) = [text] if is_death else self._rolled_up(self._items_named([text]))
        if self._may_be_asked(item):
            return Outcome(item, self.name_of(item), self._vocabulary.number_of[item])
        if is_death:
            return Outcome(DEATH, "Death", None)
        known = self._common_items()
        traits = self._catalogue.traits.of
        open_to_all = (i for i in known if not traits["sensitive"][self._vocabulary.number_of[i]])
        near = near_match(text, map(self.name_of, open_to_all))
        cure = f"Did you mean {near!r}?" if near else _HOW_TO_NAME
        raise InputError(f"There is no outcome {_quoted(text)}. {cure}")

    def _items_named(self, given: Iterable[str | int]) -> list[str]:
        """A name or a bare code will do, if just one event has it. Other text stays as it is."""
        texts = list(map(self.tidy, given))
        if all(map(self._has_been_had, texts)):
            return texts
        by_name = self._by_name(self._common_items())
        return [t if self._has_been_had(t) else _one_called(t, by_name) or t for t in texts]

    def _rolled_up(self, items: Sequence[str]) -> Sequence[str]:
        return self._shard.handler.prepare_request(Request(items=items)).items

    def _common_items(self) -> list[str]:
        common = np.flatnonzero(self._population.popularity.support >= self._least)
        return list(filter(self._may_be_asked, self._vocabulary.names_of(common.astype(np.int32))))

    def _by_name(self, items: Iterable[str]) -> dict[str, set[str]]:
        """By each name and bare code, in lower case."""
        found = defaultdict(set)
        for item in items:
            for form in (self.name_of(item), item.rpartition("|")[2]):
                found[form.casefold()].add(item)
        return found

    def query_for(self, patient: Patient, request: Request) -> PatientQuery:
        handler = self._shard.handler
        return cast(PatientQuery, handler.query(patient, handler.prepare_request(request)))

    def rules_for(self, query: PatientQuery, outcomes: list[Outcome]) -> list[Any]:
        """Each outcome's `Rule`, whether or not lists would hold it."""
        numbers = [each.number for each in outcomes if each.number is not None]
        query.blocked = np.ones(len(self._catalogue.traits.blocked), np.bool_)
        query.blocked[numbers] = False
        rules = iter(self.model.best_rules(query)[0].take(numbers).tolist() if numbers else ())
        return [
            Rule(*(self.model.rule_for_death(query).item() if number is None else next(rules)))
            for _, _, number in outcomes
        ]

    def _answer(self, request: Request, outcome: Outcome) -> PatientRisk:
        def without_figure(status: Status, reason: str) -> PatientRisk:
            return PatientRisk(
                request.subject or None, outcome.item, outcome.name, self._horizon, status, reason
            )

        patient = cast(Patient, self._shard.cache.for_reading(request.subject))
        if request.subject and not (patient.exists or request.items):
            cure = " Leave out Patient/." if request.subject.startswith("Patient/") else ""
            return without_figure("unknown-subject", f"Nothing is stored about this patient.{cure}")
        query = self.query_for(patient, request)
        if query.is_closed:
            return without_figure("dead", "The patient has died.")
        if outcome.number is not None and outcome.number in query.excluded:
            return without_figure("had", "The patient has had this. A risk is of a first time.")
        if self.is_counting:
            return without_figure("too-few", "The records are still being counted. Ask again.")
        if query.cohort_bin == NOTHING:
            return without_figure("too-few", self._why_out_of_time())
        (rule,) = self.rules_for(query, [outcome])
        if rule.figure not in (estimate.NUMBER, estimate.RANGE):
            return without_figure("too-few", self._why_none(rule))

        is_range = rule.figure == estimate.RANGE
        answer = without_figure("range" if is_range else "ok", self._basis_in_words(rule))
        answer.reason += _WHY_A_RANGE if is_range else ""
        answer.risk, answer.risk_low, answer.risk_high = risks_of(rule)
        answer.basis = basis_of(rule)
        answer.as_of = as_datetime(query.time)
        if rule.left != NOTHING:
            left = self._vocabulary.names[rule.left]
            answer.because = RiskRule((left,), (self.name_of(left),))
        return answer

    def _basis_in_words(self, rule: Any) -> str:
        # In tens, so that it cannot be set against another count to tell of one patient.
        patients = f"{int(rule.patients) // 10 * 10:,} or more patients"
        if rule.left == NOTHING:
            return (
                f"The cohort's average, from {patients}. Nothing in this record clearly raises it, "
                "so their own risk may be lower."
            )
        left = one_line(self.name_of(self._vocabulary.names[rule.left]))
        return f"From {patients} who had {left}. It is clearly above the cohort's average."

    def _why_out_of_time(self) -> str:
        ended = ", or none since a --competing one" if self._register.competing else ""
        return (
            f"The patient is not at risk now: they have no event in the last {span(self._horizon)}"
            f"{ended}. For their risk on an earlier day, give that as the time."
        )

    def _why_none(self, rule: Any) -> str:
        if rule.figure == estimate.NOT_FOLLOWED:
            return f"Too few such patients have been followed for {span(self._horizon)}."
        return (
            f"A figure needs {self._least} such patients who had this within "
            f"{span(self._horizon)}, and {self._least} who did not."
        )

    def _has_been_had(self, item: str) -> bool:
        number = self._vocabulary.number_of.get(item)
        return number is not None and bool(self._population.popularity.support[number])

    def _is_common(self, item: str) -> bool:
        """Whether enough patients have had it that it may be known to exist."""
        number = self._vocabulary.number_of.get(item)
        if number is None or self._catalogue.traits.of["free_text"][number]:
            return False
        return bool(self._population.popularity.support[number] >= self._least)

    def _may_be_asked(self, item: str) -> bool:
        """Free text is one patient's own, so nobody may learn that it exists."""
        if not self._has_been_had(item):
            return False
        traits = self._catalogue.traits.of[self._vocabulary.number_of[item]]
        return not (traits["free_text"] or traits["forbidden"])

    def name_of(self, item: str) -> str:
        listing = self._catalogue.listings.get(item)
        return listing.name if listing and listing.name else item


def finished(found: AtRisk, question: AtRiskQuestion) -> AtRisk:
    """Once every shard has had its say. Raises InputError for a location that holds nobody."""
    if question.location and not found.patients:
        raise _nobody_in(question.location)
    found.cut_to(question.top)
    return found


def _one_called(text: str, by_name: dict[str, set[str]]) -> str | None:
    """Raises InputError if there are several."""
    matches = by_name.get(text.casefold(), set())
    if len(matches) > 1:
        raise InputError(
            f"Several events are called {_quoted(text)}. Give an id, such as {min(matches)!r}."
        )
    return min(matches, default=None)


def _nobody_in(location: str) -> InputError:
    return InputError(
        f"No patient is in {_quoted(location)}. Spell it as the feed does, or give `subjects`."
    )


def _quoted(text: str) -> str:
    return repr(text[:_MOST_QUOTED])
