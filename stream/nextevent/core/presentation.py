"""How a domain meets a person: its `Words`, and a `Guide` for the commands and the report.

Both are plain values, so that `--help` can read them at once. The defaults suit a domain that
says nothing of itself.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Words(NamedTuple):
    """What the terminal, the report and the dashboard call things. A noun's plural adds an s."""

    subject: str = "subject"
    basket: str = "basket"
    """What is learned at one time."""
    item: str = "item"
    scored: str = "basket"
    """What accuracy is the mean over."""
    counted: str = "basket"
    """What the population's counts are of."""
    cart: str = "cart"
    """What a list is asked for."""
    own: str = "your"
    """As in "3 of your 4 baskets"."""
    has_timeline: bool = False
    """Whether a subject's past is shown as dated events, and not as baskets."""
    simple_lists: Mapping[str, str] = {}
    """The title of each of the domain's."""
    baseline: str = "each subject's most frequent items"
    """What the baseline lists."""
    slices: Mapping[str, str] = {"baseline": "baseline"}
    """The slices of accuracy that stand beside the models in a table, each with its title."""
    kinds_title: str = "Repeat and new items"
    kinds: Mapping[str, str] = {
        "repeat": "An item they had before",
        "new": "One that was new to them",
    }
    """The slices by which the report divides what came next."""
    subject_placements: Mapping[str, str] = {}
    item_placements: Mapping[str, str] = {}
    """What each placement shows: those that are asked for a subject, and for an item."""
    use_of_catalogue: str = ""
    """How one would help, for a report that had none and found no gain."""
    limit: str = ""
    """What good accuracy does not prove."""
    caution: str = ""
    brief_caution: str = ""
    """The first opens the report, and the second follows a table of accuracy."""


class Demo(NamedTuple):
    """A sample that ships with the package."""

    sample: Path
    events_at_a_time: int
    """How fast `serve --demo` streams it in."""
    walk_through: str
    """What `nextevent demo` calls with the settings, as package.module:function."""


class Guide(NamedTuple):
    """What the commands do for a domain that they would not do for every one."""

    main_settings: tuple[str, ...] = ()
    """Those that `--help` leads with, after `--model`."""
    is_confidential: bool = False
    """Whether one subject's data is a secret even from whoever runs a command.

    Then no log names a file or quotes a record, no one subject's rules, lists or dates are shown,
    and a sensitive item is in a table of rules only if it is asked for.
    """
    reports_blend: bool = False
    """Whether the report tries the blend beside the default model."""
    advises_blend: bool = False
    """Whether a long `replay` suggests the blend as a shadow, and `serve --demo` runs it as one."""
    demo: Demo | None = None


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
