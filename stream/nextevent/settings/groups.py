"""Every setting, declared once, in the group of the code that reads it.

A field's name is its flag, its environment variable, its TOML key and its keyword, so names are
unique across the groups and never change. Code takes the group that it needs, not all of them.
"""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from msgspec import Struct

from nextevent.core.models.registry import DOMAINS, MODELS, PLACEMENTS, PRIORS
from nextevent.settings.feeds import FEEDS
from nextevent.settings.mappings import FieldMapping
from nextevent.settings.values import (
    ArmText,
    CategoryLimit,
    Count,
    CountOrZero,
    Duration,
    ItemOrCategory,
    LeftSideLength,
    ListLength,
    Origin,
    Port,
    Positive,
    Proportion,
    SaslExtension,
    TokenUrl,
    Topic,
    Weight,
    about,
    accepts,
)

if TYPE_CHECKING:
    FormatName = str
    ModelName = str
    PlacementName = str
    PriorName = str
    ProfileName = str
else:
    FormatName = Literal[("auto", "native", *FEEDS)]
    ModelName = Annotated[
        str,
        accepts(
            f"one of {', '.join(MODELS)}, or your own as package.module:Name",
            pattern=rf"^({'|'.join(MODELS)}|[\w.]+:[\w.]+)\Z",
        ),
    ]
    PlacementName = Literal[tuple(PLACEMENTS)]
    PriorName = Literal[tuple(PRIORS)]
    ProfileName = Literal[tuple(name for name in DOMAINS if " " not in name)]


class Group(Struct, frozen=True):
    heading: ClassVar[str]
    """Stands over the group's flags, in a command's help and in the docs."""


class ModelSettings(Group, frozen=True, kw_only=True, omit_defaults=True):
    """How one model ranks. A shadow is a copy of these with a few changed.

    The totals store the serving model's, less the defaults. So no default here may ever change.
    """

    heading = "Model"

    model: Annotated[ModelName, about("What ranks the items.")] = "adjusted-confidence"
    k: Annotated[
        Weight | Literal["auto"],
        about("K in #(a and b) / (#a + K), or auto. Larger favours more evidence."),
    ] = 5.0
    theta: Annotated[Count, about("The least #a that min-support accepts for a rule.")] = 2
    top: Annotated[ListLength, about("Items in a list.")] = 5
    prior: Annotated[PriorName, about("What a rule is worth before evidence.")] = "collaborative"
    min_score: Annotated[Proportion, about("An item that scores less is not listed.")] = 0.0
    directed: Annotated[bool, about("Count b only where it was added after all of a.")] = False
    max_left: Annotated[LeftSideLength, about("The most items on the left of a rule.")] = 1
    max_partners: Annotated[
        Count, about("A longer left side lies within this many earlier adds.")
    ] = 64
    category_left: Annotated[
        tuple[CategoryLimit, ...], about("CATEGORY=N: the most of its items there.")
    ] = ()
    frequent: Annotated[
        CountOrZero, about("Use only left sides that are in this many of the subject's baskets.")
    ] = 0
    negate: Annotated[
        tuple[ItemOrCategory, ...], about("Rules may require this item or category be absent.")
    ] = ()
    veto: Annotated[
        tuple[ItemOrCategory, ...], about("Rules may withhold this item or category.")
    ] = ()
    half_life: Annotated[
        Positive | None, about("A basket's weight halves every so many baskets.")
    ] = None
    recency_window: Annotated[
        Count, about("The recency prior counts this many latest baskets.")
    ] = 10
    revenue_strength: Annotated[Proportion, about("The revenue prior of the dearest item.")] = 0.1


class EvaluationSettings(Group, frozen=True, kw_only=True):
    """What is measured beside the serving model's accuracy."""

    heading = "Evaluation"

    shadow: Annotated[tuple[str, ...], about("Also score this model, such as k=1 or support.")] = ()
    holdout: Annotated[
        Proportion, about("The share of subjects who are scored but shown nothing.")
    ] = 0.0
    arm: Annotated[
        tuple[ArmText, ...], about("NAME=SHARE:MODEL: serve this model to a share of the subjects.")
    ] = ()
    score_placement: Annotated[
        tuple[PlacementName, ...],
        about("Learn and score this placement always, not only while it is asked for."),
    ] = ()
    losses: Annotated[bool, about("Also report the margin losses.")] = False
    reference_k: Annotated[Weight, about("The K that measures margins.")] = 0.0
    gamma: Annotated[Positive, about("The margin that costs nothing.")] = 1.0


