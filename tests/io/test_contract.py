"""What every registered format and layout must do. One without a sample here fails."""

import copy
import json
from itertools import product
from pkgutil import resolve_name
from textwrap import dedent
from typing import get_args, get_type_hints

import pytest

from nextevent import InputError
from nextevent.baskets.domain import Baskets
from nextevent.baskets.sources.shop import ShopSources
from nextevent.core.domain import Domain
from nextevent.core.events import ADDED, CLOSED, Event, Refusal
from nextevent.io.feeds import FeedDecoder
from nextevent.io.tables.layouts import LAYOUTS
from nextevent.settings import FileSettings, Settings
from nextevent.settings.registry import FEEDS, FEEDS_BY_PROFILE
from scripts.generate import ROOT
from tests.support.events import add

DAY = "1970-01-02T00:00:00Z"
# Each says that ann got tea on that day.
SAMPLES = {
    "cloudevents": {"specversion": "1.0", "id": "1", "source": "/shop", "type": "shop.item-added"}
    | {"subject": "ann", "time": DAY, "data": {"item": "tea"}},
    "fhir": {"resourceType": "Condition", "id": "1", "subject": {"reference": "Patient/ann"}}
    | {"code": {"text": "tea"}, "onsetDateTime": DAY},
    "segment": {"type": "track", "event": "Product Added", "userId": "ann", "timestamp": DAY}
    | {"properties": {"sku": "tea"}},
    "ga4": {"event_name": "add_to_cart", "user_id": "ann", "event_timestamp": 86_400_000_000}
    | {"items": [{"item_id": "tea"}]},
    "omop": {"person_id": "ann", "drug_concept_id": "tea", "drug_exposure_start_date": DAY},
    "sdtm": {"USUBJID": "ann", "CMDECOD": "tea", "CMSTDTC": DAY},
}
TEXT_SAMPLES = {"hl7v2": b"MSH|^~\\&|||||19700102||ADT^A08\rPID|||ann\rDG1|1||tea"}
TABLES = {
    "rows": ("order,item\n1,tea\n1,jam\n2,jam\n", [["tea", "jam"], ["jam"]]),
    "baskets": ("tea,jam\njam\n", [["tea", "jam"], ["jam"]]),
    "one-hot": ("tea,jam\n1,1\n0,1\n", [["tea", "jam"], ["jam"]]),
    "attributes": ("size,hue\nbig,red\n", [["size=big", "hue=red"]]),
}
every_format = pytest.mark.parametrize("name", SAMPLES | TEXT_SAMPLES)
every_json_format = pytest.mark.parametrize("name", SAMPLES)


def sample_of(name):
    return (SAMPLES | TEXT_SAMPLES)[name]


def profiles_of(name):
    """Those that read the format."""
    return [each for each, own in FEEDS_BY_PROFILE.items() if name in own] or [*FEEDS_BY_PROFILE]


def format_named(name):
    return resolve_name(FEEDS[name])(Settings().changed(profile=profiles_of(name)[0]).inputs)


def as_bytes(record):
    return record if isinstance(record, bytes) else json.dumps(record).encode()


def decode(record, **settings):
    settings = {"profile": profiles_of(settings.get("format"))[0]} | settings
    return FeedDecoder(Settings().changed(**settings).inputs).decode(as_bytes(record))


def test_everything_registered_has_a_sample_and_can_be_chosen():
    assert SAMPLES.keys() | TEXT_SAMPLES.keys() == FEEDS.keys()
    choices = get_type_hints(FileSettings)["layout"]
    assert TABLES.keys() == LAYOUTS.keys() == set(get_args(choices)) - {"auto"}


@every_json_format
def test_a_format_recognises_only_its_own_records(name):
    recognises = format_named(name).recognises
    assert [other for other, record in SAMPLES.items() if recognises(record)] == [name]
    assert not recognises(add("tea")) and not recognises({})


@every_format
def test_the_sample_gives_its_event_whether_recognised_or_named(name):
    for chosen, profile in product(("auto", name), profiles_of(name)):
        event, *_ = decode(sample_of(name), format=chosen, profile=profile)
        assert (event.type, event.subject, event.item) == (ADDED, "ann", "tea")
        assert event.time == 86_400_000


