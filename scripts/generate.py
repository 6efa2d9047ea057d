"""Write the files that are derived from the types. Run it with `make generate`."""

import inspect
import json
from functools import reduce
from operator import or_
from pathlib import Path
from pkgutil import resolve_name
from typing import get_type_hints

import msgspec
from msgspec import inspect as types
from msgspec.structs import fields

from nextevent.core.events import GivenListing
from nextevent.core.incoming import incoming
from nextevent.core.records import BasketAccuracy, Flag, Recommendations, Rejected, Summary
from nextevent.research.classify.decision_list import DecisionList
from nextevent.settings.registry import DOMAINS
from nextevent.web.openapi import openapi, with_plain_names
from scripts.reference import PAGES

ROOT = Path(__file__).parents[1]
DOMAIN_CLASSES = [resolve_name(name) for name in DOMAINS.values()]


def union_of(structs: list[type], doc: str, **own_types: object) -> type:
    """One struct with the fields of them all, since one schema serves every profile."""
    found: dict[str, list] = {}
    for field in (field for each in structs for field in fields(each)):
        found.setdefault(field.name, []).append(field)
    declared = [
        (
            name,
            own_types.get(name, alike[0].type),
            msgspec.field(name=alike[0].encode_name, default=alike[0].default),
        )
        for name, alike in found.items()
    ]
    (base,) = structs[0].__bases__
    return msgspec.defstruct(base.__name__, declared, bases=(base,), namespace={"__doc__": doc})


ENTRIES = [domain.entry for domain in DOMAIN_CLASSES]
CAUSES = [get_type_hints(entry)["because"] for entry in ENTRIES]
Because = union_of(
    CAUSES,
    "\n\n".join(inspect.cleandoc(each.__doc__) for each in CAUSES[:2]),
    kind=reduce(or_, (get_type_hints(each)["kind"] for each in CAUSES)),
)
Entry = union_of(ENTRIES, ENTRIES[1].__doc__, because=Because)
Event = union_of([domain.event for domain in DOMAIN_CLASSES], "An event, under any profile.")
SCHEMAS = {
    "event": incoming(Event).structs,
    "catalogue": GivenListing,
    "recommendations": Recommendations[Entry],
    "accuracy": BasketAccuracy,
    "totals": Summary,
    "rejected": Rejected,
    "flags": Flag,
    "model": DecisionList,
}
AVRO_SCHEMAS = {
    "event": Event,
    **{n: SCHEMAS[n] for n in ("recommendations", "accuracy", "totals", "rejected", "flags")},
}
AVRO_TYPES = {
    types.NoneType: "null",
    types.BoolType: "boolean",
    types.IntType: "long",
    types.FloatType: "double",
    types.StrType: "string",
    types.BytesType: "string",  # It is base64 in the JSON.
    types.DateTimeType: "string",
    # An enum's symbols cannot hold a hyphen, and a new one would break older readers.
    types.LiteralType: "string",
}


def schema(name: str, described: object) -> str:
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"nextevent {name}",
    }
    return json.dumps(heading | with_plain_names(msgspec.json.schema(described)), indent=2) + "\n"


def avro_schema(described: type) -> str:
    """Of the JSON as it is, so that a parsed record can be written as Avro unchanged."""
    schema = avro_type(types.type_info(described), set())
    return json.dumps({"namespace": "nextevent"} | schema, indent=2) + "\n"


def avro_type(info: types.Type, defined: set[type]):
    """`defined` has the records met so far. Avro defines each once, and then uses its name."""
    match info:
        case types.Metadata():
            return avro_type(info.type, defined)
        case types.UnionType():
            # Two types may be one in Avro, which allows each only once.
            nested = [avro_type(each, defined) for each in info.types]
            found = [b for each in nested for b in (each if isinstance(each, list) else [each])]
            branches = {str(branch): branch for branch in found}.values()
            # A default is of the first branch, and a writer takes the first that fits.
            order = {"null": 0, "boolean": 1, "long": 2}
            return sorted(branches, key=lambda branch: order.get(str(branch), 3))
        case types.ListType() | types.VarTupleType():
            return {"type": "array", "items": avro_type(info.item_type, defined)}
        case types.DictType():
            return {"type": "map", "values": avro_type(info.value_type, defined)}
        case types.StructType() if info.cls in defined:
            return info.cls.__name__
        case types.StructType():
            defined.add(info.cls)
            doc = inspect.cleandoc(info.cls.__doc__ or "").partition("\n\n")[0].replace("\n", " ")
            fields = [avro_field(each, defined) for each in info.fields]
            return {"type": "record", "name": info.cls.__name__, "doc": doc, "fields": fields}
    return AVRO_TYPES[type(info)]


def avro_field(field: types.Field, defined: set[type]) -> dict:
    described = {"name": field.encode_name, "type": avro_type(field.type, defined)}
    if field.required:
        return described
    has_factory = field.default_factory is not msgspec.NODEFAULT
    return described | {"default": field.default_factory() if has_factory else field.default}


def generated() -> dict[Path, str]:
    files = {ROOT / f"schemas/{name}.json": schema(name, each) for name, each in SCHEMAS.items()}
    files |= {ROOT / f"schemas/{n}.avsc": avro_schema(each) for n, each in AVRO_SCHEMAS.items()}
    files[ROOT / "schemas/openapi.json"] = json.dumps(openapi(DOMAIN_CLASSES[0]), indent=2) + "\n"
    return files | {ROOT / "docs" / name: page() for name, page in PAGES.items()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
