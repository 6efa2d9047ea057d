"""Write the files that are derived from the types. Run it with `make generate`."""

import json
from itertools import groupby
from pathlib import Path

import msgspec

from nextevent.classify.decision_list import DecisionList
from nextevent.events import GivenListing, Incoming
from nextevent.records import BasketAccuracy, Flag, Recommendations, Rejected, Summary
from nextevent.settings.options import OPTIONS, Option
from nextevent.web.routes import openapi

ROOT = Path(__file__).parents[1]
SCHEMAS = {
    "event": Incoming,
    "catalogue": GivenListing,
    "recommendations": Recommendations,
    "accuracy": BasketAccuracy,
    "totals": Summary,
    "rejected": Rejected,
    "flags": Flag,
    "model": DecisionList,
}
SETTINGS_INTRO = """# Settings

Each setting is a flag (`--max-history 500`), an environment variable (`NEXTEVENT_MAX_HISTORY=500`),
a top-level key of the TOML file given to `--config` (`max_history = 500`), and a keyword of
`Predictor`. Flags win, then the environment, then the file. `Predictor` reads only its keywords.
A duration is a whole number and a unit: `30s`, `15m`, `12h`, `14d`, `6w`, `1y`. For a list, repeat
the flag or separate the values with commas in a variable.

`make generate` writes this page from `settings/groups.py`.
"""


def schema(name: str, described: object) -> str:
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"nextevent {name}",
    }
    return json.dumps(heading | msgspec.json.schema(described), indent=2) + "\n"


def settings_row(option: Option) -> str:
    choices = f" {option.wanted.capitalize()}." if option.wanted.startswith("one of") else ""
    default = "" if option.default in (None, ()) else f"`{str(option.default).lower()}`"
    return f"| `{option.name}` | {default} | {option.description}{choices} |\n"


def settings_page() -> str:
    page = SETTINGS_INTRO
    for group, members in groupby(OPTIONS.values(), lambda option: option.group):
        page += f"\n## {group.heading}\n\n| setting | default | meaning |\n|---|---|---|\n"
        page += "".join(map(settings_row, members))
    return page


def generated() -> dict[Path, str]:
    files = {ROOT / f"schemas/{name}.json": schema(name, each) for name, each in SCHEMAS.items()}
    files[ROOT / "schemas/openapi.json"] = json.dumps(openapi(), indent=2) + "\n"
    return files | {ROOT / "docs/settings.md": settings_page()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
