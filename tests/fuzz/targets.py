"""Every parser that we wrote, with sound inputs for the mutations to start from."""

import gzip
import json
import struct
import tempfile
from functools import cache, partial
from pathlib import Path

import msgspec

from nextevent import Predictor
from nextevent.core.domain import domain_of
from nextevent.core.events import Event, Original, Refusal
from nextevent.core.records import Rejected
from nextevent.core.subjects.subject import Stored
from nextevent.io.catalogue import read_catalogue, read_roll_up
from nextevent.io.feeds import FeedDecoder, with_originals
from nextevent.io.files import InputFile
from nextevent.io.times import read_time
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.research.classify import decision_list
from nextevent.settings import SubjectSettings
from nextevent.settings.loading import load_settings
from nextevent.state import codec
from nextevent.state.backup import read_backup
from nextevent.state.store import Store, StoreMemory
from nextevent.state.subjects import SubjectReader
from tests.fuzz.harness import Cost, Target
from tests.fuzz.mutations import mutated_json
from tests.io.test_tables import TWINS
from tests.support.events import random_events
from tests.support.feeds import as_cloudevent, as_ga4, as_segment, condition, shop_activity
from tests.timelines.test_fhir import FHIR_FINDINGS
from tests.timelines.test_hl7v2 import ADMISSION, RESULTS

RETAIL = load_settings({}).inputs
CLINICAL = load_settings({"profile": "clinical"}).inputs
VISITS = load_settings({"profile": "clinical", "visits": True}).inputs
ATTRIBUTES = load_settings({"layout": "attributes"}).inputs
DECODER = FeedDecoder(RETAIL)
# A line of two bytes can be a whole basket or a rejected record, under its file's name.
PER_BYTE_OF_FILE = Cost(memory=1000, output=1000, work=200)
# HL7's parser builds a list for each delimiter, and one deletion takes back 16 findings.
PER_BYTE_OF_FINDINGS = Cost(memory=1000, output=200, work=200)


def output_of(decoded, original):
    if isinstance(decoded, Refusal):
        return len(msgspec.json.encode(Rejected.of(decoded, original)))
    return len(msgspec.json.encode(decoded)) if isinstance(decoded, Event) else 0


def saved(data, folder):
    (folder / "input").write_bytes(data)
    return folder / "input"


def parse_record(data, _, decoder=DECODER):
    parts = with_originals(decoder.decode(data), Original("fuzz", data, len(data)))
    outputs = [output_of(*part) for part in parts]
    assert outputs, "The record vanished."
    return sum(outputs)


def parse_file(settings, data, folder):
    return sum(
        output_of(event, batch.original(index) if isinstance(event, Refusal) else None)
        for batch in InputFile(saved(data, folder), settings).batches(lambda line: None)
        for index, event in enumerate(batch.events)
    )


def parse_time(data, _):
    readings = read_time(data.decode(errors="replace"), partial=True)
    assert all(time is None or abs(time) < 2**53 for time in readings)


def parse_items(read, data, folder):
    return len(msgspec.json.encode(read(saved(data, folder), RETAIL)))


def parse_settings(data, folder):
    load_settings({}, config=saved(data, folder))


def parse_shadow(data, _):
    load_settings({"shadow": [data.decode(errors="replace")]})


def parse_classifier(data, folder):
    return len(str(decision_list.load(saved(data, folder))))


def parse_backup(data, folder):
    chunks = read_backup(saved(data, folder), lambda done: None)
    return sum(len(value) for writes in chunks for value in writes.values())


def parse_unzipped_backup(data, folder):
    """Zipped after the damage, so that the checksum does not hide it from the reader."""
    return parse_backup(gzip.compress(data, 1), folder)


def stored_values(profile):
    with tempfile.TemporaryDirectory() as folder:
        with Predictor(state=folder, profile=profile) as predictor:
            predictor.process(random_events(4, 60, subjects=["ann"], erasures=0))
        store = Store(Path(folder, "subjects"), StoreMemory(2**23))
        values = dict(store.scan())
        store.close()
    return values


def stored_target(profile):
    """An input is a byte that says which value to replace, and then the value."""
    sound = stored_values(profile)
    subject_key = codec.subject_key("ann")
    keys = [key for key in sound if key.startswith(subject_key) or key == codec.TOTALS_KEY]

    def parse(data, _):
        values = sound | {keys[data[0] % len(keys)]: data[1:]} if data else sound
        codec.TOTALS.decode(values[codec.TOTALS_KEY])
        domain = domain_of(SubjectSettings(profile=profile))
        SubjectReader(Stored(domain, Vocabulary(), 1000), values.get).subject("ann", subject_key)

    return Target(parse, [bytes([n]) + sound[key] for n, key in enumerate(keys)])


def as_bytes(*seeds):
    texts = (json.dumps(seed) if isinstance(seed, dict | list) else seed for seed in seeds)
    return [text.encode() if isinstance(text, str) else text for text in texts]


def record_target(*seeds, settings=RETAIL):
    parse = partial(parse_record, decoder=FeedDecoder(settings))
    return Target(parse, as_bytes(*seeds), mutated_json, quick_cases=40)


def file_target(settings, *seeds, quick_cases=6):
    parse = partial(parse_file, settings)
    return Target(parse, as_bytes(*seeds), per_byte=PER_BYTE_OF_FILE, quick_cases=quick_cases)


