"""One fact about a subject, as each kind of source would send it."""

import csv
import json
from datetime import UTC, datetime
from typing import NamedTuple

from tests.support.events import DAY, HOUR, close, event
from tests.support.feeds import condition
from tests.timelines.test_clinical_tables import write_parquet


class Fact(NamedTuple):
    """A shopper's basket, or one code of a patient. No two have the same time."""

    time: int
    items: tuple[str, ...]

    @property
    def id(self):
        return f"f{self.time // HOUR}"


def date_of(time, written="%Y-%m-%d"):
    return datetime.fromtimestamp(time / 1000, UTC).strftime(written)


class Source:
    flags = ("--profile", "clinical")
    step = DAY
    most_items = 1
    can_be_live = True

    def merge(self, guest, into, time):
        return event("subjects-merged", guest, into=into, time=time)

    def write(self, folder, subject, fact):
        (folder / "export.jsonl").write_text(json.dumps(self.record(subject, fact)) + "\n")


class Shop(Source):
    flags = ()
    step = HOUR
    most_items = 3

    def record(self, subject, fact):
        return close(fact.id, subject, items=list(fact.items), time=fact.time)


class Native(Source):
    def record(self, subject, fact):
        versioned = {"record": fact.id, "record_version": 2}
        return event("item-added", subject, item=fact.items[0], time=fact.time, **versioned)


class Fhir(Source):
    def record(self, subject, fact):
        return condition(fact.id, fact.items[0], 1, subject, onsetDateTime=date_of(fact.time))


class Hl7(Source):
    def record(self, subject, fact):
        diagnosis = f"DG1|1||{fact.items[0]}^^SCT||{date_of(fact.time, '%Y%m%d')}"
        return self._message("A08", subject, fact.time, "PV1" + "|" * 19 + fact.id, diagnosis)

    def merge(self, guest, into, time):
        return self._message("A40", into, time, f"MRG|{guest}")

    def write(self, folder, subject, fact):
        (folder / "feed.hl7").write_text(self.record(subject, fact))

    def _message(self, trigger, subject, time, *segments):
        header = f"MSH|^~\\&|APP|WARD|||{date_of(time, '%Y%m%d')}||ADT^{trigger}|{time}|P|2.6"
        return "\r".join([header, f"PID|||{subject}", *segments]) + "\r"


class Omop(Source):
    def record(self, subject, fact):
        code = {"condition_concept_id": fact.items[0], "condition_start_date": date_of(fact.time)}
        return {"person_id": subject, **code}


class Sdtm(Source):
    def record(self, subject, fact):
        term = {"AEDECOD": fact.items[0], "AESTDTC": date_of(fact.time)}
        return {"DOMAIN": "AE", "USUBJID": subject, **term}


class Table(Source):
    can_be_live = False

    def write(self, folder, subject, fact):
        rows = [("patient", "date", "code"), (subject, date_of(fact.time), fact.items[0])]
        with (folder / "events.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)


class Meds(Source):
    can_be_live = False

    def write(self, folder, subject, fact):
        row = f"({subject}, '{date_of(fact.time)}', 'DX//{fact.items[0]}')"
        write_parquet(
            folder / "data/0.parquet", "subject_id BIGINT, time TIMESTAMP, code TEXT", row
        )


SOURCES = Shop, Native, Fhir, Hl7, Omop, Sdtm, Table, Meds
