"""A list as a FHIR R4 RiskAssessment, with a prediction for each event, best first.

A probability is always a `probabilityRange`, the risk's interval or range, because that has a unit.
A bare `probabilityDecimal` is a percentage by the specification, and is often read as a fraction.
It always has a `whenPeriod`, without which it would stand for the patient's whole life.
"""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from nextevent.core.events import epoch_milliseconds
from nextevent.settings import milliseconds
from nextevent.timelines.records import Recommendation
from nextevent.timelines.reports.wording import CAUTION, evidence, name_of, one_line
from nextevent.timelines.sources.qualifiers import codes_within

Resource = dict[str, Any]
_FHIR_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_CODING = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*:[^\s|]+)\|(\S.*)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# FHIR's years have four digits.
_FIRST_TIME = -62_135_596_800_000
_LAST_TIME = 253_402_300_799_000


def risk_assessment(
    list_id: str,
    patient: str,
    entries: Sequence[Recommendation],
    horizon: str | None,
    latest: int | None,
) -> Resource:
    """`latest` is the time of the patient's latest event. Undated events are taken to be of now."""
    start = int(time.time() * 1000) if latest is None else latest
    resource: Resource = {
        "resourceType": "RiskAssessment",
        "id": list_id,
        "status": "final",
        "method": {"text": "nextevent: what followed in the timelines of other patients"},
        "subject": _reference(patient),
        "occurrenceDateTime": _date_time(start),
        "note": [{"text": CAUTION}],
    }
    if entries:  # FHIR allows no empty array.
        resource["prediction"] = [_prediction(entry, horizon, start) for entry in entries]
    return resource


def _prediction(entry: Recommendation, horizon: str | None, start: int) -> Resource:
    prediction: Resource = {
        "outcome": {"coding": [_coding(entry.item)], "text": name_of(entry)},
        "rationale": " ".join(evidence(entry, horizon)),
    }
    if horizon and entry.risk_low is not None and entry.risk_high is not None:
        prediction["probabilityRange"] = {
            "low": _percentage(entry.risk_low),
            "high": _percentage(entry.risk_high),
        }
        start = epoch_milliseconds(entry.as_of) if entry.as_of else start
        prediction["whenPeriod"] = {
            "start": _date_time(start),
            "end": _date_time(start + milliseconds(horizon)),
        }
    return prediction


def _reference(patient: str) -> Resource:
    """An id from a table or an HL7 v2 message may be one that no FHIR resource can have."""
    if _FHIR_ID.fullmatch(patient):
        return {"reference": f"Patient/{patient}"}
    return {"type": "Patient", "identifier": {"value": one_line(patient)}}


def _coding(item: str) -> Resource:
    code = one_line(item)
    # No system has a code for a finding such as "high:…".
    found = None if codes_within(code) else _CODING.fullmatch(code)
    return {"system": found[1], "code": found[2]} if found else {"code": code}


def _percentage(share: float) -> Resource:
    value = float(f"{100 * share:.6g}")
    return {"value": value, "unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}


def _date_time(epoch_ms: int) -> str:
    bounded = min(max(epoch_ms, _FIRST_TIME), _LAST_TIME)
    return (_EPOCH + timedelta(milliseconds=bounded)).isoformat(timespec="seconds")
