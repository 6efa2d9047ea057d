"""The ACK of an HL7 v2 message, in original or enhanced mode.

It is made from the header's bytes, so it has the sender's own delimiters and character set, and a
message that cannot be parsed still gets one. A message never gets two: a sender that reads one
reply a message would take the second for that of its next, which is not stored yet.
"""

import re
import secrets
from datetime import UTC, datetime
from enum import Enum

_HEADER = re.compile(rb"MSH([^\w\s])[^\w\s]{2,5}\1")
_UNKNOWN_HEADER = b"MSH|^~\\&|||||||||P|2.5"
_LONGEST_TEXT = 80
"""Of MSA-3."""


class Verdict(Enum):
    """The second letter of MSA-1."""

    ACCEPTED = b"A"
    ERROR = b"E"
    """Some of it could not be used. The rest is stored."""
    REJECTED = b"R"
    """None of it is taken."""


class Header:
    """The MSH of a message, or a blank one if it has none."""

    def __init__(self, message: bytes) -> None:
        self.is_sound = bool(_HEADER.match(message))
        line = message.splitlines()[0] if self.is_sound else _UNKNOWN_HEADER
        self._separator = line[3:4]
        self._fields = line.split(self._separator)

    def field(self, number: int) -> bytes:
        """From MSH-2 on, as it is written."""
        return b"".join(self._fields[number - 1 : number])

    def text(self, number: int, component: int = 1) -> str:
        parts = self.field(number).split(self.field(2)[:1])
        return b"".join(parts[component - 1 : component]).decode(errors="replace").strip('" ')

    def acknowledgement(self, verdict: Verdict, cause: str = "") -> bytes | None:
        """None if the sender wants none."""
        if not (level := self._level(verdict)):
            return None
        field, component = self.field, self.field(2)[:1]
        trigger = self.text(9, 2).encode()
        now = f"{datetime.now(UTC):%Y%m%d%H%M%S}+0000".encode()
        header = [b"MSH", field(2), field(5), field(6), field(3), field(4), now, b""]
        header += [component.join([b"ACK", trigger, b"ACK"]) if trigger else b"ACK"]
        header += [secrets.token_hex(10).encode(), field(11), field(12)]
        if field(18):
            header += [*[b""] * 5, field(18)]
        segments = [header, [b"MSA", level + verdict.value, field(10)]]
        if cause:
            marks = re.escape(self._separator + field(2))
            text = re.sub(b"[" + marks + rb"\x00-\x1f]", b" ", cause.encode("ascii", "replace"))
            segments[1].append(text[:_LONGEST_TEXT])
            # ERR-3 is from table 0357, which has no other code for an application's own reasons.
            code = component.join([b"207", b"Application error", b"HL70357"])
            segments.append([b"ERR", b"", b"", code, b"E", b"", b"", b"", text])
        return b"".join(self._separator.join(each) + b"\r" for each in segments)

    def _level(self, verdict: Verdict) -> bytes | None:
        """C for an accept acknowledgement, as MSH-15 asks, or else A for an application's."""
        if self.text(9) == "ACK":
            return None
        conditions = {b"C": self.text(15), b"A": self.text(16)}
        if not any(conditions.values()):  # Original mode.
            return b"A"
        unmet = "", "NE", "ER" if verdict is Verdict.ACCEPTED else "SU"
        return next((level for level, when in conditions.items() if when not in unmet), None)
