"""Every setting, declared once, in the group of the code that reads it. `Settings` holds them all.

A field's name is its flag, its environment variable, its TOML key and its keyword, so names are
unique across the groups and never change. Its type is its check (see `values`). Its docstring is
what `--help` and docs/settings.md say of it, so write that for users.

Users see one flat list of names: see `options`. Where they name no model, `choosing` does.
"""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import asdict, replace

from nextevent.settings.choosing import fitting_model, model_for_shadow, usual_k_of
from nextevent.settings.mappings import FieldMapping
from nextevent.settings.registry import (
    DOMAINS,
    FEEDS,
    MODELS,
    PLACEMENTS,
    PRIORS,
    SEQUENTIAL,
)
from nextevent.settings.values import CATEGORY as CATEGORY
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
    accepts,
)
from nextevent.settings.values import milliseconds as milliseconds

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

    The totals store the serving model's, less the defaults. So to change a default here
    takes a step in `state/migrations.py`.
    """

    heading = "Model"

    model: ModelName = SEQUENTIAL
    """What ranks the items. For patients, and with --prior or a rule family, adjusted-confidence
    is the default."""
    k: Weight | Literal["auto"] | None = None
    """K in #(a and b) / (#a + K), or auto. Larger favours more evidence. By default 30 for
    sequential, and else 5."""
    theta: Count = 2
    """The least #a that min-support accepts for a rule."""
    top: ListLength = 5
    """Items in a list."""
    prior: PriorName = "collaborative"
    """What a rule is worth before evidence."""
    min_score: Proportion = 0.0
    """An item that scores less is not listed."""
    directed: bool = False
    """Count b only where it was added after all of a."""
    max_left: LeftSideLength = 1
    """The most items on the left of a rule."""
    max_partners: Count = 64
    """A longer left side lies within this many earlier adds."""
    category_left: tuple[CategoryLimit, ...] = ()
    """CATEGORY=N: the most of its items there."""
    frequent: CountOrZero = 0
    """Use only left sides that are in this many of the subject's baskets."""
    negate: tuple[ItemOrCategory, ...] = ()
    """Rules may require this item or category be absent."""
    veto: tuple[ItemOrCategory, ...] = ()
    """Rules may withhold this item or category."""
    half_life: Positive | None = None
    """A basket's weight halves every so many baskets. By default 20 for sequential."""
    recency_window: Count = 10
    """The recency prior counts this many latest baskets."""
    revenue_strength: Proportion = 0.1
    """The revenue prior of the dearest item."""

    @property
    def usual_k(self) -> float:
        return usual_k_of(self.model)

    @property
    def fixed_k(self) -> float:
        """The number that was given, or else the model's own."""
        return self.usual_k if self.k is None or self.k == "auto" else float(self.k)

    def changed(self, **values: Any) -> Self:
        """Those of a shadow or an arm, which differs from this model in these values.

        >>> ModelSettings().changed(prior="none").model
        'adjusted-confidence'
        """
        return replace(self, **{"model": model_for_shadow(self.model, values)} | values)


class EvaluationSettings(Group, frozen=True, kw_only=True):
    """What is measured beside the serving model's accuracy."""

    heading = "Evaluation"

    shadow: tuple[str, ...] = ()
    """Also score this model, such as k=1 or support."""
    holdout: Proportion = 0.0
    """The share of subjects who are scored but shown nothing."""
    arm: tuple[ArmText, ...] = ()
    """NAME=SHARE:MODEL: serve this model to a share of the subjects."""
    score_placement: tuple[PlacementName, ...] = ()
    """Learn and score this placement always, not only while it is asked for."""
    losses: bool = False
    """Also report the margin losses."""
    reference_k: Weight = 0.0
    """The K that measures margins."""
    gamma: Positive = 1.0
    """The margin that costs nothing."""


class ItemSettings(Group, frozen=True, kw_only=True):
    """What is known of items apart from the baskets."""

    heading = "Catalogue and flags"

    catalogue: str | None = None
    """A table of item, name, category, price, available and store."""
    block: tuple[ItemOrCategory, ...] = ()
    """Never list this item or category:NAME."""
    sensitive: tuple[ItemOrCategory, ...] = ()
    """Never name this item or category:NAME in a sentence, nor offer it unasked."""
    sentences: str | None = None
    """A TOML file of your own sentences for shoppers."""
    classifier: str | None = None
    """A saved basket model. Each change of class is flagged."""


