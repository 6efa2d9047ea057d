"""Which partition a subject lives in: where Java's producer would send a record with it as key.

The hash is Kafka's murmur2. It is written out here because state made with no broker must be
placed too, when it is restored into one.
"""

import struct
from functools import lru_cache
from hashlib import blake2b

_SEED = 0x9747B28C
_MULTIPLIER = 0x5BD1E995
_32_BITS = 0xFFFFFFFF


@lru_cache(maxsize=2**15)
def placing_hash(subject: str) -> int:
    """31 bits, of which the partition is the remainder."""
    data = subject.encode()
    whole_words = len(data) // 4
    mixed = _SEED ^ len(data)
    for word in struct.unpack_from(f"<{whole_words}I", data):
        word = word * _MULTIPLIER & _32_BITS
        word = (word ^ word >> 24) * _MULTIPLIER & _32_BITS
        mixed = (mixed * _MULTIPLIER & _32_BITS) ^ word
    if rest := data[4 * whole_words :]:
        mixed = (mixed ^ int.from_bytes(rest, "little")) * _MULTIPLIER & _32_BITS
    mixed = (mixed ^ mixed >> 13) * _MULTIPLIER & _32_BITS
    return int(mixed ^ mixed >> 15) & 0x7FFFFFFF


def identity_hash(name: str) -> bytes:
    """Stands for a subject or a record wherever its name must not be kept."""
    return blake2b(name.encode(), digest_size=16).digest()


def home_partition(subject: str, partitions: int) -> int:
    return placing_hash(subject) % partitions
