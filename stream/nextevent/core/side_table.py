"""`SideTable`: records that a domain derives from a shard's subjects, and shares with all shards.

Patients' names for items are an example: each shard tallies its own, and every worker adds them up.
The runtime stores the table's changes in the same write as the subjects'. On Kafka it also
publishes them, and hands all that it reads to `Domain.take_published`.
"""


class SideTable:
    """This one is empty, for the domains that have none."""

    @property
    def is_due(self) -> bool:
        """Whether time, or a change of the catalogue, has left work for `EventHandler.catch_up`."""
        return False

    @property
    def has_changes(self) -> bool:
        return False

    def to_publish(self) -> dict[bytes, bytes | None]:
        """The changes since the last `take_writes`, under keys that no other shard uses."""
        return {}

    def take_writes(self) -> dict[bytes, bytes | None]:
        """For the shard's store. None deletes."""
        return {}

    def close(self) -> None:
        """The process no longer holds the shard."""