class SubjectSettings(Group, frozen=True, kw_only=True):
    """What kind of subject the events are about: shoppers, or patients."""

    heading = "Profile"

    profile: ProfileName = "retail"
    """clinical predicts along timelines."""
    visits: bool = False
    """Clinical: predict what else is in this visit instead."""
    horizon: Duration | None = None
    """Clinical: give the risk of each event within this time, such as 30d."""
    follow_up: Literal["auto", "complete"] = "auto"
    """Clinical: complete says that every outcome would have been recorded."""
    competing: tuple[str, ...] = ()
    """Clinical: an event that ends the time at risk, such as a discharge."""
    reporting_lag: Duration | None = None
    """Clinical: how late events may be recorded. Default: 1/32 of the horizon."""
    predict: tuple[ItemOrCategory, ...] = ()
    """Clinical: only this category, such as condition."""
    min_subjects: Count = 5
    """Clinical: the least patients behind a population rule."""
    roll_up: str | None = None
    """Clinical: a table of codes and their groups."""


class RecordSettings(Group, frozen=True, kw_only=True):
    """How one record of a topic, a file or a request is read."""

    heading = "Records"

    format: FormatName = "auto"
    """What wrote the records. auto goes by each record's fields."""
    mapping: tuple[FieldMapping, ...] = ()
    """Where your own records keep each field: a table of the config file, or JSON."""
    max_event_bytes: Count = 262_144
    """A larger event is rejected."""
    max_event_depth: Count = 32
    """An event with deeper JSON is rejected."""
    max_bundle_bytes: Count = 2**26
    """A larger FHIR Bundle is rejected."""
    max_id_bytes: Count = 256
    """An event with a longer identifier is rejected."""


class RegistrySettings(Group, frozen=True, kw_only=True):
    """Where the schemas of a topic's Avro, Protobuf and JSON Schema records are."""

    heading = "Schema registry"

    schema_registry: str | None = None
    """Its URL; separate several with commas."""
    schema_registry_username: str | None = None
    """A user, or an API key."""
    schema_registry_password_file: str | None = None
    """Holds the password. Or set NEXTEVENT_SCHEMA_REGISTRY_PASSWORD."""
    schema_registry_token_file: str | None = None
    """Holds a bearer token. Or set NEXTEVENT_SCHEMA_REGISTRY_TOKEN."""
    schema_registry_ca: str | None = None
    """A PEM file of authorities."""


class Limits(Group, frozen=True, kw_only=True):
    """Bounds on what is kept, so that no subject or basket can grow without end."""

    heading = "Limits"

    max_basket_items: Count = 2_000
    """Distinct items in a basket; a further add is rejected."""
    max_population_basket: Count = 600
    """A basket with more items is learned for its subject only."""
    max_row_pairs: Count | None = None
    """Population pairs per item; the rarest are pruned."""
    max_open_baskets: Count = 20
    """Open baskets per subject; the longest idle is abandoned."""
    max_history: Count = 2_000
    """Closed baskets per subject; the oldest leaves."""
    max_event_ids: Count = 1_000
    """Event ids kept per subject, to recognise repeats."""
    abandon_after: Duration = "14d"
    """An open basket idle this long is abandoned."""
    forget_after: Duration | None = None
    """A subject idle this long is erased."""
    keep_marks: Duration | None = None
    """How long a removed subject's old events are known. Default: 1y; if erased, for good."""
    cache_mb: Count = 512
    """Memory for all state; what does not fit is read back from disk."""


class FileSettings(Group, frozen=True, kw_only=True):
    """How a file is read, where its content does not say."""

    heading = "Input files"

    subject_col: str | None = None
    """The subject's column."""
    basket_col: str | None = None
    """The basket's column."""
    item_col: str | None = None
    """The item's column."""
    time_col: str | None = None
    """The time's column."""
    position_col: str | None = None
    """Orders a basket's items."""
    quantity_col: str | None = None
    """How many. At 0 or less, a return."""
    layout: Literal["auto", "rows", "baskets", "one-hot", "attributes"] = "auto"
    """One row per item, one basket a line, a matrix, or column=value."""
    date_order: Literal["dmy", "mdy"] | None = None
    """For dates such as 03/04/2024."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, for numbers such as 1,250."""
    encoding: str | None = None
    """Such as cp1251 or gbk. Default: UTF-8, UTF-16 or Windows-1252."""
    sheet: str | None = None
    """Of a workbook. Default: the longest."""
    shuffle: bool = False
    """Shuffle the items of a table's baskets, the same way each time."""
    max_unzipped_mb: Count | None = None
    """A file that unpacks to more is refused. Default: 1,000, or for gzip and Parquet 100 times the
    file's size if that is more.
    """