class ItemSettings(Group, frozen=True, kw_only=True):
    """What is known of items apart from the baskets."""

    heading = "Catalogue and flags"

    catalogue: Annotated[
        str | None, about("A table of item, name, category, price, available and store.")
    ] = None
    block: Annotated[
        tuple[ItemOrCategory, ...], about("Never list this item or category:NAME.")
    ] = ()
    sensitive: Annotated[
        tuple[ItemOrCategory, ...],
        about("Never name this item or category:NAME in a sentence, nor offer it unasked."),
    ] = ()
    sentences: Annotated[str | None, about("A TOML file of your own sentences for shoppers.")] = (
        None
    )
    classifier: Annotated[
        str | None, about("A saved basket model. Each change of class is flagged.")
    ] = None


class SubjectSettings(Group, frozen=True, kw_only=True):
    """What kind of subject the events are about: shoppers, or patients."""

    heading = "Profile"

    profile: Annotated[ProfileName, about("clinical predicts along timelines.")] = "retail"
    visits: Annotated[bool, about("Clinical: predict what else is in this visit instead.")] = False
    horizon: Annotated[Duration | None, about("Clinical: how much later an event may follow.")] = (
        None
    )
    predict: Annotated[
        tuple[ItemOrCategory, ...], about("Clinical: only this category, such as condition.")
    ] = ()
    min_subjects: Annotated[
        Count, about("Clinical: the least patients behind a population rule.")
    ] = 5
    roll_up: Annotated[str | None, about("Clinical: a table of codes and their groups.")] = None


class RecordSettings(Group, frozen=True, kw_only=True):
    """How one record of a topic, a file or a request is read."""

    heading = "Records"

    format: Annotated[
        FormatName,
        about("What wrote the records. auto goes by each record's fields."),
    ] = "auto"
    mapping: Annotated[
        tuple[FieldMapping, ...],
        about("Where your own records keep each field: a table of the config file, or JSON."),
    ] = ()
    max_event_bytes: Annotated[Count, about("A larger event is rejected.")] = 262_144
    max_event_depth: Annotated[Count, about("An event with deeper JSON is rejected.")] = 32
    max_bundle_bytes: Annotated[Count, about("A larger FHIR Bundle is rejected.")] = 2**26
    max_id_bytes: Annotated[Count, about("An event with a longer identifier is rejected.")] = 256


class RegistrySettings(Group, frozen=True, kw_only=True):
    """Where the schemas of a topic's Avro, Protobuf and JSON Schema records are."""

    heading = "Schema registry"

    schema_registry: Annotated[str | None, about("Its URL; separate several with commas.")] = None
    schema_registry_username: Annotated[str | None, about("A user, or an API key.")] = None
    schema_registry_password_file: Annotated[
        str | None, about("Holds the password. Or set NEXTEVENT_SCHEMA_REGISTRY_PASSWORD.")
    ] = None
    schema_registry_token_file: Annotated[
        str | None, about("Holds a bearer token. Or set NEXTEVENT_SCHEMA_REGISTRY_TOKEN.")
    ] = None
    schema_registry_ca: Annotated[str | None, about("A PEM file of authorities.")] = None


class Limits(Group, frozen=True, kw_only=True):
    """Bounds on what is kept, so that no subject or basket can grow without end."""

    heading = "Limits"

    max_basket_items: Annotated[
        Count, about("Distinct items in a basket; a further add is rejected.")
    ] = 2_000
    max_population_basket: Annotated[
        Count, about("A basket with more items is learned for its subject only.")
    ] = 600
    max_row_pairs: Annotated[
        Count | None, about("Population pairs per item; the rarest are pruned.")
    ] = None
    max_open_baskets: Annotated[
        Count, about("Open baskets per subject; the longest idle is abandoned.")
    ] = 20
    max_history: Annotated[Count, about("Closed baskets per subject; the oldest leaves.")] = 2_000
    max_event_ids: Annotated[Count, about("Event ids kept per subject, to recognise repeats.")] = (
        1_000
    )
    abandon_after: Annotated[Duration, about("An open basket idle this long is abandoned.")] = "14d"
    forget_after: Annotated[Duration | None, about("A subject idle this long is erased.")] = None
    keep_marks: Annotated[
        Duration | None,
        about(
            "How long a removed subject's old events are known. Default: 1y; if erased, for good."
        ),
    ] = None
    cache_mb: Annotated[
        Count, about("Memory for all state; what does not fit is read back from disk.")
    ] = 512


