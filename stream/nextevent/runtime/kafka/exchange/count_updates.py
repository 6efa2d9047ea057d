"""Count updates on their way between partitions.

The population's pair counts are sharded by a rule's left item, so a closed basket goes to every
partition that counts one of its items. A record holds a list of updates. The same update is in the
records of many partitions, and a worker encodes it once, and decodes it once.
"""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
import numpy as np

from nextevent.core.population.shard import partition_of_row
from nextevent.core.population.updates import CountUpdate
from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.sending import Keyed, Outbox
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state.codec import Codec

# A record is applied whole, so this bounds how long one can hold up a round.
_RECORD_BYTES = 2**15
_RECORD = Codec(list[msgspec.Raw])
_UPDATE = Codec(CountUpdate)


def write_count_updates(outbox: Outbox, updates: Iterable[CountUpdate], topology: Topology) -> None:
    bound_for: dict[int, list[msgspec.Raw]] = defaultdict(list)
    for update in updates:
        encoded = _UPDATE.encode_part(update)
        numbers = _partitions_counting(update.left_items, topology.partitions)
        # One with no items is a notice for every partition.
        for number in numbers or range(topology.partitions):
            bound_for[number].append(encoded)
    for number, held in bound_for.items():
        outbox.add(topology.names.learned, number, _in_records(held))


def _partitions_counting(lefts: Iterable[str], partitions: int) -> set[int]:
    found = set()
    for item in lefts:
        found.add(partition_of_row(item, partitions))
        if len(found) == partitions:
            break
    return found


def _in_records(updates: list[msgspec.Raw]) -> Keyed:
    records: list[list[msgspec.Raw]] = []
    room = 0
    for update in updates:
        if room <= 0:
            records.append([])
            room = _RECORD_BYTES
        records[-1].append(update)
        room -= len(update)
    return [(None, _RECORD.encode(record)) for record in records]


class CountUpdateReader:
    """For one round. It remembers every update that it has read."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._known: dict[bytes, tuple[CountUpdate, Ints]] = {}

    def read(self, records: Iterable[Record]) -> tuple[list[CountUpdate], Ints]:
        """The updates, which must not be changed, and the numbers of their items, end to end."""
        parts = (part for record in records for part in _RECORD.decode(record.value))
        found = [self._known.get(key := bytes(part)) or self._decode(key) for part in parts]
        numbers = np.concatenate([NO_ITEMS, *(numbers for _, numbers in found)])
        return [update for update, _ in found], numbers

    def _decode(self, part: bytes) -> tuple[CountUpdate, Ints]:
        update = _UPDATE.decode_part(part)
        self._known[part] = update, self._vocabulary.numbers(update.items)
        return self._known[part]