class OutputSettings(Group, frozen=True, kw_only=True):
    """What a worker or `replay` writes, beside its usual records."""

    heading = "Outputs"

    risk_assessments: bool = False
    """Clinical: also write each list as a FHIR RiskAssessment."""


class KafkaSettings(Group, frozen=True, kw_only=True):
    """Which pipeline: its broker and its topics."""

    heading = "Kafka"

    broker: str = "127.0.0.1:9092"
    """HOST:PORT of a broker; separate several with commas."""
    prefix: Topic = "nextevent"
    """Starts the name of every topic."""
    partitions: Count | None = None
    """Partitions of new topics. Default: as the events topic, or 4."""
    replication: Count | None = None
    """Replicas of new topics. Default: one a broker, up to 3."""
    compression: Literal["none", "lz4", "zstd", "snappy", "gzip"] = "snappy"
    """For what is sent."""
    events_topic: tuple[Topic, ...] = ()
    """Input topics. Default: PREFIX.events."""
    recommendations_topic: Topic | None = None
    """Default: PREFIX.recommendations."""
    accuracy_topic: Topic | None = None
    """Default: PREFIX.accuracy."""
    totals_topic: Topic | None = None
    """Default: PREFIX.totals."""
    rejected_topic: Topic | None = None
    """Default: PREFIX.rejected."""
    flags_topic: Topic | None = None
    """Default: PREFIX.flags."""
    assessments_topic: Topic | None = None
    """Default: PREFIX.assessments."""
    catalogue_topic: Topic | None = None
    """Default: PREFIX.catalogue."""


class SecuritySettings(Group, frozen=True, kw_only=True):
    """How clients sign in to the broker. Secrets are no settings: see `loading.read_secret`."""

    heading = "Kafka security"

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"] | None = None
    """Default: SASL_SSL given a username or tokens, SSL given a tls file."""
    tls_ca: str | None = None
    """A PEM file of authorities. Default: the system's."""
    tls_cert: str | None = None
    """A PEM certificate, for a broker that asks for one."""
    tls_key: str | None = None
    """Its unencrypted PEM key."""
    tls_lenient: bool = False
    """Skip Python 3.13's strict X.509 checks, which many private authorities fail."""
    sasl_mechanism: Literal[
        "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"
    ] = "PLAIN"
    """For SASL."""
    sasl_username: str | None = None
    """For SASL. With a token URL, the client id."""
    sasl_password_file: str | None = None
    """Holds the password or client secret. Or set NEXTEVENT_SASL_PASSWORD."""
    oauth_token_url: TokenUrl | None = None
    """For OAUTHBEARER: gives tokens for the client id and secret."""
    oauth_scope: str | None = None
    """The scopes to ask it for, with spaces between."""
    oauth_token_file: str | None = None
    """For OAUTHBEARER: holds a token, which something else renews."""
    sasl_extension: tuple[SaslExtension, ...] = ()
    """Sent with a token, such as logicalCluster=lkc-123."""
    aws_region: str | None = None
    """For AWS_MSK_IAM. Default: the one in the broker's name."""


class WorkerSettings(Group, frozen=True, kw_only=True):
    """How a worker commits, and when it counts as gone or stuck."""

    heading = "Worker"

    commit_ms: Count = 20
    """The least time between commits. More costs less CPU."""
    advertise: Origin | None = None
    """Where other workers reach this one. Default: its host and port."""
    standbys: CountOrZero = 1
    """How many other workers keep a copy of each partition, ready to take it over."""
    keep_unowned: Duration = "10m"
    """How long the store of a partition that has moved is kept."""
    session_timeout: Duration = "10s"
    """A worker silent this long loses its partitions."""
    stall_timeout: Duration = "60s"
    """With no progress for this long, /healthz fails."""


class LogSettings(Group, frozen=True, kw_only=True):
    """What a worker or a server logs."""

    heading = "Logs"

    log_level: Literal["info", "warning", "error"] = "info"
    """The least that is logged."""


