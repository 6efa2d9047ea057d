"""Every setting, declared once. Flags, environment variables and TOML keys all derive from here."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from nextevent.errors import SettingsError

_MILLISECONDS = {"s": 1_000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_MILLISECONDS |= {"w": 7 * _MILLISECONDS["d"], "y": 365 * _MILLISECONDS["d"]}
_DURATION = r"^[1-9]\d{0,10}[smhdwy]$"
_TOPIC = r"^[A-Za-z0-9._-]{1,200}$"


class Group(StrEnum):
    """Which commands offer a setting as a flag, and its heading in their help."""

    MODEL = "Model"
    RULES = "Rule families"
    PROFILE = "Feeds and profile"
    LIMITS = "Limits"
    FILES = "Input files"
    KAFKA = "Kafka"
    SECURITY = "Kafka security"
    WORKER = "Worker"
    SERVER = "HTTP server"


def _about(group: Group, description: str) -> Meta:
    return Meta(description=description, extra={"group": group})


def _accepts(wanted: str, **constraints: Any) -> Meta:
    return Meta(title=wanted, **constraints)


Count = Annotated[int, _accepts("a whole number, 1 or more", ge=1, le=2**31 - 1)]
Weight = Annotated[float, _accepts("a number from 0 to 1e9", ge=0, le=1e9)]
Duration = Annotated[str, _accepts("a duration such as 30s, 15m, 12h or 14d", pattern=_DURATION)]
Topic = Annotated[str, _accepts("made of letters, digits, '.', '_' and '-'", pattern=_TOPIC)]
Port = Annotated[int, _accepts("a port from 0 to 65535", ge=0, le=65535)]
Positive = Annotated[float, _accepts("a number above 0", gt=0, le=1e9)]
Share = Annotated[float, _accepts("a number from 0 to 1", ge=0, le=1)]
Name = Annotated[str, _accepts("an item, or category:NAME", min_length=1)]
CategoryLimit = Annotated[str, _accepts("CATEGORY=N, with N from 0 to 3", pattern=r"^.+=[0-3]$")]
Origin = Annotated[
    str, _accepts("an origin such as https://shop.example", pattern=r"^(\*|https?://[^/\s]+/?)$")
]
ModelName = Literal["adjusted-confidence", "min-support", "support", "blend"]
PriorName = Literal["none", "collaborative", "revenue", "recency"]

CATEGORY = "category:"
AUTO_KS, FIRST_K = (0.5, 1, 2, 5, 10, 20, 50), 5
_SHADOWED = ("model", "k", "theta", "prior", "half_life", "max_left")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Build one with `configuration.load_settings`, which checks the values."""

    model: Annotated[ModelName, _about(Group.MODEL, "How rules are scored.")] = (
        "adjusted-confidence"
    )
    k: Annotated[
        Weight | Literal["auto"],
        _about(Group.MODEL, "K in #(a and b) / (#a + K), or auto. Larger favours more evidence."),
    ] = 5.0
    theta: Annotated[
        Count, _about(Group.MODEL, "The least #a that min-support accepts for a rule.")
    ] = 2
    top: Annotated[
        Annotated[int, _accepts("a whole number from 1 to 1000", ge=1, le=1000)],
        _about(Group.MODEL, "Items in a list."),
    ] = 5
    prior: Annotated[PriorName, _about(Group.MODEL, "What a rule is worth before evidence.")] = (
        "collaborative"
    )
    min_score: Annotated[Share, _about(Group.MODEL, "An item that scores less is not listed.")] = (
        0.0
    )
    shadow: Annotated[
        tuple[str, ...], _about(Group.MODEL, "Also score this model, such as k=1 or support.")
    ] = ()
    holdout: Annotated[
        Share, _about(Group.MODEL, "The share of subjects who are scored but shown nothing.")
    ] = 0.0
    catalogue: Annotated[
        str | None, _about(Group.MODEL, "A table of item, name, category, price and available.")
    ] = None
    classifier: Annotated[
        str | None, _about(Group.MODEL, "A saved basket model. Each change of class is flagged.")
    ] = None
    block: Annotated[
        tuple[Name, ...], _about(Group.MODEL, "Never list this item or category:NAME.")
    ] = ()

    directed: Annotated[
        bool, _about(Group.RULES, "Count b only where it was added after all of a.")
    ] = False
    max_left: Annotated[
        Annotated[int, _accepts("1, 2 or 3", ge=1, le=3)],
        _about(Group.RULES, "The most items on the left of a rule."),
    ] = 1
    category_left: Annotated[
        tuple[CategoryLimit, ...], _about(Group.RULES, "CATEGORY=N: the most of its items there.")
    ] = ()
    frequent: Annotated[
        Annotated[int, _accepts("a whole number, 0 or more", ge=0, le=2**31 - 1)],
        _about(Group.RULES, "Use only left sides that are in this many of the subject's baskets."),
    ] = 0
    negate: Annotated[
        tuple[Name, ...], _about(Group.RULES, "Rules may require this item or category be absent.")
    ] = ()
    veto: Annotated[
        tuple[Name, ...], _about(Group.RULES, "Rules may withhold this item or category.")
    ] = ()
    half_life: Annotated[
        Positive | None, _about(Group.RULES, "A basket's weight halves every so many baskets.")
    ] = None
    recency_window: Annotated[
        Count, _about(Group.RULES, "The recency prior counts this many latest baskets.")
    ] = 10
    revenue_strength: Annotated[
        Share, _about(Group.RULES, "The revenue prior of the dearest item.")
    ] = 0.1
    losses: Annotated[bool, _about(Group.RULES, "Also report the margin losses.")] = False
    reference_k: Annotated[Weight, _about(Group.RULES, "The K that measures margins.")] = 0.0
    gamma: Annotated[Positive, _about(Group.RULES, "The margin that costs nothing.")] = 1.0

    format: Annotated[
        Literal["auto", "native", "segment", "ga4", "cloudevents", "fhir", "omop", "sdtm"],
        _about(Group.PROFILE, "What wrote the records. auto goes by each record's fields."),
    ] = "auto"
    profile: Annotated[
        Literal["retail", "clinical"], _about(Group.PROFILE, "clinical predicts along timelines.")
    ] = "retail"
    visits: Annotated[
        bool, _about(Group.PROFILE, "Clinical: predict what else is in this visit instead.")
    ] = False
    horizon: Annotated[
        Duration | None, _about(Group.PROFILE, "Clinical: how much later an event may follow.")
    ] = None
    predict: Annotated[
        tuple[Name, ...], _about(Group.PROFILE, "Clinical: only this category, such as condition.")
    ] = ()
    min_subjects: Annotated[
        Count, _about(Group.PROFILE, "Clinical: the least patients behind a population rule.")
    ] = 5
    roll_up: Annotated[
        str | None, _about(Group.PROFILE, "Clinical: a table of codes and their groups.")
    ] = None

    max_event_bytes: Annotated[Count, _about(Group.LIMITS, "A larger event is rejected.")] = 262_144
    max_event_depth: Annotated[
        Count, _about(Group.LIMITS, "An event with deeper JSON is rejected.")
    ] = 32
    max_bundle_bytes: Annotated[
        Count, _about(Group.LIMITS, "A larger FHIR Bundle is rejected.")
    ] = 2**26
    max_unzipped_mb: Annotated[
        Count, _about(Group.LIMITS, "A zip or xlsx file that expands to more is refused.")
    ] = 1_000
    max_id_bytes: Annotated[
        Count, _about(Group.LIMITS, "An event with a longer identifier is rejected.")
    ] = 256
    max_basket_items: Annotated[
        Count, _about(Group.LIMITS, "Distinct items in a basket; a further add is rejected.")
    ] = 2_000
    max_population_basket: Annotated[
        Count, _about(Group.LIMITS, "A basket with more items is learned for its subject only.")
    ] = 600
    max_row_pairs: Annotated[
        Count | None, _about(Group.LIMITS, "Population pairs per item; the rarest are pruned.")
    ] = None
    max_partners: Annotated[
        Count, _about(Group.LIMITS, "A longer left side lies within this many earlier adds.")
    ] = 64
    max_open_baskets: Annotated[
        Count, _about(Group.LIMITS, "Open baskets per subject; the longest idle is abandoned.")
    ] = 20
    max_history: Annotated[
        Count, _about(Group.LIMITS, "Closed baskets per subject; the oldest leaves.")
    ] = 2_000
    max_event_ids: Annotated[
        Count, _about(Group.LIMITS, "Event ids kept per subject, to recognise repeats.")
    ] = 1_000
    abandon_after: Annotated[
        Duration, _about(Group.LIMITS, "An open basket idle this long is abandoned.")
    ] = "14d"
    forget_after: Annotated[
        Duration | None, _about(Group.LIMITS, "A subject idle this long is erased.")
    ] = None
    cache_mb: Annotated[
        Count, _about(Group.LIMITS, "Memory for state; cold subjects are read back from disk.")
    ] = 512

    subject_col: Annotated[str | None, _about(Group.FILES, "The subject's column.")] = None
    basket_col: Annotated[str | None, _about(Group.FILES, "The basket's column.")] = None
    item_col: Annotated[str | None, _about(Group.FILES, "The item's column.")] = None
    time_col: Annotated[str | None, _about(Group.FILES, "The time's column.")] = None
    position_col: Annotated[str | None, _about(Group.FILES, "Orders a basket's items.")] = None
    quantity_col: Annotated[str | None, _about(Group.FILES, "At 0 or less, a return.")] = None
    layout: Annotated[
        Literal["auto", "rows", "baskets", "one-hot", "attributes"],
        _about(Group.FILES, "One row per item, one basket a line, a matrix, or column=value."),
    ] = "auto"
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _about(Group.FILES, "For dates such as 03/04/2024.")
    ] = None
    sheet: Annotated[str | None, _about(Group.FILES, "Of a workbook. Default: the longest.")] = None
    shuffle: Annotated[
        bool, _about(Group.FILES, "Shuffle the items of a table's baskets, the same way each time.")
    ] = False

    broker: Annotated[
        str, _about(Group.KAFKA, "HOST:PORT of a broker; separate several with commas.")
    ] = "127.0.0.1:9092"
    prefix: Annotated[Topic, _about(Group.KAFKA, "Starts the name of every topic.")] = "nextevent"
    partitions: Annotated[
        Count | None,
        _about(Group.KAFKA, "Partitions of new topics. Default: as the events topic, or 4."),
    ] = None
    replication: Annotated[
        Count | None, _about(Group.KAFKA, "Replicas of new topics. Default: one a broker, up to 3.")
    ] = None
    compression: Annotated[
        Literal["none", "lz4", "zstd", "snappy", "gzip"], _about(Group.KAFKA, "For what is sent.")
    ] = "snappy"
    events_topic: Annotated[
        tuple[Topic, ...], _about(Group.KAFKA, "Input topics. Default: PREFIX.events.")
    ] = ()
    recommendations_topic: Annotated[
        Topic | None, _about(Group.KAFKA, "Default: PREFIX.recommendations.")
    ] = None
    accuracy_topic: Annotated[Topic | None, _about(Group.KAFKA, "Default: PREFIX.accuracy.")] = None
    totals_topic: Annotated[Topic | None, _about(Group.KAFKA, "Default: PREFIX.totals.")] = None
    rejected_topic: Annotated[Topic | None, _about(Group.KAFKA, "Default: PREFIX.rejected.")] = None
    flags_topic: Annotated[Topic | None, _about(Group.KAFKA, "Default: PREFIX.flags.")] = None
    catalogue_topic: Annotated[Topic | None, _about(Group.KAFKA, "Default: PREFIX.catalogue.")] = (
        None
    )

    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"] | None,
        _about(Group.SECURITY, "Default: SASL_SSL given a username, SSL given a tls file."),
    ] = None
    tls_ca: Annotated[
        str | None, _about(Group.SECURITY, "A PEM file of authorities. Default: the system's.")
    ] = None
    tls_cert: Annotated[
        str | None, _about(Group.SECURITY, "A PEM certificate, for a broker that asks for one.")
    ] = None
    tls_key: Annotated[str | None, _about(Group.SECURITY, "Its unencrypted PEM key.")] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], _about(Group.SECURITY, "For SASL.")
    ] = "PLAIN"
    sasl_username: Annotated[str | None, _about(Group.SECURITY, "For SASL.")] = None
    sasl_password_file: Annotated[
        str | None, _about(Group.SECURITY, "Holds the password. Or set NEXTEVENT_SASL_PASSWORD.")
    ] = None

    commit_ms: Annotated[
        Count, _about(Group.WORKER, "The least time between commits. More costs less CPU.")
    ] = 20
    advertise: Annotated[
        Origin | None,
        _about(Group.WORKER, "Where other workers reach this one. Default: its host and port."),
    ] = None
    keep_unowned: Annotated[
        Duration, _about(Group.WORKER, "How long the store of a partition that has moved is kept.")
    ] = "10m"
    log_format: Annotated[
        Literal["auto", "json", "text"],
        _about(Group.WORKER, "auto is text on a terminal, else JSON."),
    ] = "auto"
    log_level: Annotated[
        Literal["info", "warning", "error"], _about(Group.WORKER, "The least that is logged.")
    ] = "info"
    session_timeout: Annotated[
        Duration, _about(Group.WORKER, "A worker silent this long loses its partitions.")
    ] = "10s"
    stall_timeout: Annotated[
        Duration, _about(Group.WORKER, "With no progress for this long, /healthz fails.")
    ] = "60s"

    host: Annotated[str, _about(Group.SERVER, "The address to listen on.")] = "127.0.0.1"
    port: Annotated[
        Port | None, _about(Group.SERVER, "Default: 8066, or any free port if that is taken.")
    ] = None
    no_auth: Annotated[
        bool, _about(Group.SERVER, "Listen beyond this machine without a token.")
    ] = False
    read_token_file: Annotated[
        str | None,
        _about(Group.SERVER, "Holds the token for reading. Or set NEXTEVENT_READ_TOKEN."),
    ] = None
    admin_token_file: Annotated[
        str | None, _about(Group.SERVER, "Holds the token for all. Or set NEXTEVENT_ADMIN_TOKEN.")
    ] = None
    cors_origin: Annotated[
        tuple[Origin, ...], _about(Group.SERVER, "Let pages from this origin call the API.")
    ] = ()
    max_body_bytes: Annotated[Count, _about(Group.SERVER, "A larger request is refused.")] = 2**22
    max_queued_bytes: Annotated[
        Count, _about(Group.SERVER, "Past this much waiting to be written, writes are refused.")
    ] = 2**25

    @property
    def is_timeline(self) -> bool:
        return self.profile == "clinical" and not self.visits

    @property
    def least_backing(self) -> int:
        """The least count of a population rule that may be used or shown."""
        return self.min_subjects if self.profile == "clinical" else 1

    def models(self) -> dict[str, "Settings"]:
        """The serving model, and then the shadows, by name."""
        main = msgspec.structs.replace(self, k=FIRST_K) if self.k == "auto" else self
        names = [*(f"k={k}" for k in AUTO_KS if self.k == "auto"), *self.shadow]
        return {"main": main} | {name: _shadow(main, name) for name in names}


