"""Reads Protobuf with Google's library, from a schema's descriptors or its .proto text.

Registries are asked for descriptors, but some serve only the text that was registered.
Each schema has a descriptor pool of its own, since its versions share their names. Fields go by
their names in the .proto file. One that was left out has its default, as in generated code, but
an empty text or list is null.

The library's `MessageToDict` would not do: it writes 64-bit numbers as text and bytes as base64,
and a 0 that was not sent like any other.
"""

import re
import subprocess
import sys
from base64 import b64decode
from graphlib import TopologicalSorter
from importlib import import_module
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationError
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from nextevent.io.feeds.envelopes import decimal_text, time_text
from nextevent.io.feeds.fields import Unset
from nextevent.io.feeds.serialised.schema import SchemaText, bytes_as_text

# Serialisers never register these imports, so they come from the installed libraries.
_WELL_KNOWN = re.compile(r"(google/protobuf|google/type|confluent|confluent/types?)/\w+\.proto")
_MAIN_FILE = "nextevent-record.proto"
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_MAP_FIELD = re.compile(r"\bmap\s*<")
# Java's serialiser spells out a map's entry type, with an option that protoc lets nobody write.
_ENTRY_TYPE = re.compile(r"(\bmessage\s+(\w+)\s*\{)\s*option\s+map_entry\s*=\s*true\s*;")
_PROTOC = sys.executable, "-P", "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=.in"
# The library reads a number of any length, in quadratic time, so it is shown only so many bytes.
_MOST_INDEX_BYTES = 128
_BLANK_ID = bytes(5)
_UNSET = Unset()
_FILE_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_File: TypeAlias = descriptor_pb2.FileDescriptorProto


class ProtobufReader:
    """Creating one raises ValueError for a schema that cannot be used."""

    def __init__(self, schema: SchemaText, max_depth: int) -> None:
        self._max_depth = max_depth
        self._pool = descriptor_pool.DescriptorPool()
        self._hides_entries = bool(_MAP_FIELD.search(schema.text))
        try:
            files = _descriptors_of(schema.references | {_MAIN_FILE: schema.text})
            needs = {name: file.dependency for name, file in files.items()}
            for name in filter(files.__contains__, TopologicalSorter(needs).static_order()):
                self._pool.Add(files[name])
        except (TypeError, ImportError, DecodeError) as error:
            raise ValueError(str(error)) from None
        self._file = files[_MAIN_FILE]

    def __call__(self, body: bytes) -> Any:
        framing = SchemaId("PROTOBUF")
        try:
            # The id has been taken off by now, but the library reads it with the indexes.
            rest = framing.from_bytes(BytesIO(_BLANK_ID + body[:_MOST_INDEX_BYTES]))
            described = self._pool.FindMessageTypeByName(self._type_at(framing.message_indexes))
            parse = message_factory.GetMessageClass(described).FromString
            return self._plain(parse(rest.read() + body[_MOST_INDEX_BYTES:]), self._max_depth)
        except (DecodeError, EOFError, IndexError, SerializationError) as error:
            raise ValueError(type(error).__name__) from None

    def _type_at(self, indexes: Any) -> str:
        """The full name of the type that the indexes lead to, through ever more nested ones."""
        if min(indexes) < 0:
            raise IndexError
        names = [self._file.package]
        types = self._file.message_type
        for index in indexes:
            # A map has a hidden type for its entries, which some writers count and some do not.
            # Where both readings fit, it counts unless the schema's text leaves it hidden.
            plain = [each for each in types if not each.options.map_entry]
            is_entry = types[index].options.map_entry
            chosen = plain if is_entry or (self._hides_entries and index < len(plain)) else types
            names.append(chosen[index].name)
            types = chosen[index].nested_type
        return ".".join(filter(None, names))

    def _plain(self, message: Any, depth_left: int) -> Any:
        described = message.DESCRIPTOR
        if described.full_name == "google.protobuf.Timestamp":
            return time_text(message.seconds * 10**9 + message.nanos, 1)
        if described.full_name == "google.type.Date":
            return f"{message.year:04}-{message.month:02}-{message.day:02}"
        if described.full_name == "confluent.type.Decimal":
            return decimal_text(message.value, message.scale)
        if described.file.name == "google/protobuf/wrappers.proto":
            return self._single(described.fields[0], message.value, depth_left)
        if described.full_name == "google.protobuf.Value":
            kind = message.WhichOneof("kind")
            if kind in (None, "null_value"):
                return None
            return self._field(message, described.fields_by_name[kind], depth_left)
        if described.file.name == "google/protobuf/struct.proto":
            return self._field(message, described.fields[0], depth_left)
        if depth_left <= 0:
            raise RecursionError
        return {each.name: self._field(message, each, depth_left - 1) for each in described.fields}

    def _field(self, message: Any, field: Any, depth_left: int) -> Any:
        value = getattr(message, field.name)
        if field.is_repeated:
            if value and depth_left <= 0:
                raise RecursionError
            if field.message_type and field.message_type.GetOptions().map_entry:
                of_values = field.message_type.fields_by_name["value"]
                return {str(k): self._single(of_values, value[k], depth_left - 1) for k in value}
            return [self._single(field, each, depth_left - 1) for each in value] or None
        if field.has_presence:
            is_given = message.HasField(field.name) or field.has_default_value
            return self._single(field, value, depth_left) if is_given else None
        if value or field.enum_type or isinstance(value, bool):
            return self._single(field, value, depth_left)
        return None if isinstance(value, str | bytes) else _UNSET

    def _single(self, field: Any, value: Any, depth_left: int) -> Any:
        if field.message_type:
            return self._plain(value, depth_left)
        if field.enum_type and (named := field.enum_type.values_by_number.get(value)):
            return named.name
        return bytes_as_text(value) if isinstance(value, bytes) else value


