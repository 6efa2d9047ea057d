"""Which arm of an experiment each subject is in.

It goes by a hash of the subject alone, so it is stable, the same in every process, and unrelated to
the partition. The holdout takes the lowest hashes, so adding arms does not change who is in it.
"""

from bisect import bisect_right
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate
from typing import Protocol

_DIGEST_BYTES = 6


class Arm(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def share(self) -> float: ...


class Assignment:
    def __init__(self, arms: Sequence[Arm]) -> None:
        self._names = [arm.name for arm in arms]
        ends = accumulate(arm.share for arm in arms[:-1])
        self._ends = [share * (1 << 8 * _DIGEST_BYTES) for share in ends]

    def arm_of(self, subject_id: str) -> str | None:
        """None if there is no experiment, or no subject."""
        if not (self._names and subject_id):
            return None
        digest = blake2b(subject_id.encode(), digest_size=_DIGEST_BYTES, person=b"holdout").digest()
        return self._names[bisect_right(self._ends, int.from_bytes(digest))]