class Option(NamedTuple):
    """One setting, as a flag or a page of docs needs it."""

    name: str
    type: Any
    default: Any
    group: Group
    description: str
    wanted: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def repeats(self) -> bool:
        return isinstance(self.default, tuple)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation):
        yield from _parts(part)


def _describe(field: msgspec.structs.FieldInfo) -> Option:
    parts = list(_parts(field.type))
    metas = [part for part in parts if isinstance(part, Meta)]
    about = next(meta for meta in metas if meta.extra)
    wanted = [meta.title for meta in metas if meta.title]
    wanted += [
        "one of " * (len(get_args(p)) > 1) + ", ".join(get_args(p))
        for p in parts
        if get_origin(p) is Literal
    ]
    wanted.append("true or false" if bool in parts else "text")
    assert about.extra and about.description
    group = about.extra["group"]
    return Option(
        field.name,
        field.type,
        field.default,
        group,
        about.description,
        " or ".join(wanted[:-1] or wanted),
    )


OPTIONS = {field.name: _describe(field) for field in msgspec.structs.fields(Settings)}


def milliseconds(duration: str) -> int:
    """
    >>> milliseconds("2m")
    120000
    """
    return int(duration[:-1]) * _MILLISECONDS[duration[-1]]


def _shadow(main: Settings, name: str) -> Settings:
    """`name` is such as "k=1", "support" or "min-support theta=3"."""
    changes = {}
    for term in re.split(r"[\s,]+", name.strip()):
        key, _, value = (term if "=" in term else f"model={term}").partition("=")
        key = key.replace("-", "_")
        if key not in _SHADOWED or value == "auto":
            raise SettingsError(
                f"--shadow cannot be {name!r}. Give fixed values for {', '.join(_SHADOWED)}, "
                "such as 'min-support theta=3'."
            )
        changes[key] = checked(OPTIONS[key], value, f"--shadow {name!r}: {key}")
    return msgspec.structs.replace(main, **changes)


def _as_number(option: Option, value: object) -> object:
    """Where text is allowed too, msgspec would not read "5" as a number."""
    if option.name == "k" and isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def checked(option: Option, value: object, place: str) -> Any:
    if option.repeats and isinstance(value, str):
        value = re.split(r"\s*,\s*", value.strip())
    try:
        converted = msgspec.convert(_as_number(option, value), option.type, strict=False)
        if not (isinstance(converted, float) and math.isnan(converted)):
            return converted
    except msgspec.ValidationError:
        pass
    raise SettingsError(f"{place} cannot be {value!r}. It must be {option.wanted}.")
