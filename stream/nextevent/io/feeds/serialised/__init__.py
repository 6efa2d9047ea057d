"""Records that a schema registry's serialisers wrote: Avro, Protobuf and JSON Schema.

Fetching a schema blocks and can fail, and decoding must do neither. So they are apart: a runtime
asks which schemas its records lack, has them fetched, and only then decodes. A schema never changes
under its id, so each is fetched once. The libraries are imported when a schema needs them.
"""

from collections.abc import Iterable
from typing import Any

from nextevent.core.events import Refusal
from nextevent.errors import InputError, RegistryError, import_extra
from nextevent.io.feeds.serialised.framing import Framed, SchemaId
from nextevent.io.feeds.serialised.registry import Registry
from nextevent.io.feeds.serialised.schema import Reader, SchemaText
from nextevent.settings import RecordSettings, RegistrySettings

_OTHER_REGISTRY = "Check that the producer uses the registry that --schema-registry names."


class Schemas:
    """The schemas that have been fetched. One thread may `fetch` while another reads."""

    def __init__(self, registry: RegistrySettings, records: RecordSettings) -> None:
        self._registry = Registry(registry)
        self._max_depth = records.max_event_depth
        self._readers: dict[SchemaId, Reader | Refusal] = {}
        self._unknown: set[SchemaId] = set()
        self._refused: set[SchemaId] = set()

    def lacks(self, schema_id: SchemaId) -> bool:
        return schema_id not in self._readers and schema_id not in self._unknown

    def fetch(self, schema_ids: Iterable[SchemaId]) -> None:
        """Blocks. Raises RegistryError if the fault is not a record's, keeping what it has got."""
        for schema_id in filter(self.lacks, schema_ids):
            if (schema := self._registry.schema(schema_id)) is None:
                self._unknown.add(schema_id)
                continue
            try:
                self._readers[schema_id] = self._reader_for(schema)
            except InputError as missing_library:
                raise RegistryError(str(missing_library)) from None
            except OSError as error:
                cure = "Give the worker a temporary folder that it can write to."
                raise RegistryError(f"Schema {schema_id}: {error.strerror}. {cure}") from None
            except ValueError as error:
                detail = f"Schema {schema_id} cannot be used: {str(error)[:200]}. Correct that."
                self._readers[schema_id] = Refusal("unsupported-format", detail)

    def forget_unknown(self) -> None:
        """Have the ids that records were refused for asked about again: they may be given yet."""
        self._unknown -= self._refused
        self._refused.clear()

    def read(self, record: Framed) -> Any:
        """JSON as its bytes, Avro and Protobuf parsed, or a `Refusal`. Never raises or blocks."""
        schema_id = record.schema_id
        if (reader := self._readers.get(schema_id)) is None:
            self._refused.add(schema_id)
            cause = f"The registry has no schema {schema_id}, or lacks one that it refers to"
            return Refusal("unknown-schema", f"{cause}. {_OTHER_REGISTRY}")
        if isinstance(reader, Refusal):
            return reader
        try:
            return reader(record.body)
        except RecursionError:
            return Refusal(
                "too-deep",
                f"The record nests more than {self._max_depth} deep. "
                "Flatten it, or raise --max-event-depth.",
            )
        except ValueError as error:
            cause = f"The record does not fit schema {schema_id} ({error})"
            return Refusal("invalid-encoding", f"{cause}. {_OTHER_REGISTRY}")

    def _reader_for(self, schema: SchemaText) -> Reader:
        if schema.kind == "AVRO":
            import_extra("fastavro", "avro", "An Avro record")
            from nextevent.io.feeds.serialised.avro import AvroReader

            return AvroReader(schema, self._max_depth)
        if schema.kind == "PROTOBUF":
            import_extra("google.protobuf", "protobuf", "A Protobuf record")
            import_extra("grpc_tools", "protobuf", "A Protobuf record")
            from nextevent.io.feeds.serialised.protobuf import ProtobufReader

            return ProtobufReader(schema, self._max_depth)
        if schema.kind != "JSON":
            raise ValueError("it is not Avro, Protobuf or JSON Schema")
        return bytes