class FileSettings(Group, frozen=True, kw_only=True):
    """How a file is read, where its content does not say."""

    heading = "Input files"

    subject_col: Annotated[str | None, about("The subject's column.")] = None
    basket_col: Annotated[str | None, about("The basket's column.")] = None
    item_col: Annotated[str | None, about("The item's column.")] = None
    time_col: Annotated[str | None, about("The time's column.")] = None
    position_col: Annotated[str | None, about("Orders a basket's items.")] = None
    quantity_col: Annotated[str | None, about("How many. At 0 or less, a return.")] = None
    layout: Annotated[
        Literal["auto", "rows", "baskets", "one-hot", "attributes"],
        about("One row per item, one basket a line, a matrix, or column=value."),
    ] = "auto"
    date_order: Annotated[Literal["dmy", "mdy"] | None, about("For dates such as 03/04/2024.")] = (
        None
    )
    decimal: Annotated[
        Literal["point", "comma"] | None, about("The decimal mark, for numbers such as 1,250.")
    ] = None
    encoding: Annotated[
        str | None, about("Such as cp1251 or gbk. Default: UTF-8, UTF-16 or Windows-1252.")
    ] = None
    sheet: Annotated[str | None, about("Of a workbook. Default: the longest.")] = None
    shuffle: Annotated[
        bool, about("Shuffle the items of a table's baskets, the same way each time.")
    ] = False
    max_unzipped_mb: Annotated[
        Count | None,
        about(
            "A file that unpacks to more is refused. Default: 1,000, or for gzip and Parquet "
            "100 times the file's size if that is more."
        ),
    ] = None


class OutputSettings(Group, frozen=True, kw_only=True):
    """What a worker or `replay` writes, beside its usual records."""

    heading = "Outputs"

    risk_assessments: Annotated[
        bool, about("Clinical: also write each list as a FHIR RiskAssessment.")
    ] = False


class KafkaSettings(Group, frozen=True, kw_only=True):
    """Which pipeline: its broker and its topics."""

    heading = "Kafka"

    broker: Annotated[str, about("HOST:PORT of a broker; separate several with commas.")] = (
        "127.0.0.1:9092"
    )
    prefix: Annotated[Topic, about("Starts the name of every topic.")] = "nextevent"
    partitions: Annotated[
        Count | None, about("Partitions of new topics. Default: as the events topic, or 4.")
    ] = None
    replication: Annotated[
        Count | None, about("Replicas of new topics. Default: one a broker, up to 3.")
    ] = None
    compression: Annotated[
        Literal["none", "lz4", "zstd", "snappy", "gzip"], about("For what is sent.")
    ] = "snappy"
    events_topic: Annotated[tuple[Topic, ...], about("Input topics. Default: PREFIX.events.")] = ()
    recommendations_topic: Annotated[Topic | None, about("Default: PREFIX.recommendations.")] = None
    accuracy_topic: Annotated[Topic | None, about("Default: PREFIX.accuracy.")] = None
    totals_topic: Annotated[Topic | None, about("Default: PREFIX.totals.")] = None
    rejected_topic: Annotated[Topic | None, about("Default: PREFIX.rejected.")] = None
    flags_topic: Annotated[Topic | None, about("Default: PREFIX.flags.")] = None
    assessments_topic: Annotated[Topic | None, about("Default: PREFIX.assessments.")] = None
    catalogue_topic: Annotated[Topic | None, about("Default: PREFIX.catalogue.")] = None


