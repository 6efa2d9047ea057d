"""Every feed that `--format` can name, and its `Format` class, as package.module:Name.

The classes are imported on demand, so that `--help` need not wait for the readers. The first that
recognises a record gets it, so those that name themselves in a field come before those that are
known by their user's id. docs/inputs.md shows how to add a line.
"""

COMMON_FEEDS = {"cloudevents": "nextevent.io.feeds.cloudevents:CloudEvents"}

FEEDS_BY_PROFILE = {
    "retail": {
        "segment": "nextevent.baskets.sources.segment:Segment",
        "ga4": "nextevent.baskets.sources.ga4:Ga4",
    },
    "clinical": {
        "fhir": "nextevent.timelines.sources.fhir:Fhir",
        "omop": "nextevent.timelines.sources.omop:Omop",
        "sdtm": "nextevent.timelines.sources.sdtm:Sdtm",
        "hl7v2": "nextevent.timelines.sources.hl7v2:Hl7v2",
    },
}

FEEDS = COMMON_FEEDS | {n: path for each in FEEDS_BY_PROFILE.values() for n, path in each.items()}
