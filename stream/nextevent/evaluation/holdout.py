"""The holdout: a stable share of the subjects, who are scored but shown nothing.

Showing a recommendation makes it likelier to come true. The holdout's accuracy is free of that.
"""

from hashlib import blake2b

_DIGEST_BYTES = 6


def is_held_out(subject_id: str, share: float) -> bool:
    """By a hash of its own, so that the choice is stable, and unrelated to the partition."""
    if not (share and subject_id):
        return False
    digest = blake2b(subject_id.encode(), digest_size=_DIGEST_BYTES, person=b"holdout").digest()
    return int.from_bytes(digest) < share * (1 << 8 * _DIGEST_BYTES)