class SecuritySettings(Group, frozen=True, kw_only=True):
    """How clients sign in to the broker. Secrets are no settings: see `loading.read_secret`."""

    heading = "Kafka security"

    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"] | None,
        about("Default: SASL_SSL given a username or tokens, SSL given a tls file."),
    ] = None
    tls_ca: Annotated[str | None, about("A PEM file of authorities. Default: the system's.")] = None
    tls_cert: Annotated[str | None, about("A PEM certificate, for a broker that asks for one.")] = (
        None
    )
    tls_key: Annotated[str | None, about("Its unencrypted PEM key.")] = None
    tls_lenient: Annotated[
        bool, about("Skip Python 3.13's strict X.509 checks, which many private authorities fail.")
    ] = False
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"],
        about("For SASL."),
    ] = "PLAIN"
    sasl_username: Annotated[str | None, about("For SASL. With a token URL, the client id.")] = None
    sasl_password_file: Annotated[
        str | None, about("Holds the password or client secret. Or set NEXTEVENT_SASL_PASSWORD.")
    ] = None
    oauth_token_url: Annotated[
        TokenUrl | None, about("For OAUTHBEARER: gives tokens for the client id and secret.")
    ] = None
    oauth_scope: Annotated[str | None, about("The scopes to ask it for, with spaces between.")] = (
        None
    )
    oauth_token_file: Annotated[
        str | None, about("For OAUTHBEARER: holds a token, which something else renews.")
    ] = None
    sasl_extension: Annotated[
        tuple[SaslExtension, ...], about("Sent with a token, such as logicalCluster=lkc-123.")
    ] = ()
    aws_region: Annotated[
        str | None, about("For AWS_MSK_IAM. Default: the one in the broker's name.")
    ] = None


class WorkerSettings(Group, frozen=True, kw_only=True):
    """How a worker commits, and when it counts as gone or stuck."""

    heading = "Worker"

    commit_ms: Annotated[Count, about("The least time between commits. More costs less CPU.")] = 20
    advertise: Annotated[
        Origin | None, about("Where other workers reach this one. Default: its host and port.")
    ] = None
    keep_unowned: Annotated[
        Duration, about("How long the store of a partition that has moved is kept.")
    ] = "10m"
    session_timeout: Annotated[
        Duration, about("A worker silent this long loses its partitions.")
    ] = "10s"
    stall_timeout: Annotated[Duration, about("With no progress for this long, /healthz fails.")] = (
        "60s"
    )


class LogSettings(Group, frozen=True, kw_only=True):
    """What a worker or a server logs."""

    heading = "Logs"

    log_level: Annotated[
        Literal["info", "warning", "error"], about("The least that is logged.")
    ] = "info"


class ServerSettings(Group, frozen=True, kw_only=True):
    """Where the API listens, and whom it lets in."""

    heading = "HTTP server"

    host: Annotated[str, about("The address to listen on.")] = "127.0.0.1"
    port: Annotated[Port | None, about("Default: 8066, or any free port if that is taken.")] = None
    no_auth: Annotated[bool, about("Listen beyond this machine without a token.")] = False
    read_token_file: Annotated[
        str | None, about("Holds the token for reading. Or set NEXTEVENT_READ_TOKEN.")
    ] = None
    write_token_file: Annotated[
        str | None, about("Holds the token for shoppers' events. Or set NEXTEVENT_WRITE_TOKEN.")
    ] = None
    admin_token_file: Annotated[
        str | None, about("Holds the token for all. Or set NEXTEVENT_ADMIN_TOKEN.")
    ] = None
    tokens_file: Annotated[str | None, about("Named tokens: NAME SCOPE TOKEN on each line.")] = None
    audit_file: Annotated[
        str | None, about("Append here who read or erased which subject, as JSON Lines.")
    ] = None
    backup_folder: Annotated[
        str | None, about("Where you keep backups. The dashboard and /metrics show the newest.")
    ] = None
    cors_origin: Annotated[
        tuple[Origin, ...], about("Let pages from this origin call the API.")
    ] = ()
    max_body_bytes: Annotated[Count, about("A larger request is refused.")] = 2**22
    max_queued_bytes: Annotated[
        Count, about("Past this much waiting to be written, writes are refused.")
    ] = 2**25
    max_connections: Annotated[
        Count, about("Past this many, a new connection closes a stalled or idle one.")
    ] = 4_096
    client_timeout: Annotated[
        Duration, about("A client that stalls this long in a request or its answer is cut off.")
    ] = "30s"
    idle_timeout: Annotated[
        Duration, about("A connection unused this long is closed. Keep it above your proxy's.")
    ] = "15m"
