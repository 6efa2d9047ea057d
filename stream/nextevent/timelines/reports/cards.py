"""A list as CDS Hooks cards: one for each event, best first.

A summary is plain text, and a detail is GitHub Flavored Markdown in which users' text is escaped.
No card is more urgent than `info`, and none suggests an action or links anywhere.
"""

import re
from collections.abc import Sequence
from typing import Any

from nextevent.timelines.records import Recommendation, percent
from nextevent.timelines.reports.wording import (
    CAUTION,
    counts_in_words,
    evidence,
    name_of,
    one_line,
    span,
)

_MOST_SUMMARY_BYTES = 139
"""The specification says under 140 characters. In bytes, that holds however a client counts."""
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_SOURCE = {"label": "nextevent: associations in past records"}


def card(entry: Recommendation, horizon: str | None, gaps: Sequence[str]) -> dict[str, Any]:
    """`gaps` are sentences on what could not be read of the patient's record."""
    facts = "\n".join(f"- {each}" for each in evidence(entry, horizon, _escaped))
    paragraphs = [f"**{_escaped(name_of(entry))}**", facts, *gaps, CAUTION]
    return {
        "summary": _summary(entry, horizon),
        "detail": "\n\n".join(paragraphs),
        "indicator": "info",
        "source": _SOURCE,
    }


def _summary(entry: Recommendation, horizon: str | None) -> str:
    """A client may show nothing else, so names are cut to leave room for counts and caution."""
    because = entry.because
    counts = counts_in_words(because, because)
    risk = ""
    if horizon:
        # Only a rule's count keeps to the horizon.
        counts += "" if because.if_ else " at any time"
    if horizon and entry.risk_low is not None and entry.risk_high is not None:
        limits = f"{percent(entry.risk_low)} to {percent(entry.risk_high)}"
        whose = "average " if entry.basis == "cohort" else ""
        figure = limits if entry.risk is None else percent(entry.risk)
        risk = f", {whose}risk {figure} in {span(horizon)}"
    ending = f"{risk} (association, not diagnosis)"
    room = _MOST_SUMMARY_BYTES - len(f": {counts} with {ending}")
    if not because.if_:
        return f"{_cut(name_of(entry), room)}: {counts}{ending}"
    causes = one_line(" and ".join(because.if_names or because.if_))
    name = _cut(name_of(entry), max(room // 2, room - len(causes.encode())))
    return f"{name}: {counts} with {_cut(causes, room - len(name.encode()))}{ending}"


def _cut(text: str, most_bytes: int) -> str:
    data = text.encode()
    if len(data) <= most_bytes:
        return text
    return data[: max(0, most_bytes - 3)].decode(errors="ignore") + "..."


def _escaped(text: str) -> str:
    """Markdown lets any ASCII punctuation be escaped, and gives no other character a meaning."""
    return _PUNCTUATION.sub(r"\\\g<0>", one_line(text))
