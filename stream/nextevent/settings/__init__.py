"""The settings of one process, in groups.

Only the commands, `Predictor` and the runtimes' entry points hold a whole `Settings`. They hand
each part the group or the values that it reads. Users see one flat list of names: see `options`.
"""

from typing import Any, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import asdict, fields, replace

from nextevent.settings.groups import (
    EvaluationSettings,
    FileSettings,
    Group,
    ItemSettings,
    KafkaSettings,
    Limits,
    LogSettings,
    ModelSettings,
    OutputSettings,
    RecordSettings,
    RegistrySettings,
    SecuritySettings,
    ServerSettings,
    SubjectSettings,
    WorkerSettings,
)
from nextevent.settings.values import CATEGORY, milliseconds

__all__ = [
    "CATEGORY",
    "EvaluationSettings",
    "FileSettings",
    "Group",
    "InputSettings",
    "ItemSettings",
    "KafkaSettings",
    "Limits",
    "LogSettings",
    "ModelSettings",
    "OutputSettings",
    "RecordSettings",
    "RegistrySettings",
    "SecuritySettings",
    "ServerSettings",
    "Settings",
    "SubjectSettings",
    "WorkerSettings",
    "milliseconds",
]


class InputSettings(NamedTuple):
    """The groups that decide how files become events."""

    files: FileSettings
    records: RecordSettings
    subjects: SubjectSettings
    catalogue: str | None = None
    """Its items show which column of a table is the item."""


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

    @property
    def inputs(self) -> InputSettings:
        return InputSettings(self.files, self.records, self.subjects, self.items.catalogue)

    def by_name(self) -> dict[str, Any]:
        """Every value, under the name that users know it by."""
        return {
            name: value for group in asdict(self).values() for name, value in asdict(group).items()
        }

    def changed(self, **values: Any) -> Self:
        """A copy with these values, which are not checked, each in its own group.

        >>> Settings().changed(k=1, port=80).server.port
        80
        """
        groups = {}
        for field in fields(self):
            group = getattr(self, field.name)
            own = {name: values.pop(name) for name in group.__struct_fields__ if name in values}
            groups[field.name] = replace(group, **own)
        if values:
            raise TypeError(f"There is no setting called {min(values)!r}.")
        return replace(self, **groups)
