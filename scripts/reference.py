"""The manual's reference pages, from the code that they describe. `make generate` writes them."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pkgutil import resolve_name

import typer

import nextevent
from nextevent.cli import app
from nextevent.settings.options import OPTIONS, Option
from nextevent.settings.registry import DOMAINS
from nextevent.settings.stored import OF_PIPELINE, OF_STATE
from nextevent.web.openapi import openapi

SETTINGS_INTRO = """# Settings

Each setting is a flag (`--max-history 500`), an environment variable (`NEXTEVENT_MAX_HISTORY=500`),
a top-level key of the TOML file given to `--config` (`max_history = 500`), and a keyword of
`Predictor`. Flags win, then the environment, then the file. `Predictor` reads only its keywords.
A duration is a whole number and a unit: `30s`, `15m`, `12h`, `14d`, `6w`, `1y`. For a list, repeat
the flag or separate the values with commas in a variable. In TOML and in Python, give a list.

A setting marked † is [stored](operations.md#stored-settings) with a state or a pipeline, and one
marked ‡ with a pipeline only. It holds until another value is given, or `--unset NAME` restores its
default.
"""
COMMANDS_INTRO = """# Commands

These are each command's own arguments. Most also take [settings](settings.md) as flags, which
`nextevent COMMAND --help` lists. A command exits with 0 when done, with 2 for wrong input or
settings, and with 1 for anything else.
"""
ROUTES_INTRO = """# Routes

`serve` and every worker have these routes. [Run the server](api.md) covers tokens, errors and
limits. `/openapi.json` has the same in full, with every field of every answer. A clinic also has
[the routes of CDS Hooks and FHIR](clinical-integration.md), and Prometheus reads `/metrics`.
"""
LIBRARY_INTRO = """# Library

These are the names that `nextevent` exports. [Run on files, or in Python](embedded.md#predictor)
and [From a notebook](notebooks.md) show them at work, and [Classifiers](classify.md) has two more.
"""
JSON_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = ["| " + " | ".join(" ".join(cell.split()) for cell in row) + " |\n" for row in rows]
    head = f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}\n"
    return head + "".join(lines) if lines else ""


def prose(docstring: str | None) -> str:
    """Less its examples, and with the pages that it names as links."""
    paragraphs = inspect.cleandoc(docstring or "").split("\n\n")
    text = "\n\n".join(each for each in paragraphs if not each.startswith(">>>"))
    return re.sub(r"docs/([\w-]+)\.md", r"[\1](\1.md)", text)


def shown_default(value: object) -> str:
    return "" if value in (None, (), []) else f"`{str(value).lower()}`"


def settings_row(option: Option) -> list[str]:
    mark = " †" if option.name in OF_STATE else " ‡" if option.name in OF_PIPELINE else ""
    meaning = option.description + option.choices
    return [f"`{option.flag}`{mark}", shown_default(option.default), meaning]


def settings_page() -> str:
    page = SETTINGS_INTRO
    for group, members in groupby(OPTIONS.values(), lambda option: option.group):
        page += f"\n## {group.heading}\n"
        page += table(["setting", "default", "meaning"], map(settings_row, members))
    return page


def commands_page() -> str:
    page = COMMANDS_INTRO
    for name, command in typer.main.get_command(app).commands.items():
        rows = [
            [
                f"`{each.opts[0] if each.opts[0][0] == '-' else each.name.upper()}`",
                "required" if each.required else shown_default(each.default or None),
                each.help or "",
            ]
            for each in command.params
            if each.name not in OPTIONS and not each.hidden
        ]
        page += f"\n## {name}\n\n{prose(command.help)}\n"
        page += table(["argument", "default", "meaning"], rows)
    return page


def described(schema: dict, schemas: dict) -> tuple[str, str]:
    """Its type in words, and its description."""
    note = schema.get("description", "")
    if reference := schema.get("$ref"):
        return described(schemas[reference.rpartition("/")[2]], schemas)[0], note
    if choices := schema.get("enum"):
        return ", ".join(f"`{each}`" for each in choices), note
    if branches := schema.get("anyOf"):
        found = [described(each, schemas) for each in branches if each.get("type") != "null"]
        kinds = " or ".join(dict.fromkeys(kind for kind, _ in found))
        return kinds, note or found[0][1]
    kind = JSON_TYPES.get(schema.get("type"), schema.get("type", "any"))
    most = schema.get("maxItems") or schema.get("maximum")
    return (f"{kind}, up to {most:,}" if most and most < 10**6 else kind), note


def fields_of(content: dict, schemas: dict) -> Iterator[list[str]]:
    """Of a body that is one object, or a choice between one and an array of them."""
    schema = content["application/json"]["schema"]
    references = [each["$ref"] for each in schema.get("anyOf", [schema]) if "$ref" in each]
    record = schemas[references[0].rpartition("/")[2]] if len(references) == 1 else {}
    for name, field in record.get("properties", {}).items():
        kind, note = described(field, schemas)
        yield [f"`{name}`", kind + ", required" * (name in record["required"]), note]


def routes_page() -> str:
    """A route that several profiles have is shown once, with the fields of them all."""
    found: dict[str, list[tuple[dict, dict]]] = {}
    for domain in DOMAINS.values():
        document = openapi(resolve_name(domain))
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                both = operation, document["components"]["schemas"]
                found.setdefault(f"{method.upper()} {path}", []).append(both)
    page = ROUTES_INTRO
    for route, versions in found.items():
        operation, schemas = versions[0]
        scopes = operation["security"] and operation["security"][0]["token"]
        page += f"\n## {route}\n\n{prose(operation['summary'])} "
        page += f"Token: {scopes[0]}.\n" if scopes else "It needs no token.\n"
        rows = {
            row[0]: row
            for each, its_schemas in versions
            if "requestBody" in each
            for row in fields_of(each["requestBody"]["content"], its_schemas)
        }
        page += table(["field", "type", "meaning"], rows.values())
        answer = fields_of(operation["responses"]["200"]["content"], schemas)
        page += f"\nThe answer's fields: {', '.join(name for name, *_ in answer)}.\n"
    return page


def call_of(name: str, function: Callable[..., object]) -> str:
    """As it is written in a program, without the types."""
    empty = inspect.Parameter.empty
    own = (each for each in inspect.signature(function).parameters.values() if each.name != "self")
    signature = inspect.Signature([each.replace(annotation=empty) for each in own])
    return f"```py\n{name}{signature}\n```\n\n{prose(function.__doc__)}\n"


def library_page() -> str:
    page = f"{LIBRARY_INTRO}\n## Predictor\n\n{call_of('Predictor', nextevent.Predictor)}"
    for name, method in vars(nextevent.Predictor).items():
        if not name.startswith("_"):
            page += f"\n### {name}\n\n{call_of(f'predictor.{name}', method)}"
    page += f"\n## evaluate\n\n{call_of('evaluate', nextevent.evaluate)}"
    for name in sorted(set(nextevent.__all__) - {"Predictor", "evaluate"}):
        page += f"\n## {name}\n\n{prose(getattr(nextevent, name).__doc__)}\n"
    return page


PAGES = {
    "commands.md": commands_page,
    "settings.md": settings_page,
    "routes.md": routes_page,
    "library.md": library_page,
}
