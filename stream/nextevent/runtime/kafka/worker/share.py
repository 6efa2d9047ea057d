"""What the workers and their group's leader tell each other in a rebalance: see `placing`.

Every set holds numbers of the state's partitions.
"""

from msgspec import Struct


class Share(Struct):
    """What the leader gives one worker."""

    generation: int = 0
    """Grows with each rebalance."""
    owned: set[int] = set()
    abandoned: set[int] = set()
    """Of the owned, those that no member writes, so that none will release them."""
    standbys: set[int] = set()
    awaited: set[int] = set()
    """Of the standbys, those on which a move waits. Once they are warm, ask for a rebalance."""
    homes: set[int] = set()
    """What it will own when all moves are done."""
    lasting: set[int] = set()
    """The standbys that it will keep then."""


class Report(Struct):
    """What a worker tells the leader."""

    share: Share
    """The last that it was given."""
    standbys_wanted: int
    """For each partition."""
    warm: set[int]
    written: set[int]
    """Those that it has taken over, and not yet released."""