def _well_known(name: str) -> _File:
    module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
    package = "confluent_kafka.schema_registry." if module.startswith("confluent") else ""
    return _File.FromString(import_module(package + module).DESCRIPTOR.serialized_pb)


def _descriptors_of(texts: dict[str, str]) -> dict[str, _File]:
    """By file name, with the well-known files that they import."""
    sources = {name: text for name, text in texts.items() if not _BASE64.fullmatch(text)}
    files = {name: _File.FromString(b64decode(texts[name])) for name in texts.keys() - sources}
    wanted = [found[0] for text in sources.values() for found in _WELL_KNOWN.finditer(text)]
    wanted += [name for file in files.values() for name in file.dependency]
    for name in wanted:  # It grows meanwhile.
        if name not in files | sources and _WELL_KNOWN.fullmatch(name):
            files[name] = _well_known(name)
            wanted += files[name].dependency
    for name, file in files.items():
        file.name = name
    return files | _compiled(sources, files) if sources else files


def _compiled(sources: dict[str, str], given: dict[str, _File]) -> dict[str, _File]:
    """What protoc makes of .proto texts, which may import each other and the `given` files."""
    with TemporaryDirectory() as folder:
        for name, text in sources.items():
            path = Path(folder, name)
            if not _FILE_NAME.fullmatch(name):
                raise ValueError("a reference's name is no relative path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_ENTRY_TYPE.sub(r"\1", text), encoding="utf-8")
        imports = descriptor_pb2.FileDescriptorSet(file=given.values())
        Path(folder, ".in").write_bytes(imports.SerializeToString())
        run = subprocess.run([*_PROTOC, "-o.out", *sources], cwd=folder, capture_output=True)
        if run.returncode:
            raise ValueError(run.stderr.decode(errors="replace").strip())
        compiled = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, ".out").read_bytes())
    for file in compiled.file:
        entries = {name for _, name in _ENTRY_TYPE.findall(sources.get(file.name, ""))}
        messages = list(file.message_type)
        for message in messages:
            messages += message.nested_type
            if message.name in entries:
                message.options.map_entry = True
    return {file.name: file for file in compiled.file}