class ServerSettings(Group, frozen=True, kw_only=True):
    """Where the API listens, and whom it lets in."""

    heading = "HTTP server"

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port | None = None
    """Default: 8066, or any free port if that is taken."""
    no_auth: bool = False
    """Listen beyond this machine without a token."""
    read_token_file: str | None = None
    """Holds the token for reading. Or set NEXTEVENT_READ_TOKEN."""
    write_token_file: str | None = None
    """Holds the token for events. Or set NEXTEVENT_WRITE_TOKEN."""
    admin_token_file: str | None = None
    """Holds the token for all. Or set NEXTEVENT_ADMIN_TOKEN."""
    tokens_file: str | None = None
    """Named tokens: NAME SCOPE TOKEN on each line. Or ISSUER jwt KEYS-FILE BASE-URL."""
    mllp_port: Port | None = None
    """Clinical: take HL7 v2 over MLLP on this port, from this machine only."""
    mllp_allow: tuple[str, ...] = ()
    """Take MLLP on --host instead, from this address or network, which may merge patients."""
    audit_file: str | None = None
    """Append here who read or erased which subject, as JSON Lines."""
    backup_folder: str | None = None
    """Where you keep backups. The dashboard and /metrics show the newest."""
    cors_origin: tuple[Origin, ...] = ()
    """Let pages from this origin call the API."""
    max_body_bytes: Count = 2**22
    """A larger request is refused."""
    max_queued_bytes: Count = 2**25
    """Past this much waiting to be written, writes are refused."""
    max_connections: Count = 4_096
    """Past this many, a new connection closes a stalled or idle one."""
    client_timeout: Duration = "30s"
    """A client that stalls this long in a request or its answer is cut off."""
    idle_timeout: Duration = "15m"
    """A connection unused this long is closed. Keep it above your proxy's."""


class InputSettings(NamedTuple):
    """The groups that decide how files become events."""

    files: FileSettings
    records: RecordSettings
    subjects: SubjectSettings
    catalogue: str | None = None
    """Its items show which column of a table is the item."""


class Intent(Struct, frozen=True, kw_only=True):
    """Where the values come from, which decides how they meet those that a state has stored."""

    given: frozenset[str] = frozenset()
    """By a flag, a variable, the config file or a keyword."""
    flags: frozenset[str] = frozenset()
    """Those of them that were given to this very command."""
    unset: frozenset[str] = frozenset()
    is_confirmed: bool = False
    """Whether a change may delete history."""
    own_models: dict[str, object] = {}
    """The user's own that were given, by name: each object, or None if it is yet to be imported."""
    remembered: frozenset[str] = frozenset()
    files: dict[str, bytes] = {}
    table_options: dict[str, Any] = {}
    """These three come from the state: see `stored`."""


class Settings(Struct, frozen=True, kw_only=True):
    """Build one with `loading.load_settings`, which checks the values."""

    ranking: ModelSettings = ModelSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    items: ItemSettings = ItemSettings()
    subjects: SubjectSettings = SubjectSettings()
    records: RecordSettings = RecordSettings()
    registry: RegistrySettings = RegistrySettings()
    limits: Limits = Limits()
    files: FileSettings = FileSettings()
    outputs: OutputSettings = OutputSettings()
    kafka: KafkaSettings = KafkaSettings()
    security: SecuritySettings = SecuritySettings()
    worker: WorkerSettings = WorkerSettings()
    logs: LogSettings = LogSettings()
    server: ServerSettings = ServerSettings()
    intent: Intent = Intent()

    @property
    def inputs(self) -> InputSettings:
        # A remembered file may be gone, or may have been written in another way than these.
        catalogue = None if "catalogue" in self.intent.remembered else self.items.catalogue
        return InputSettings(self.files, self.records, self.subjects, catalogue)

    def by_name(self) -> dict[str, Any]:
        """Every value, under the name that users know it by."""
        groups = (each for each in asdict(self).values() if isinstance(each, Group))
        return {name: value for group in groups for name, value in asdict(group).items()}

    def changed(self, **values: Any) -> Self:
        """A copy with these values, which are not checked, each in its own group, as if given.

        >>> Settings().changed(k=1, port=80).server.port
        80
        >>> Settings().changed(directed=True).ranking.model
        'adjusted-confidence'
        """
        intent = replace(self.intent, given=self.intent.given.union(values))
        groups = {}
        for field, group in asdict(self).items():
            if isinstance(group, Group):
                own = {name: values.pop(name) for name in group.__struct_fields__ if name in values}
                # msgspec omits a default by identity, and equal settings must encode alike.
                defaults = asdict(type(group)())
                own |= {name: defaults[name] for name in own if own[name] == defaults[name]}
                groups[field] = replace(group, **own)
        if values:
            raise TypeError(f"There is no setting called {min(values)!r}.")
        changed = replace(self, intent=intent, **groups)
        return replace(changed, ranking=replace(changed.ranking, model=fitting_model(changed)))
