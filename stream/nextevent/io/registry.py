"""Every feed format and table layout that a setting can name, and the class that implements it.

Classes are given by name and imported on demand, because `--help` and the settings' checks read
these tables and must not wait for the readers. Order matters: the first class that recognises its
input gets it. docs/inputs.md shows how to add a line.
"""

from pkgutil import resolve_name
from typing import Any

# Formats that name themselves in a field come before those that are known by their user's id.
FORMATS = {
    "cloudevents": "nextevent.io.feeds.cloudevents:CloudEvents",
    "fhir": "nextevent.timelines.sources.fhir:Fhir",
    "segment": "nextevent.baskets.sources.segment:Segment",
    "ga4": "nextevent.baskets.sources.ga4:Ga4",
    "omop": "nextevent.timelines.sources.omop:Omop",
    "sdtm": "nextevent.timelines.sources.sdtm:Sdtm",
    "hl7v2": "nextevent.timelines.sources.hl7v2:Hl7v2",
}

# A matrix may have a column called "item", and almost anything can be read as baskets.
LAYOUTS = {
    "one-hot": "nextevent.io.tables.layouts.one_hot:OneHot",
    "rows": "nextevent.io.tables.layouts.rows:ItemPerRow",
    "baskets": "nextevent.io.tables.layouts.baskets:BasketPerLine",
    "attributes": "nextevent.io.tables.layouts.attributes:Attributes",
}


def format_class(name: str) -> Any:
    return resolve_name(FORMATS[name])


def layout_class(name: str) -> Any:
    return resolve_name(LAYOUTS[name])