@every_format
def test_under_another_profile_a_record_or_a_file_names_the_right_one(read, name):
    for profile in FEEDS_BY_PROFILE.keys() - profiles_of(name):
        cure = f"--profile {profiles_of(name)[0]}"
        (refusal,) = decode(sample_of(name), profile=profile)
        assert cure in refusal.detail
        with pytest.raises(InputError, match=cure):
            read(as_bytes(sample_of(name)), profile=profile)


def test_a_clinical_table_in_a_shop_gets_a_warning_and_a_shops_own_does_not(read):
    assert read("person_id,drug_concept_id\n1,7\n").said("--profile clinical")
    for content in "person_id,item\n1,tea\n", '{"person_id": 1, "item": "tea"}':
        found = read(content)
        assert found.items == [["tea"]] and not found.said("--profile")


def test_a_field_that_a_domain_names_comes_from_its_column(read, monkeypatch):
    monkeypatch.setattr(ShopSources, "fields", ("quantity", "store"))
    for content in "order,item,Store\n1,tea,A\n", "user,action,item,store\n7,add_to_cart,tea,A\n":
        assert read(content).events[0].store == "A"
    too_long = read(f"order,item,store\n1,tea,A\n2,jam,{'B' * 300}\n")
    assert too_long.items == [["tea"]] and len(too_long.refused) == 1


def test_the_default_sources_read_a_table_as_baskets(read, monkeypatch):
    monkeypatch.setattr(Baskets, "sources_class", Domain.sources_class)
    found = read("order,customer,item,qty\n1,Guest,tea,2\n2,Guest,jam,1\n2,Guest,ham,-1\n")
    assert found.baskets == {("Guest", "1"): ["tea"], ("Guest", "2"): ["jam"]}
    assert [event.type for event in found.events] == [ADDED, CLOSED] * 2


def test_the_feed_in_the_docs_is_one_file_and_one_line(read, monkeypatch, tmp_path):
    page = (ROOT / "docs/add-a-feed.md").read_text(encoding="utf-8")
    (tmp_path / "till.py").write_text(dedent(page.split("```python\n")[1].split("```")[0]))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FEEDS_BY_PROFILE["retail"], "till", "till:Till")
    found = read('{"till": 4, "card": "ann", "scanned": "tea"}\n{"till": 4}')
    assert found.baskets == {("ann", None): ["tea"]}
    assert [reason for reason, _ in found.refused] == ["missing-field"]


def test_a_rows_date_that_can_be_read_two_ways_needs_the_flag():
    row = SAMPLES["sdtm"] | {"CMSTDTC": "02/01/1970"}
    assert "--date-order" in decode(row, format="sdtm")[0].detail
    days = [decode(row, format="sdtm", date_order=o)[0].time / 86_400_000 for o in ("dmy", "mdy")]
    assert days == [1, 31]


@every_format
def test_reading_changes_neither_the_record_nor_the_format(name):
    events_in = format_named(name).events_in
    record = copy.deepcopy(sample_of(name))
    assert list(events_in(record)) == list(events_in(record))
    assert record == sample_of(name)


@pytest.mark.parametrize("name", TEXT_SAMPLES)
def test_a_text_format_claims_no_json_and_survives_being_cut_short(name):
    recognises = format_named(name).recognises
    assert not any(recognises(json.dumps(each).encode()) for each in SAMPLES.values())
    sample = TEXT_SAMPLES[name]
    assert all(decode(sample[:length], format=name) for length in range(len(sample)))


@every_json_format
def test_a_damaged_record_never_raises_or_vanishes(name):
    sample = SAMPLES[name]
    for field in sample:
        assert decode({key: sample[key] for key in sample if key != field}, format=name)
        for value in (None, "", -1, 1e300, True, [], [None], {"a": {}}):
            assert decode(sample | {field: value}, format=name)


@every_format
def test_naming_a_format_admits_native_events_and_refuses_strangers(name):
    assert isinstance(decode(add("tea"), format=name), Event)
    assert [type(each) for each in decode({"colour": "red"}, format=name)] == [Refusal]


@every_format
@pytest.mark.parametrize(
    ("limit", "reason"), [("max_id_bytes", "invalid-field"), ("max_event_bytes", "too-large")]
)
def test_a_format_is_held_to_the_limits(name, limit, reason):
    assert {each.reason for each in decode(sample_of(name), format=name, **{limit: 2})} == {reason}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_the_baskets_of_its_sample(read, name):
    content, baskets = TABLES[name]
    assert read(content, layout=name).items == baskets