def items_target(read, *seeds):
    parse = partial(parse_items, read)
    return Target(parse, as_bytes(*seeds), per_byte=PER_BYTE_OF_FILE, quick_cases=30)


EVENTS = shop_activity()[3:6]
GA4_REQUEST = {
    "client_id": "device",
    "events": [{"name": "add_to_cart", "params": {"items": [{"item_id": 1}]}}],
}
FLU = condition("c", "flu", 1, encounter={"reference": "e"})
PRESCRIPTION = {
    "resourceType": "MedicationRequest",
    "subject": {"reference": "p"},
    "authoredOn": "2020",
    "medicationReference": {"reference": "m"},
}
BUNDLE = {
    "resourceType": "Bundle",
    "entry": [
        {"fullUrl": "p", "resource": {"id": "ann"}},
        {"fullUrl": "m", "resource": {"code": {"coding": [{"code": "7"}]}}},
        {"resource": PRESCRIPTION},
    ],
}
CLASSIFIER = {
    "format": 1,
    "method": "rule-sets",
    "labels": ["no", "yes"],
    "features": ["age", "colour"],
    "rules": [
        {"if": tests, "is_positive": bool(tests), "together": 1, "support": 2, "chance": 0.5}
        for tests in ([{"feature": "age", "low": 1}, {"feature": "colour", "values": ["red"]}], [])
    ],
}
BACKUP = b"nextevent backup 1\n" + (struct.pack(">II", 1, 2) + b"kvv") * 3 + bytes(8)
ARCHIVES = "gzip", "zip", "xlsx", "xlsx in a zip"
TABLES = [content for name, content in TWINS.items() if name not in ARCHIVES]
LAYOUTS = [
    "a,b,c\n1,0,1\n0,1,1\n",
    "@ITEM=1=a\n1 2 -1\n3\n",
    "a,b\nc\n",
    "customer,item1,item2\nann,x,y\n",
    'customer,items\nann,"x,y"\n',
]

TARGETS = {
    "native": lambda: record_target(*EVENTS),
    "segment": lambda: record_target(
        *({"batch": [as_segment(e)]} for e in EVENTS), as_segment(EVENTS[0])
    ),
    "ga4": lambda: record_target(*map(as_ga4, EVENTS), GA4_REQUEST),
    "cloudevents": lambda: record_target(*map(as_cloudevent, EVENTS)),
    "fhir": lambda: record_target(FLU, BUNDLE, settings=VISITS),
    "fhir-findings": lambda: Target(
        partial(parse_record, decoder=FeedDecoder(CLINICAL)),
        as_bytes(*FHIR_FINDINGS),
        mutated_json,
        per_byte=PER_BYTE_OF_FINDINGS,
    ),
    "hl7v2": lambda: Target(
        partial(parse_record, decoder=FeedDecoder(CLINICAL)),
        as_bytes(ADMISSION, RESULTS),
        per_byte=PER_BYTE_OF_FINDINGS,
    ),
    "table-rows": lambda: record_target(
        {"person_id": 1, "condition_concept_id": 2, "condition_start_date": "2020"},
        {"USUBJID": "a", "AEDECOD": "Rash", "AESTDTC": "2020-01"},
        settings=CLINICAL,
    ),
    "json-files": lambda: file_target(
        RETAIL,
        EVENTS,
        json.dumps(EVENTS[0], indent=1),
        "\n".join(map(json.dumps, EVENTS)),
        json.dumps(EVENTS).encode("utf-16"),
        quick_cases=30,
    ),
    "tables": lambda: file_target(RETAIL, *TABLES),
    "layouts": lambda: file_target(RETAIL, *LAYOUTS),
    "attributes": lambda: file_target(ATTRIBUTES, "colour,size\nred,1\nblue,2\n", quick_cases=3),
    "clinical-files": lambda: file_target(CLINICAL, TWINS["clean"], FLU, quick_cases=3),
    "archives": lambda: file_target(RETAIL, *(TWINS[name] for name in ARCHIVES)),
    "times": lambda: Target(
        parse_time,
        as_bytes("31/01/2024 10:00 PM +01:00", "45000.5", "Jan 2, 1970", "2024-01"),
        quick_cases=300,
    ),
    "catalogue": lambda: items_target(
        read_catalogue, "sku;title;price;stock\n7;Tea;1.234,5 €;12\n"
    ),
    "roll-up": lambda: items_target(read_roll_up, "code,group\n250.0,diabetes\n401,pressure\n"),
    "settings": lambda: Target(
        parse_settings, as_bytes('k = 5\nshadow = ["k=2"]\nabandon_after = "14d"\ntop = 3\n')
    ),
    "shadows": lambda: Target(parse_shadow, as_bytes("min-support theta=3", "k=2,half-life=30")),
    "classifiers": lambda: Target(parse_classifier, as_bytes(CLASSIFIER), mutated_json),
    "stored-baskets": lambda: stored_target("retail"),
    "stored-timelines": lambda: stored_target("clinical"),
    "backups": lambda: Target(parse_backup, [gzip.compress(BACKUP, mtime=0)]),
    "backup-records": lambda: Target(parse_unzipped_backup, [BACKUP]),
}


@cache
def target_named(name):
    """Warmed up, so that no case pays for an import. The first seed must parse."""
    target = TARGETS[name]()
    with tempfile.TemporaryDirectory() as folder:
        target.parse(target.seeds[0], Path(folder))
    return target
